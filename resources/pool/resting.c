/*
 * Pools of memory that the CPU can write. The CPU does not follow stream order, so a freed block
 * must be idle before anyone gets it again, even on the same stream. Until then it rests: it stays
 * in its lane's heap as a live block without an owner, so all that is free in such a heap is idle.
 *
 * Asking the driver costs more than several calls, so one question covers a batch of frees.
 * A resting block's tenant holds the epoch of its free in `bytes`, and the next block in `uses`.
 */
#include "resources/pool/fast.h"

enum { BATCH = 128 };

static heap_block *take_oldest(lane *l) {
    heap_block *block = l->resting;
    l->resting = block->tenant.uses;
    return block;
}

static void wake(lane *l) {
    while (l->resting && l->resting->tenant.bytes <= l->passed) {
        weir_heap_release(&l->heap, take_oldest(l), 0);
    }
}

void weir_lane_look(lane *l, weir_stream stream) {
    l->look_at = l->frees + BATCH;
    if (weir_driver.stream_idle(stream)) {
        l->passed = weir_heap_end_epoch(&l->heap);
    } else {
        weir_lane_poll(l);
        if (l->heap.fresh_size) {
            weir_lane_fence(l, stream);
        }
    }
    wake(l);
}

void weir_lane_rest(pool *p, lane *l, heap_block *block, weir_stream stream) {
    block->tenant = (struct heap_tenant){.bytes = l->heap.epoch};
    if (l->resting) {
        l->last_resting->tenant.uses = block;
    } else {
        l->resting = block;
    }
    l->last_resting = block;
    l->heap.fresh_size += block->size;
    if (unlikely(l->frees >= l->look_at)) {
        weir_lane_look(l, stream);
    }
    lane_end_free(p, l, stream);
}

void weir_pool_wake(pool *p) {
    for (lane *l = pool_is_host_visible(p) ? p->lanes : NULL; l; l = l->next) {
        lane_visit(p, l);
        if (l->resting) {
            weir_lane_poll(l);
            wake(l);
        }
        lane_unvisit(p, l);
    }
}

bool weir_lane_strand_resting(pool *p, lane *l) {
    wake(l);
    while (l->resting && heap_reserve(&l->heap) && heap_reserve(&p->limbo->heap)) {
        weir_heap_insert(&p->limbo->heap, weir_heap_remove_live(&l->heap, take_oldest(l)),
                         p->limbo->heap.epoch);
    }
    return !l->resting;
}

static inline heap_block *fit(lane *l, want w) {
    return heap_reserve(&l->heap) ? weir_heap_alloc(&l->heap, w.size, w.alignment) : NULL;
}

weir_status weir_pool_allocate_idle(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    want w = want_of(divide_up(r->bytes, GRANULE), r->alignment);
    lane *l = likely(w.size) ? lock_lane(p, r) : NULL;
    heap_block *block = NULL;
    if (likely(l)) {
        block = fit(l, w);
        if (unlikely(!block && l->resting)) {
            weir_lane_look(l, r->stream);
            block = fit(l, w);
        }
        if (likely(block)) {
            lane_hand_out(l, block, r);
        }
        spin_release(&l->lock);
    }
    return likely(block) ? WEIR_OK : weir_pool_allocate_slowly(p, r);
}

weir_status weir_pool_free_to_rest(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    if (r->library) {
        return weir_pool_free(self, r);
    }
    REQUIRE_RUNNING();
    lane *l = lock_lane(p, r);
    bool freed = false;
    if (likely(l)) {
        heap_block *block = weir_heap_lookup(&l->heap, (uintptr_t)r->ptr / GRANULE);
        freed = block && is_plain(block, r);
        if (likely(freed)) {
            lane_take_back(l, block, r);
            weir_lane_rest(p, l, block, r->stream);
        }
        spin_release(&l->lock);
    }
    return likely(freed) ? WEIR_OK : weir_pool_free_slowly(p, r);
}
