/* cudaMallocAsync on a CUDA pool. Such a pool and its blocks outlive a device reset. */
#include <stdlib.h>

#include <weir/direct.h>

#include "resources/ledger.h"
#include "src/numbers.h"
#include "src/reclaim.h"

typedef struct async {
    reclaimer reclaimer;
    driver_pool pool;
    bool borrowed;
} async;

static weir_status async_allocate(void *state, size_t bytes, size_t alignment, weir_stream stream,
                                  void **ptr) {
    (void)alignment;
    async *a = state;
    weir_status status = weir_driver.async_alloc(a->pool, bytes, stream, ptr);
    if (status == WEIR_OUT_OF_MEMORY) {
        weir_note_own_shortage(&a->reclaimer, bytes);
    }
    return ledger_explain(status, "async", bytes);
}

static weir_status async_free(void *state, void *ptr, size_t bytes, size_t alignment,
                              weir_stream stream) {
    (void)bytes, (void)alignment;
    return weir_driver.async_free(((async *)state)->pool, ptr, stream);
}

static weir_status async_trim(void *state, size_t keep_bytes) {
    return weir_driver.async_trim(((async *)state)->pool, keep_bytes);
}

static weir_status async_held(void *state, bool reset_peak, size_t *held, size_t *peak) {
    return weir_driver.async_held(((async *)state)->pool, reset_peak, held, peak);
}

static size_t give_back(reclaimer *self, size_t bytes) {
    async *a = CONTAINER_OF(self, async, reclaimer);
    size_t before = 0;
    size_t after = 0;
    size_t peak = 0;
    bool trimmed = async_held(a, false, &before, &peak) == WEIR_OK &&
                   async_trim(a, excess(before, bytes)) == WEIR_OK &&
                   async_held(a, false, &after, &peak) == WEIR_OK;
    return trimmed ? excess(before, after) : 0;
}

static void async_destroy(void *state) {
    async *a = state;
    weir_reclaimer_remove(&a->reclaimer);
    if (!a->borrowed) {
        /* CUDA allows pending frees here, but driver 580 can crash on them
         * while other threads destroy their streams. */
        weir_driver.device_wait(a->reclaimer.device);
        weir_driver.async_destroy(a->pool);
    }
    free(state);
}

weir_status weir_async_create_sized(size_t options_size, const weir_async_options *options,
                                    weir_resource **resource) {
    weir_async_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    int device = 0;
    TRY(weir_driver_resolve(chosen.device, &device));
    async *a = malloc(sizeof *a);
    if (!a) {
        return FAIL_HOST_MEMORY();
    }
    *a = (async){
        {.give_back = give_back, .device = device}, chosen.cuda_pool, chosen.cuda_pool != NULL};
    weir_status status =
        a->borrowed ? WEIR_OK : weir_driver.async_create(device, chosen.max_bytes, &a->pool);
    if (status != WEIR_OK) {
        free(a);
        return status;
    }
    status = weir_ledger_create(&(ledger_source){.table = {.allocate = async_allocate,
                                                           .free = async_free,
                                                           .destroy = async_destroy,
                                                           .trim = async_trim},
                                                 .state = a,
                                                 .name = "async",
                                                 .device = device,
                                                 .max_bytes = chosen.max_bytes,
                                                 .alignment = WEIR_DEFAULT_ALIGNMENT,
                                                 .held = async_held},
                                resource);
    if (status != WEIR_OK) {
        async_destroy(a);
    } else if (!a->borrowed) {
        weir_reclaimer_add(&a->reclaimer);
    }
    return status;
}
