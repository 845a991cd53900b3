#include "python/native/pools.h"

#include <stdatomic.h>
#include <stdio.h>

static weir_resource *_Atomic taken[POOLS_MAX_DEVICES];

weir_resource *pools_taken(int device) {
    return device >= 0 && device < POOLS_MAX_DEVICES ? taken[device] : NULL;
}

weir_status pools_peek(int device, weir_resource **resource) {
    *resource = pools_taken(device);
    return *resource ? WEIR_OK : weir_get_device_default_resource(WEIR_DEVICE(device), resource);
}

weir_status pools_take(int device, weir_resource **resource) {
    if ((*resource = pools_taken(device))) {
        return WEIR_OK;
    }
    weir_resource *chosen = NULL;
    weir_status status = weir_get_device_default_resource(WEIR_DEVICE(device), &chosen);
    if (status == WEIR_OK && atomic_compare_exchange_strong(
                                 &taken[(unsigned)device % POOLS_MAX_DEVICES], resource, chosen)) {
        *resource = chosen;
    }
    return status;
}

weir_status pools_allocate(int device, weir_library library, size_t bytes, weir_stream stream,
                           void **ptr) {
    weir_resource *resource = NULL;
    weir_status status = pools_take(device, &resource);
    return status == WEIR_OK ? weir_library_alloc(resource, library, framework_size(bytes),
                                                  FRAMEWORK_ALIGNMENT, stream, ptr)
                             : status;
}

/* After a kernel's fault every array's free may fail, each in the same way. */
void pools_complain(weir_status status) {
    static atomic_bool driver_has_failed;
    if (status != WEIR_OK && status != WEIR_SHUTDOWN &&
        (status != WEIR_DRIVER_ERROR || !atomic_exchange(&driver_has_failed, true))) {
        (void)fprintf(stderr, "weir, on freeing an array: %s\n", weir_last_error());
    }
}

weir_status pools_room(int device, size_t *free_bytes, size_t *total_bytes) {
    weir_resource *resource = NULL;
    weir_stats stats = {0};
    weir_device_info info = {0};
    weir_status status = pools_peek(device, &resource);
    status = status == WEIR_OK ? weir_get_stats(resource, &stats) : status;
    status = status == WEIR_OK ? weir_get_device_info(WEIR_DEVICE(device), &info) : status;
    *free_bytes = info.free_bytes + stats.held_bytes - stats.live_bytes;
    *total_bytes = info.total_bytes;
    return status;
}
