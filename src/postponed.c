#include "src/postponed.h"

#include <stdlib.h>
#include <string.h>

#include "src/clock.h"
#include "src/thread.h"

/* A postponed call may wait for the device, and the device for the thread that waits here. */
#define PATIENCE_NS (2 * SECOND_NS)

typedef struct postponed {
    struct postponed *next;
    weir_status (*call)(request *);
    request r;
} postponed;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t emptied = PTHREAD_COND_INITIALIZER;
static postponed *first, **end = &first;
static atomic_bool working; /* The thread runs. */
static thread_local bool is_the_worker;

static postponed *take_next(void) {
    pthread_mutex_lock(&lock);
    postponed *next = first;
    first = next ? next->next : NULL;
    end = first ? end : &first;
    if (!next) {
        working = false;
        pthread_cond_broadcast(&emptied);
    }
    pthread_mutex_unlock(&lock);
    return next;
}

static void *work(void *unused) {
    is_the_worker = true;
    for (postponed *next = NULL; (next = take_next()); free(next)) {
        weir_status status = next->call(&next->r);
        if (status != WEIR_OK && status != WEIR_SHUTDOWN) {
            weir_print_failure("weir's own thread was finishing the call");
        }
    }
    return unused;
}

bool weir_postponed_wait(void) {
    if (likely(!working) || is_the_worker || process_is_over() || weir_driver.in_callback()) {
        return false;
    }
    struct timespec until = timespec_of(now_ns() + PATIENCE_NS);
    pthread_mutex_lock(&lock);
    while (working && pthread_cond_clockwait(&emptied, &lock, CLOCK_MONOTONIC, &until) == 0) {
    }
    pthread_mutex_unlock(&lock);
    return true;
}

static void finish_at_exit(void) {
    weir_postponed_wait();
}

weir_status weir_postpone(weir_status (*call)(request *), const request *r) {
    static bool finishes_at_exit;
    postponed *made = malloc(sizeof *made);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    *made = (postponed){NULL, call, *r};
    pthread_mutex_lock(&lock);
    finishes_at_exit = finishes_at_exit || atexit(finish_at_exit) == 0;
    int error = working ? 0 : weir_thread_start(work, NULL);
    if (!error) {
        working = true;
        *end = made;
        end = &made->next;
    }
    pthread_mutex_unlock(&lock);
    if (error) {
        free(made);
        return FAIL(WEIR_DRIVER_ERROR, "weir has no thread to finish the call: %s",
                    strerror(error));
    }
    return WEIR_OK;
}
