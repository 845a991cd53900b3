/* The plain resource: cudaMalloc and cudaFree. Its state is the device's ordinal. */
#include <weir/direct.h>

#include "resources/ledger.h"
#include "src/reclaim.h"

static weir_status cuda_allocate(void *state, size_t bytes, size_t alignment, weir_stream stream,
                                 void **ptr) {
    (void)alignment, (void)stream;
    int device = (int)(intptr_t)state;
    weir_status status = weir_driver.device_alloc(device, bytes, ptr);
    size_t free_bytes = 0;
    if (status == WEIR_OUT_OF_MEMORY && weir_device_free_bytes(device, &free_bytes) == WEIR_OK) {
        weir_note_shortage(status, device, bytes);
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
    ledger_source source = {
        .table = {.allocate = cuda_allocate, .free = cuda_free, .flags = RESOURCE_CUDA_MALLOC},
        .name = "cuda",
        .dies_at_reset = true};
    TRY(weir_ledger_read_options(options_size, options, &source, resource));
    source.state = (void *)(intptr_t)source.device;
    return weir_ledger_create(&source, resource);
}
