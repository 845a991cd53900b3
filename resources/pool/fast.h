/** What the fast paths of device pools and host-visible pools share. */
#ifndef WEIR_RESOURCES_POOL_FAST_H
#define WEIR_RESOURCES_POOL_FAST_H

#include "resources/pool/pool.h"

/* Locks the lane of a plain stream that the fast path may serve. */
static inline lane *lock_lane(pool *p, const request *r) {
    stream_identity who;
    if (unlikely(r->order != ORDER_STREAM || weir_driver.identify(r->stream, &who) != WEIR_OK ||
                 who.mode != STREAM_PLAIN)) {
        return NULL;
    }
    uint64_t id = lane_id(who.id, r->library);
    lane *l = pool_lane_by_id(p, id);
    if (unlikely(!l)) {
        return NULL;
    }
    if (unlikely(!spin_try(&l->lock))) {
        /* The holder may be inside the driver, which may be waiting for this very callback. */
        if (weir_driver.in_callback()) {
            return NULL;
        }
        weir_spin_wait(&l->lock);
    }
    if (unlikely(atomic_load_explicit(&l->id, memory_order_relaxed) != id || !l->fast)) {
        spin_release(&l->lock);
        return NULL;
    }
    return l;
}

/* Only the slow path words errors, and knows about recorded streams. */
static inline bool is_plain(const heap_block *block, const request *r) {
    return pointer_to(block->start) == r->ptr &&
           block_matches(block->tenant.owner, block->tenant.bytes, r) && !block->tenant.uses;
}

#endif
