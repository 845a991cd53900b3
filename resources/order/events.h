/**
 * A cache of CUDA events, which also notices device resets.
 *
 * No event is destroyed before the cache, so a thread may wait on one without any lock.
 * Locks: the cache has its own, and any thread may call it.
 */
#ifndef WEIR_ORDER_EVENTS_H
#define WEIR_ORDER_EVENTS_H

#include "src/driver/driver.h"
#include "src/spin.h"

typedef struct cached_event {
    struct cached_event *next, *next_spare;
    driver_event handle;
    int device;
    atomic_bool dead; /**< A reset has destroyed it, and ended the work before it. */
} cached_event;

/** All zeros is an empty cache. */
typedef struct event_cache {
    spin_lock lock;
    _Atomic uint64_t devices; /**< A bit for each device that it watches. */
    _Atomic uint64_t contexts[DRIVER_MAX_DEVICES];
    cached_event *all, *spare[DRIVER_MAX_DEVICES];
} event_cache;

/** Starts a device if need be, and watches it for resets from now on. */
weir_status weir_events_watch(event_cache *cache, int device);

/** Returns a bit for each watched device that has been reset, and stops watching those. */
uint64_t weir_events_find_resets(event_cache *cache);

weir_status weir_events_take(event_cache *cache, int device, cached_event **event);

/** NULL does nothing. */
void weir_events_return(event_cache *cache, cached_event *event);

void weir_events_destroy(event_cache *cache);

#endif
