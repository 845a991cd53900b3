/* The fast path: two questions to the driver, one lane's lock, and its heap. */
#include "resources/pool/fast.h"

static inline struct crowded *crowded_slot(pool *p, weir_stream stream) {
    return &p->crowded[((uintptr_t)stream * UINT64_C(0x9E3779B97F4A7C15) >> 32) % CROWDED_SLOTS];
}

__attribute__((noinline)) static bool add_records(pool *p, lane *l, weir_stream stream) {
    enum { CROWDED_RECORDS = 8192 };
    if (l->heap.record_count > CROWDED_RECORDS && stream != WEIR_STREAM_PER_THREAD) {
        crowded_slot(p, stream)->stream = stream;
        crowded_slot(p, stream)->lane = l;
    }
    return heap_reserve(&l->heap);
}

/* Starts a free's cache misses early, so that they pass while the driver answers its questions. */
static inline void warm_up(pool *p, const request *r) {
    struct crowded *slot = crowded_slot(p, r->stream);
    lane *l = atomic_load_explicit(&slot->lane, memory_order_acquire);
    if (unlikely(l) && slot->stream == r->stream && spin_try(&l->lock)) {
        const heap_block *block =
            l->fast ? weir_heap_lookup(&l->heap, (uintptr_t)r->ptr / GRANULE) : NULL;
        if (block) {
            __builtin_prefetch(block->left, 1);
            __builtin_prefetch(block->right, 1);
        }
        spin_release(&l->lock);
    }
}

weir_status weir_pool_allocate(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    uint64_t size = divide_up(r->bytes, GRANULE);
    lane *l = likely(size <= HEAP_MAX_SIZE) ? lock_lane(p, r) : NULL;
    if (likely(l)) {
        heap_block *block =
            likely(l->heap.spare_count >= HEAP_RESERVE) || add_records(p, l, r->stream)
                ? weir_heap_alloc(&l->heap, (uint32_t)size, (uint32_t)(r->alignment / GRANULE))
                : NULL;
        if (likely(block)) {
            lane_hand_out(l, block, r);
            spin_release(&l->lock);
            return WEIR_OK;
        }
        spin_release(&l->lock);
    }
    return weir_pool_allocate_slowly(p, r);
}

static bool free_from(lane *l, lane *other, request *r) {
    enum { TRIES = 64 };
    for (int tries = 0; !spin_try(&other->lock); tries++) {
        if (tries == TRIES) {
            return false;
        }
        spin_pause();
    }
    heap_block *block = other->fast || other->paused
                            ? weir_heap_lookup(&other->heap, (uintptr_t)r->ptr / GRANULE)
                            : NULL;
    if (!block || !is_plain(block, r) || !block_came_idle(other, block) ||
        !heap_reserve(&other->heap)) {
        spin_release(&other->lock);
        return false;
    }
    lane_take_back(other, block, r);
    heap_range range = weir_heap_remove_live(&other->heap, block);
    spin_release(&other->lock);
    weir_heap_insert(&l->heap, range, l->heap.epoch);
    l->donor = other;
    return true;
}

/* A block freed on another stream than its own moves to that stream's lane. */
__attribute__((noinline)) static bool free_from_others(pool *p, lane *l, request *r) {
    if (r->on_origin || !heap_reserve(&l->heap)) {
        return false;
    }
    if (l->donor && free_from(l, l->donor, r)) {
        return true;
    }
    for (lane *other = p->lanes; other; other = other->next) {
        if (other != l && other != l->donor && free_from(l, other, r)) {
            return true;
        }
    }
    return false;
}

weir_status weir_pool_free(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    REQUIRE_RUNNING();
    warm_up(p, r);
    lane *l = lock_lane(p, r);
    if (likely(l)) {
        heap_block *block = weir_heap_lookup(&l->heap, (uintptr_t)r->ptr / GRANULE);
        bool freed = likely(block) ? is_plain(block, r) : free_from_others(p, l, r);
        if (likely(freed)) {
            if (likely(block)) {
                lane_take_back(l, block, r);
                weir_heap_free(&l->heap, block);
            }
            lane_end_free(p, l, r->stream);
            spin_release(&l->lock);
            return WEIR_OK;
        }
        spin_release(&l->lock);
    }
    return weir_pool_free_slowly(p, r);
}
