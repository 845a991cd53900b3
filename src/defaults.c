/* Which resource is each device's default. */
#include <pthread.h>

#include "src/resource.h"

weir_status (*weir_default_factory)(int device, weir_resource **resource);

static weir_resource *_Atomic current[DRIVER_MAX_DEVICES];
static weir_resource *_Atomic first[DRIVER_MAX_DEVICES];

/* One thread at a time, since making a log empties its file. */
static weir_status first_default(int device, weir_resource **resource) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    *resource = first[device];
    weir_status status = *resource ? WEIR_OK : weir_default_factory(device, resource);
    first[device] = *resource;
    pthread_mutex_unlock(&lock);
    return status;
}

/* Once CUDA is gone it cannot say which device is current. Only frees remain, and they do nothing
 * but pass through the layers, so any default that exists will serve. */
static weir_status default_after_the_end(weir_device device, weir_resource **resource) {
    for (int i = 0; i < weir_driver_devices; i++) {
        weir_resource *found = current[i] ? current[i] : first[i];
        if (found && (!device || device == WEIR_DEVICE(i))) {
            *resource = found;
            return WEIR_OK;
        }
    }
    return FAIL_SHUTDOWN();
}

__attribute__((noinline)) static weir_status find_default(weir_device device,
                                                          weir_resource **resource) {
    if (process_is_over()) {
        return default_after_the_end(device, resource);
    }
    int ordinal = 0;
    TRY(weir_driver_resolve(device, &ordinal));
    *resource = current[ordinal];
    if (!*resource) {
        weir_resource *fresh = NULL;
        TRY(first_default(ordinal, &fresh));
        if (atomic_compare_exchange_strong(&current[ordinal], resource, fresh)) {
            *resource = fresh;
        }
    }
    return WEIR_OK;
}

weir_status weir_default_of(weir_device device, weir_resource **resource) {
    weir_resource *found = current[0];
    if (unlikely(!found || device || weir_driver_devices != 1)) {
        weir_resource *other = NULL; /* So that the usual case stays in registers. */
        TRY(find_default(device, &other));
        found = other;
    }
    *resource = found;
    return WEIR_OK;
}

weir_resource *weir_default_so_far(int ordinal) {
    return current[ordinal];
}

weir_status weir_get_device_default_resource(weir_device device, weir_resource **resource) {
    TRY(weir_clear_result(resource));
    return weir_default_of(device, resource);
}

weir_resource *weir_default_resource(void) {
    weir_resource *resource = NULL;
    return weir_default_of(0, &resource) == WEIR_OK ? resource : NULL;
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
