/* The waits of the host that a full pool, a trim and a release make. */
#include <stdlib.h>

#include "resources/pool/pool.h"

typedef struct event_list {
    driver_event *events;
    size_t count, capacity;
} event_list;

static weir_status add_event(event_list *found, const fence_queue *q) {
    driver_event event = fences_newest_event(q);
    if (event && found->count == found->capacity) {
        size_t capacity = (2 * found->capacity) + 16;
        driver_event *events =
            (driver_event *)realloc((void *)found->events, capacity * sizeof *events);
        if (!events) {
            return FAIL_HOST_MEMORY();
        }
        *found = (event_list){events, found->count, capacity};
    }
    if (event) {
        found->events[found->count++] = event;
    }
    return WEIR_OK;
}

/* Lists the events that stand between busy memory and its reuse. */
static weir_status list_events(pool *p, const region *only, event_list *found) {
    LIST_EACH(region, g, &p->regions, in_pool) {
        LIST_EACH(lane, l, &g->lanes, in_region) {
            TRY((!only || g == only) && weir_lane_is_busy(l) ? add_event(found, &l->fences)
                                                             : WEIR_OK);
        }
    }
    LIST_EACH(loose_range, alias, &p->aliases, node) {
        TRY(!only || alias->region == only ? add_event(found, &alias->last_use) : WEIR_OK);
    }
    return WEIR_OK;
}

static weir_status wait_for_fences(pool *p, const region *only) {
    event_list found = {};
    weir_status status = list_events(p, only, &found);
    weir_pool_unlock(p);
    for (size_t i = 0; i < found.count && status == WEIR_OK; i++) {
        status = weir_driver.event_wait(found.events[i]);
    }
    weir_pool_lock_and_stop(p);
    free((void *)found.events);
    return status;
}

/* Ends the epoch of each lane with busy memory. Returns whether there was one. */
static bool await_lanes(pool *p, const region *only) {
    bool any = false;
    LIST_EACH(region, g, &p->regions, in_pool) {
        weir_region_end_captures(g);
        LIST_EACH(lane, l, &g->lanes, in_region) {
            weir_fences_poll(&l->fences);
            bool is_awaited = (!only || g == only) && weir_lane_is_busy(l);
            l->awaited = is_awaited ? weir_lane_end_epoch(l) : 0;
            any = any || is_awaited;
        }
    }
    return any;
}

static weir_status wait_for_devices(pool *p, const region *only) {
    if (!await_lanes(p, only)) {
        return WEIR_OK;
    }
    weir_status status = WEIR_OK;
    uint64_t devices = p->events.devices;
    weir_pool_unlock(p);
    for (; devices && status == WEIR_OK; devices &= devices - 1) {
        status = weir_driver.device_wait(__builtin_ctzll(devices));
    }
    weir_pool_lock_and_stop(p);
    TRY(status);
    LIST_EACH(region, g, &p->regions, in_pool) {
        LIST_EACH(lane, l, &g->lanes, in_region) {
            weir_region_pass_epoch(g, l, l->awaited);
        }
    }
    return WEIR_OK;
}

weir_status weir_pool_wait(pool *p, const region *only, effort level) {
    if (level != EFFORT_DEVICES) {
        return level == EFFORT_FENCES ? wait_for_fences(p, only) : WEIR_OK;
    }
    weir_pool_unlock(p);
    pthread_mutex_lock(&p->device_wait_mutex);
    weir_pool_lock_and_stop(p);
    weir_status status = wait_for_devices(p, only);
    pthread_mutex_unlock(&p->device_wait_mutex);
    return status;
}
