/* Picks and starts the back end, once. */
#include "src/driver/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const driver_table *_Atomic running;

static weir_status start_locked(const driver_table *table) {
    if (!running) {
        TRY(table->start(&weir_driver_devices, weir_driver_facts));
        TRY(weir_process_watch());
        weir_driver = *table;
        running = table;
    }
    if (running != table) {
        return FAIL(WEIR_INVALID_ARGUMENT, "another back end has started already");
    }
    return WEIR_OK;
}

weir_status weir_driver_select(const driver_table *table) {
    REQUIRE_RUNNING();
    pthread_mutex_lock(&lock);
    weir_status status = start_locked(table);
    pthread_mutex_unlock(&lock);
    return status;
}

weir_status weir_driver_start(void) {
    REQUIRE_RUNNING();
    if (likely(running)) {
        return WEIR_OK;
    }
    const char *name = getenv("WEIR_BACKEND");
    if (!name || !*name || strcmp(name, "cuda") == 0) {
        return weir_driver_select(&weir_cuda_driver);
    }
    if (strcmp(name, "host") == 0) {
        return weir_driver_select(&weir_host_driver);
    }
    return FAIL(WEIR_INVALID_ARGUMENT, "WEIR_BACKEND is \"%s\"; it must be cuda or host", name);
}

weir_status weir_set_backend(weir_backend backend) {
    if (backend != WEIR_BACKEND_CUDA && backend != WEIR_BACKEND_HOST) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%d names no back end", (int)backend);
    }
    return weir_driver_select(backend == WEIR_BACKEND_CUDA ? &weir_cuda_driver : &weir_host_driver);
}

weir_status weir_get_backend(weir_backend *backend) {
    REQUIRE_ARGUMENT(backend, "the place for the back end");
    TRY(weir_driver_start());
    *backend = weir_driver.backend;
    return WEIR_OK;
}
