#include "python/native/pools.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weir/region.h>

struct named_region {
    named_region *next;
    weir_resource *_Atomic on_device[POOLS_MAX_DEVICES];
    char name[];
};

static weir_resource *_Atomic taken[POOLS_MAX_DEVICES];
static named_region *_Atomic regions;
static thread_local named_region *entered;

named_region *pools_add_region(const char *name) {
    size_t length = strlen(name);
    named_region *region = calloc(1, sizeof *region + length + 1);
    if (region) {
        memcpy(region->name, name, length + 1);
        while (!atomic_compare_exchange_weak(&regions, &region->next, region)) {
        }
    }
    return region;
}

named_region *pools_enter(named_region *region) {
    named_region *before = entered;
    entered = region;
    return before;
}

/* For a device that weir has accepted. */
static size_t slot_of(int device) {
    return (unsigned)device % POOLS_MAX_DEVICES;
}

weir_resource *pools_taken(int device) {
    return device >= 0 && device < POOLS_MAX_DEVICES ? taken[device] : NULL;
}

static weir_status take(int device, weir_resource **resource) {
    if ((*resource = pools_taken(device))) {
        return WEIR_OK;
    }
    weir_resource *chosen = NULL;
    weir_status status = weir_get_device_default_resource(WEIR_DEVICE(device), &chosen);
    if (status == WEIR_OK &&
        atomic_compare_exchange_strong(&taken[slot_of(device)], resource, chosen)) {
        *resource = chosen;
    }
    return status;
}

static weir_status take_region(int device, named_region *region, weir_resource **resource) {
    weir_resource *whole = NULL;
    weir_status status = take(device, &whole);
    if (status != WEIR_OK || (*resource = region->on_device[slot_of(device)])) {
        return status;
    }
    weir_resource *made = NULL;
    status = weir_region_create(whole, &(weir_region_options){.name = region->name}, &made);
    if (atomic_compare_exchange_strong(&region->on_device[slot_of(device)], resource, made)) {
        *resource = made;
    } else {
        weir_release(made);
    }
    return status;
}

weir_status pools_find(int device, named_region *region, weir_resource **resource) {
    if (region) {
        return take_region(device, region, resource);
    }
    *resource = pools_taken(device);
    return *resource ? WEIR_OK : weir_get_device_default_resource(WEIR_DEVICE(device), resource);
}

weir_status pools_choose(int device, weir_resource **resource) {
    return entered ? take_region(device, entered, resource) : take(device, resource);
}

/* A block answers only to the resource that allocated it, so each gets a try. */

weir_status pools_record_stream(void *ptr, weir_stream stream) {
    weir_status status = WEIR_FOREIGN_POINTER;
    for (int device = 0; device < POOLS_MAX_DEVICES && status == WEIR_FOREIGN_POINTER; device++) {
        status = taken[device] ? weir_record_stream(taken[device], ptr, stream) : status;
        for (named_region *g = regions; g && status == WEIR_FOREIGN_POINTER; g = g->next) {
            weir_resource *resource = g->on_device[slot_of(device)];
            status = resource ? weir_record_stream(resource, ptr, stream) : status;
        }
    }
    return status;
}

weir_status pools_export(int device, const void *ptr, size_t bytes, weir_stream stream,
                         weir_ipc_handle *handle) {
    weir_resource *resource = NULL;
    weir_status status = pools_find(device, NULL, &resource);
    status = status == WEIR_OK ? weir_ipc_export(resource, ptr, bytes, stream, handle) : status;
    for (named_region *g = regions; g && status == WEIR_FOREIGN_POINTER; g = g->next) {
        resource = g->on_device[slot_of(device)];
        status = resource ? weir_ipc_export(resource, ptr, bytes, stream, handle) : status;
    }
    return status;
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
    weir_stats stats = {};
    weir_device_info info = {};
    weir_status status = pools_find(device, NULL, &resource);
    status = status == WEIR_OK ? weir_get_stats(resource, &stats) : status;
    status = status == WEIR_OK ? weir_get_device_info(WEIR_DEVICE(device), &info) : status;
    *free_bytes = info.free_bytes + stats.held_bytes - stats.live_bytes;
    *total_bytes = info.total_bytes;
    return status;
}
