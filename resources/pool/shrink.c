/* Gives idle memory back: for weir_trim(), and to make room for a request. */
#include "resources/pool/pool.h"

weir_status weir_pool_settle(pool *p, effort level) {
    if (level != EFFORT_POLL) {
        TRY(level == EFFORT_FENCES ? weir_pool_wait_for_fences(p) : weir_pool_wait_for_devices(p));
    }
    weir_pool_reap(p);
    weir_pool_gather_idle(p);
    return WEIR_OK;
}

static heap_block *first_candidate(const pool *p) {
    return weir_heap_first_from(&p->entered->heap, p->smallest_unit);
}

static heap_range units_of(pool *p, const heap_block *range, uint64_t epoch,
                           const heap_block *anchors[2], size_t bytes) {
    if (anchors && (range == anchors[0] || range == anchors[1])) {
        return (heap_range){0};
    }
    return p->supply->units(p, weir_heap_part_until(range, epoch), bytes);
}

size_t weir_pool_returnable(pool *p, uint64_t epoch, const heap_block *anchors[2], size_t enough) {
    size_t bytes = 0;
    for (heap_block *range = first_candidate(p); range && bytes < enough;
         range = weir_heap_next_up(&p->entered->heap, range)) {
        bytes += units_of(p, range, epoch, anchors, enough - bytes).size * GRANULE;
    }
    return bytes;
}

/* The smallest ranges go first: they are the least likely to fit a later request. */
weir_status weir_pool_evict(pool *p, size_t bytes, const heap_block *anchors[2]) {
    lane *l = p->entered;
    heap_block *range = first_candidate(p);
    while (range && bytes > 0) {
        heap_range units = units_of(p, range, l->passed, anchors, bytes);
        if (!units.size) {
            range = weir_heap_next_up(&l->heap, range);
            continue;
        }
        TRY(lane_reserve(l));
        uint32_t resume_at = range->size;
        weir_heap_remove(&l->heap, range, units);
        bytes = excess(bytes, units.size * GRANULE);
        weir_status status = p->supply->give_back(p, &units, anchors != NULL);
        if (status != WEIR_OK) {
            /* Without a record the units stay held, out of use, until the pool is destroyed. */
            if (units.size && heap_reserve(&l->heap)) {
                weir_heap_insert(&l->heap, units, 0);
            }
            return status;
        }
        range = weir_heap_first_from(&l->heap, resume_at);
    }
    return WEIR_OK;
}

weir_status weir_pool_shrink(pool *p, size_t keep_bytes) {
    for (effort level = EFFORT_POLL; level < EFFORT_SPENT && p->held_bytes > keep_bytes; level++) {
        TRY(weir_pool_settle(p, level));
        TRY(weir_pool_evict(p, excess(p->held_bytes, keep_bytes), NULL));
    }
    return WEIR_OK;
}
