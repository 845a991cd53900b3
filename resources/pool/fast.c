/* The fast path: two questions to the driver, one lane's lock, and its heap. Each of its two calls
 * is flattened into one function, so what they reach only rarely is marked noinline. */
#include "resources/pool/pool.h"

enum { CROWDED_RECORDS = 8192 };

static inline void unlock_lane(lane *l) {
    spin_release(&slot_of(l)->lock);
}

/* Keeps the lock of a lane only if it is an open one of this region. */
static inline bool keep_if_open(lane *l, const region *g) {
    if (unlikely(!slot_of(l)->is_open || l->region != g)) {
        unlock_lane(l);
        return false;
    }
    return true;
}

/* Locks the lane of a plain stream, if it is open. */
static inline lane *lock_own_lane(region *g, const request *r) {
    stream_identity who;
    if (unlikely(r->order != ORDER_STREAM || weir_driver.identify(r->stream, &who) != WEIR_OK ||
                 who.mode != STREAM_PLAIN)) {
        return NULL;
    }
    uint64_t id = lane_id(who.id, r->library);
    lane *l = region_find_lane(g, id);
    if (unlikely(!l)) {
        return NULL;
    }
    if (unlikely(!spin_try(&slot_of(l)->lock))) {
        /* The holder may be inside the driver, which may be waiting for this very callback. */
        if (weir_driver.in_callback()) {
            return NULL;
        }
        weir_spin_wait(&slot_of(l)->lock);
    }
    if (!keep_if_open(l, g)) {
        return NULL;
    }
    if (unlikely(l->id != id)) {
        unlock_lane(l);
        return NULL;
    }
    return l;
}

/* Its holder may be trying for this thread's own lock, so it gives up soon. */
static bool try_lock_other_lane(lane *l, const region *g) {
    enum { TRIES = 64 };
    for (int tries = 0; !spin_try(&slot_of(l)->lock); tries++) {
        if (tries == TRIES) {
            return false;
        }
        spin_pause();
    }
    return keep_if_open(l, g);
}

/* For a heap that lacks records or a range, and for huge blocks. */
__attribute__((noinline)) static heap_block *cut_again(lane *l, block_shape shape,
                                                       weir_stream stream) {
    const heap *h = lane_heap_of(l, usual_tier(shape));
    if (h && h->record_count > CROWDED_RECORDS && stream != WEIR_STREAM_PER_THREAD) {
        l->region->crowded.stream = stream;
        l->region->crowded.lane = l;
    }
    heap_block *block = weir_lane_cut(l, shape);
    if (!block && lane_should_query(l, shape)) {
        weir_lane_query(l, stream);
        block = weir_lane_cut(l, shape);
    }
    return block;
}

__attribute__((flatten)) weir_status weir_pool_allocate(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    block_shape shape = shape_of(divide_up(r->bytes, GRANULE), r->alignment);
    lane *l = likely(shape.size) ? lock_own_lane(region_of(p, r), r) : NULL;
    if (likely(l)) {
        heap *h = lane_heap_of(l, tier_of_size(shape.size));
        heap_block *block = likely(h && h->spare_count >= HEAP_RESERVE)
                                ? weir_heap_alloc(h, shape.size, shape.alignment)
                                : NULL;
        if (likely(block) || (block = cut_again(l, shape, r->stream))) {
            lane_hand_out(l, block, r);
            unlock_lane(l);
            return WEIR_OK;
        }
        unlock_lane(l);
    }
    return weir_pool_allocate_slowly(p, r);
}

/* The heap that a block of this request is in, as a rule. The unknown size gives the large one. */
static inline heap *likely_heap(const lane *l, const request *r) {
    return lane_heap_of(l, (r->bytes > (SMALL_FROM - 1) * GRANULE) +
                               (r->bytes > (LARGE_FROM - 1) * GRANULE));
}

/* Only the slow path words errors, and knows about recorded streams. */
static inline bool is_plain(const heap_block *block, const request *r) {
    return block && pointer_to(block->start) == r->ptr &&
           block_matches(block->tenant.owner, block->tenant.bytes, r) && !block->tenant.uses;
}

/* Starts a free's cache misses early, so that they pass while the driver answers its questions. */
static inline void prefetch_neighbours(region *g, const request *r) {
    lane *l = atomic_load_explicit(&g->crowded.lane, memory_order_acquire);
    if (unlikely(l) && g->crowded.stream == r->stream && spin_try(&slot_of(l)->lock) &&
        keep_if_open(l, g)) {
        const heap *h = likely_heap(l, r);
        const heap_block *block = h ? weir_heap_lookup(h, offset_of(r->ptr)) : NULL;
        if (block) {
            __builtin_prefetch(block->left, 1);
            __builtin_prefetch(block->right, 1);
        }
        unlock_lane(l);
    }
}

static inline void free_at_home(block_place at, request *r) {
    lane_take_back(at.lane, at.block, r);
    weir_heap_free(at.heap, at.block);
    lane_end_free(at.lane, at.heap->fresh_size, r->stream);
}

/* A block of another lane, or one that the CPU may get next, is pending until this stream is past
 * it. */
static bool free_as_pending(lane *l, block_place at, request *r) {
    if (!is_plain(at.block, r) || !queue_reserve(&l->waiting, 1)) {
        return false;
    }
    lane_take_back(at.lane, at.block, r);
    lane_hold(at, at.lane == l ? l->epoch : last_use_at_home(at), 1);
    lane_add_waiting(l, at.block);
    return true;
}

static bool free_from_lane(lane *l, lane *home, request *r) {
    if (!home || home == l || !try_lock_other_lane(home, l->region)) {
        return false;
    }
    bool freed = free_as_pending(l, weir_lane_find(home, offset_of(r->ptr)), r);
    unlock_lane(home);
    return freed;
}

/* A consumer mostly frees the blocks of one producer, and then the index need not be asked. */
static bool free_from_other_lane(const pool *p, lane *l, request *r) {
    if (r->on_origin || r->library) {
        return false;
    }
    if (free_from_lane(l, l->producer, r)) {
        return true;
    }
    l->producer = index_lane_at(&p->index, offset_of(r->ptr));
    return free_from_lane(l, l->producer, r);
}

/* For a block that is not in the likely heap, or that may not be reused at once. */
__attribute__((noinline)) static bool free_with_search(const pool *p, lane *l, request *r) {
    block_place at = weir_lane_find(l, offset_of(r->ptr));
    if (is_plain(at.block, r) && !l->serves_cpu) {
        free_at_home(at, r);
        return true;
    }
    bool freed = at.block ? free_as_pending(l, at, r) : free_from_other_lane(p, l, r);
    if (freed) {
        lane_end_free(l, l->pending_size, r->stream);
    }
    return freed;
}

__attribute__((flatten)) weir_status weir_pool_free(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    REQUIRE_RUNNING();
    region *g = region_of(p, r);
    prefetch_neighbours(g, r);
    lane *l = lock_own_lane(g, r);
    if (likely(l)) {
        heap *h = likely_heap(l, r);
        heap_block *block =
            likely(h && !l->serves_cpu) ? weir_heap_lookup(h, offset_of(r->ptr)) : NULL;
        bool freed = true;
        if (likely(is_plain(block, r))) {
            free_at_home((block_place){l, h, block}, r);
        } else {
            freed = free_with_search(p, l, r);
        }
        unlock_lane(l);
        if (likely(freed)) {
            return WEIR_OK;
        }
    }
    return weir_pool_free_slowly(p, r);
}
