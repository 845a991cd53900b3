/*
 * A freed block is safe at once on its own stream. For any other use it needs a fence: an event on
 * that stream, recorded after the free. The program may destroy the stream at any time, so only a
 * call that names it can record one. An event costs more than all the rest of a free, so one fence
 * covers many frees. What a dead stream left unfenced takes a wait for the whole device.
 */
#include "resources/pool/pool.h"

enum {
    /* The part of the pool that a lane may keep unfenced. */
    QUIET_PARTS = 4,
    WARY_PARTS = 16,
    /* After another lane's miss, the share stays small for this many frees. */
    WARY_FREES = 4096,
    /* Fences that nobody is known to need come once in this many frees, beyond a first burst. */
    CREDIT_GAP = 32,
    CREDIT_BURST = 32,
};

#define LEAST_SHARE_BYTES (8 * MIB)

void weir_lane_fence(lane *l, weir_stream stream) {
    if (l->library) {
        return; /* Any stream may still read its blocks. */
    }
    /* Keep the older fence until it is seen to pass: a stream that is always behind the host would
     * otherwise never be seen to finish anything. */
    if (l->older.epoch <= l->passed) {
        fence spent = l->older;
        l->older = l->newer;
        l->newer = (fence){spent.event, 0};
    }
    if (weir_driver.event_record(l->newer.event->handle, stream) == WEIR_OK) {
        l->newer.epoch = weir_heap_end_epoch(&l->heap);
        l->abandoned = 0;
    } else if (l->newer.epoch == 0) {
        fence unused = l->newer;
        l->newer = l->older;
        l->older = unused;
    }
}

static bool has_credit(lane *l, uint64_t burst) {
    if (l->due > l->frees + (burst * CREDIT_GAP)) {
        return false;
    }
    l->due = max_of(l->due, l->frees) + CREDIT_GAP;
    return true;
}

static bool should_fence(pool *p, lane *l) {
    size_t held = atomic_load_explicit(&p->held_bytes, memory_order_relaxed);
    size_t room = atomic_load_explicit(&p->room_bytes, memory_order_relaxed);
    size_t lanes = atomic_load_explicit(&p->stream_lanes, memory_order_relaxed);
    bool tight = lanes > 1 && held > room - (room / 4);
    bool wary = l->frees < l->wary_until;
    size_t parts = max_of(wary || tight ? WARY_PARTS : 0, QUIET_PARTS * lanes);
    size_t least = min_of(LEAST_SHARE_BYTES, room / max_of(parts, WARY_PARTS) / 2);
    l->share = max_of(held / parts, least) / GRANULE;
    l->rest_bytes = wary ? l->rest_bytes : 0;

    /* Back where it rested when another lane last came by, the stream may well fall silent again.
     * Even a small unfenced block would then split the range that it leaves to the others. */
    if (l->live_bytes < l->rest_bytes && has_credit(l, UINT64_C(2) * CREDIT_BURST)) {
        return true;
    }
    return l->heap.fresh_size > l->share && (wary || has_credit(l, CREDIT_BURST));
}

void weir_lane_ration(pool *p, lane *l, weir_stream stream) {
    if (l->library) {
        l->share = UINT64_MAX;
        l->rest_bytes = 0;
        return;
    }
    /* A short-lived stream leaves nothing unfenced. */
    if (l->frees <= l->patience || should_fence(p, l)) {
        /* A look needs no event if the stream is idle. */
        (l->resting ? weir_lane_look : weir_lane_fence)(l, stream);
    }
}

void weir_lane_make_wary(lane *l) {
    l->wary_until = l->frees + WARY_FREES;
    l->share = 0;
    l->rest_bytes = l->live_bytes + 1;
}

void weir_lane_poll(lane *l) {
    if (l->newer.epoch <= l->passed) {
        return;
    }
    if (weir_driver.event_passed(l->newer.event->handle)) {
        l->passed = l->newer.epoch;
    } else if (l->older.epoch > l->passed && weir_driver.event_passed(l->older.event->handle)) {
        l->passed = l->older.epoch;
    }
}

weir_status weir_pool_wait_for_fences(pool *p) {
    for (lane *l = p->lanes; l; l = l->next) {
        lane_visit(p, l);
        weir_lane_poll(l);
        driver_event event =
            l->newer.epoch > l->passed && lane_has_freed(l) ? l->newer.event->handle : NULL;
        lane_unvisit(p, l);
        if (event) {
            lane *entered = weir_pool_step_out(p);
            weir_status status = weir_driver.event_wait(event);
            weir_pool_step_in(p, entered);
            TRY(status);
        }
    }
    return weir_deferred_wait(p);
}

static bool has_busy_memory(lane *l) {
    if (!lane_has_freed(l) || (l->kind != LANE_STREAM && l->kind != LANE_LIMBO)) {
        return false;
    }
    weir_lane_poll(l);
    return l->heap.fresh_size || l->passed + 1 < l->heap.epoch;
}

/* Ends the epoch of each lane with busy memory. Returns whether there was one. */
static bool await_lanes(pool *p) {
    bool any = false;
    for (lane *l = p->lanes; l; l = l->next) {
        lane_visit(p, l);
        l->awaited = has_busy_memory(l) ? weir_heap_end_epoch(&l->heap) : 0;
        any = any || l->awaited;
        lane_unvisit(p, l);
    }
    return any;
}

static weir_status wait_unlocked(pool *p) {
    weir_status status = WEIR_OK;
    uint64_t devices = p->devices;
    lane *entered = weir_pool_step_out(p);
    for (; devices && status == WEIR_OK; devices &= devices - 1) {
        status = weir_driver.device_wait(__builtin_ctzll(devices));
    }
    weir_pool_step_in(p, entered);
    return status;
}

weir_status weir_pool_wait_for_devices(pool *p) {
    lane *entered = weir_pool_step_out(p);
    pthread_mutex_lock(&p->device_wait_mutex);
    weir_pool_step_in(p, entered);

    weir_pool_reap(p);
    weir_status status = await_lanes(p) ? wait_unlocked(p) : WEIR_OK;
    for (lane *l = p->lanes; l && status == WEIR_OK; l = l->next) {
        lane_visit(p, l);
        l->passed = max_of(l->passed, l->awaited);
        lane_unvisit(p, l);
    }
    pthread_mutex_unlock(&p->device_wait_mutex);
    return status;
}
