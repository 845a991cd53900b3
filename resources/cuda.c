/* The plain resource: cudaMalloc and cudaFree. Its state is the device's ordinal. */
#include <weir/direct.h>

#include "resources/ledger.h"

static weir_status cuda_allocate(void *state, size_t bytes, size_t alignment, weir_stream stream,
                                 void **ptr) {
    (void)alignment, (void)stream;
    int device = (int)(intptr_t)state;
    weir_status status = weir_driver.device_alloc(device, bytes, ptr);
    size_t free_bytes = 0;
    if (status == WEIR_OUT_OF_MEMORY && weir_driver.free_bytes(device, &free_bytes) == WEIR_OK) {
        return FAIL(status, "device %d has no room for %zu bytes: %zu of its %zu are free", device,
                    bytes, free_bytes, weir_driver_facts[device].total_bytes);
    }
    return status;
}

static weir_status cuda_free(void *state, void *ptr, size_t bytes, size_t alignment,
                             weir_stream stream) {
    (void)bytes, (void)alignment, (void)stream;
    return weir_driver.device_free((int)(intptr_t)state, ptr);
}

weir_status weir_cuda_create_sized(size_t options_size, const weir_cuda_options *options,
                                   weir_resource **resource) {
    REQUIRE_ARGUMENT(resource, "the place for the new resource");
    *resource = NULL;
    weir_cuda_options chosen;
    TRY(weir_read_sized(&chosen, sizeof chosen, options, options_size));
    int device = 0;
    TRY(weir_driver_resolve(chosen.device, &device));
    return weir_ledger_create(
        &(ledger_source){
            .table = {.allocate = cuda_allocate, .free = cuda_free, .flags = RESOURCE_CUDA_MALLOC},
            .state = (void *)(intptr_t)device,
            .name = "cuda",
            .device = device,
            .max_bytes = chosen.max_bytes,
            .alignment = WEIR_DEFAULT_ALIGNMENT,
            .ignores_streams = true,
            .dies_at_reset = true},
        resource);
}
