/* Each device's default resource. */
#include <weir/adaptors.h>
#include <weir/pool.h>

#include "src/resource.h"

static weir_resource *_Atomic current[DRIVER_MAX_DEVICES];
static weir_resource *_Atomic first[DRIVER_MAX_DEVICES];

static weir_status first_default(int device, weir_resource **resource) {
    *resource = first[device];
    if (*resource) {
        return WEIR_OK;
    }
    weir_resource *pool = NULL;
    TRY(weir_pool_create(NULL, &(weir_pool_options){.device = WEIR_DEVICE(device)}, &pool));
    weir_resource *made = NULL;
    weir_status status = weir_shutdown_tolerant_create(pool, &made);
    weir_release(pool);
    TRY(status);
    if (atomic_compare_exchange_strong(&first[device], resource, made)) {
        *resource = made;
    } else {
        weir_release(made);
    }
    return WEIR_OK;
}

/* Once CUDA is gone it cannot say which device is current. Only frees remain, and they do nothing
 * but pass through the layers, so any default that exists will serve. */
static weir_resource *default_after_the_end(weir_device device) {
    for (int i = 0; i < weir_driver_devices; i++) {
        weir_resource *resource = current[i] ? current[i] : first[i];
        if (resource && (!device || device == WEIR_DEVICE(i))) {
            return resource;
        }
    }
    (void)FAIL_SHUTDOWN();
    return NULL;
}

weir_resource *weir_device_default_resource(weir_device device) {
    if (process_is_over()) {
        return default_after_the_end(device);
    }
    int ordinal = 0;
    if (weir_driver_resolve(device, &ordinal) != WEIR_OK) {
        return NULL;
    }
    weir_resource *resource = current[ordinal];
    weir_resource *fresh = NULL;
    if (!resource && first_default(ordinal, &fresh) == WEIR_OK &&
        atomic_compare_exchange_strong(&current[ordinal], &resource, fresh)) {
        return fresh;
    }
    return resource;
}

weir_resource *weir_default_resource(void) {
    weir_resource *resource = current[0];
    return likely(resource && weir_driver_devices == 1) ? resource
                                                        : weir_device_default_resource(0);
}

weir_status weir_set_device_default_resource(weir_device device, weir_resource *resource) {
    int ordinal = 0;
    TRY(weir_driver_resolve(device, &ordinal));
    if (resource && resource->device != ordinal) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "a resource of device %d cannot be the default of device %d", resource->device,
                    ordinal);
    }
    if (resource) {
        /* Policies and other threads only borrow a default, so it can never be let go. */
        weir_resource_leave_standing(weir_retain(resource));
    }
    current[ordinal] = resource;
    return WEIR_OK;
}

weir_status weir_set_default_resource(weir_resource *resource) {
    return weir_set_device_default_resource(0, resource);
}
