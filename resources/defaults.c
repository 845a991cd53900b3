/* Each device's default resource. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "resources/stack/stack.h"

static weir_resource *_Atomic current[DRIVER_MAX_DEVICES];
static weir_resource *_Atomic first[DRIVER_MAX_DEVICES];

/* A program with more privilege than its caller must not write the files that these name. */
static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static weir_status blame(weir_status status, const char *variable) {
    return status == WEIR_OK ? status : weir_fail(status, "%s: %s", variable, weir_last_error());
}

static weir_status create_stack(int device, const char *suffix, weir_resource **stack) {
    const char *text = setting("WEIR_RESOURCE");
    if (!text) {
        return weir_pool_create(NULL, &(weir_pool_options){.device = WEIR_DEVICE(device)}, stack);
    }
    stack_plan plan;
    TRY(blame(weir_stack_parse(text, &plan), "WEIR_RESOURCE"));
    return blame(weir_stack_build(&plan, WEIR_DEVICE(device), suffix, stack), "WEIR_RESOURCE");
}

/* Takes over the reference to `*stack`. */
static weir_status add_log(const char *suffix, weir_resource **stack) {
    const char *name = setting("WEIR_LOG_FILE");
    if (!name) {
        return WEIR_OK;
    }
    char path[STACK_MAX_PATH]; /* One that this cuts short is too long to open. */
    (void)snprintf(path, sizeof path, "%s%s", name, suffix);
    weir_resource *below = *stack;
    weir_status status = weir_logging_create(below, &(weir_logging_options){.path = path}, stack);
    /* A full disk is no mistake in the variable. */
    if (status == WEIR_IO_ERROR && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
        weir_print_failure("the program goes on without it");
        *stack = below;
        return WEIR_OK;
    }
    weir_release_quietly(below);
    return blame(status, "WEIR_LOG_FILE");
}

static weir_status create_first(int device) {
    char suffix[32] = ""; /* Each device has its own files. */
    if (device > 0) {
        (void)snprintf(suffix, sizeof suffix, ".dev%d", device);
    }
    weir_resource *stack = NULL;
    TRY(create_stack(device, suffix, &stack));
    TRY(add_log(suffix, &stack));
    weir_resource *made = NULL;
    weir_status status = weir_shutdown_tolerant_create(stack, &made);
    weir_release_quietly(stack);
    first[device] = made;
    return status;
}

/* One thread at a time, since making a log empties its file. */
static weir_status first_default(int device, weir_resource **resource) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    weir_status status = first[device] ? WEIR_OK : create_first(device);
    pthread_mutex_unlock(&lock);
    *resource = first[device];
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
