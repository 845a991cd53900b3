#include "resources/order/events.h"

#include <stdlib.h>

#include "src/reclaim.h"

weir_status weir_events_watch(event_cache *cache, int device) {
    if (likely(cache->devices >> device & 1)) {
        return WEIR_OK;
    }
    TRY(weir_driver.enter(device));
    cache->contexts[device] = weir_driver.context_id(device);
    weir_driver.leave();
    cache->devices |= UINT64_C(1) << device;
    return WEIR_OK;
}

/* Another thread may have seen the same reset, and started the device again. */
static void forget_device(event_cache *cache, int device, uint64_t old_context) {
    spin_acquire(&cache->lock);
    if ((cache->devices >> device & 1) && cache->contexts[device] == old_context) {
        for (cached_event *event = cache->all; event; event = event->next) {
            event->dead = event->dead || event->device == device;
        }
        cache->spare[device] = NULL;
        cache->devices &= ~(UINT64_C(1) << device);
    }
    spin_release(&cache->lock);
}

uint64_t weir_events_find_resets(event_cache *cache) {
    uint64_t resets = 0;
    for (uint64_t devices = cache->devices; devices; devices &= devices - 1) {
        int device = __builtin_ctzll(devices);
        uint64_t context = cache->contexts[device];
        /* In a stream callback CUDA gives no id. */
        if (unlikely(context != weir_driver.context_id(device)) && !weir_driver.in_callback()) {
            forget_device(cache, device, context);
            resets |= UINT64_C(1) << device;
        }
    }
    return resets;
}

weir_status weir_events_take(event_cache *cache, int device, cached_event **event) {
    spin_acquire(&cache->lock);
    cached_event *found = cache->spare[device];
    cache->spare[device] = found ? found->next_spare : NULL;
    spin_release(&cache->lock);
    if (found) {
        *event = found;
        return WEIR_OK;
    }
    TRY(weir_events_watch(cache, device));
    cached_event *made = calloc(1, sizeof *made);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    made->device = device;
    weir_status status = weir_driver.event_create(device, &made->handle);
    if (status != WEIR_OK) {
        free(made);
        return weir_note_shortage(status, device, 0);
    }
    spin_acquire(&cache->lock);
    made->next = cache->all;
    cache->all = made;
    spin_release(&cache->lock);
    *event = made;
    return WEIR_OK;
}

void weir_events_return(event_cache *cache, cached_event *event) {
    if (!event) {
        return;
    }
    spin_acquire(&cache->lock);
    if (!event->dead) {
        event->next_spare = cache->spare[event->device];
        cache->spare[event->device] = event;
    }
    spin_release(&cache->lock);
}

void weir_events_destroy(event_cache *cache) {
    weir_events_find_resets(cache);
    for (cached_event *event = cache->all, *next = NULL; event; event = next) {
        next = event->next;
        if (!event->dead) {
            weir_driver.event_destroy(event->handle);
        }
        free(event);
    }
}
