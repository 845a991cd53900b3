/**
 * A lane is the memory that one stream has to itself in one region: its live blocks, and the free
 * ranges that it may reuse at once. It has a heap for each tier, and all share the lane's epoch.
 *
 * Locks: while a lane is *open*, the fast path may use it, under the lane's own lock. Only the
 * holder of the pool's mutex opens and closes lanes, and so has a *closed* lane to itself. Unless
 * it says otherwise, each function here needs one or the other.
 */
#ifndef WEIR_POOL_LANE_H
#define WEIR_POOL_LANE_H

#include <pthread.h>

#include "resources/order/capture_point.h"
#include "resources/order/fences.h"
#include "resources/pool/lane/block_queue.h"
#include "resources/pool/sizes.h"
#include "src/list.h"

typedef enum lane_kind {
    LANE_UNUSED,
    LANE_STREAM,
    LANE_CAPTURE,  /**< Of one branch of one graph. It gives nothing away while the graph lives. */
    LANE_SYNC,     /**< Has no stream. Its free memory is idle, as its live blocks once were. */
    LANE_UNORDERED /**< Has no stream. Only a wait for the device makes its epochs pass. */
} lane_kind;

typedef struct lane_heap {
    heap heap;
    struct lane *lane;
    size_tier tier;
    list in_donors;
} lane_heap;

/** When a free records a fence. events.c explains it. Sizes are of unfenced memory. */
typedef struct event_policy {
    uint64_t threshold; /**< A free that leaves more than this in its heap asks events.c. */
    size_t rest_bytes;  /**< So does one that leaves fewer bytes than this live. */
    uint64_t relaxed_size, eager_size;
    /* Counts of the lane's frees. */
    uint64_t first_frees, eager_since, eager_until, paid_until, query_at;
} event_policy;

/** What a lane adds to its region's totals. */
typedef struct lane_counts {
    size_t live_bytes;
    uint64_t allocations, frees;
    size_t unfenced_bytes;  /**< Freed, and behind no fence. A library's lane has none. */
    size_t abandoned_bytes; /**< The part of those that came without a stream to fence. */
    size_t unproven_bytes;  /**< Not live, in a lane whose epochs only a device wait passes. */
} lane_counts;

typedef struct lane {
    uint64_t id; /**< From lane_id(), for a stream's lane. */
    struct region *region;
    lane_heap *heaps[TIERS]; /**< NULL until needed. */
    size_t live_bytes;
    size_t high_bytes; /**< The most that was live since the lane was last counted. */
    uint64_t allocations, frees;
    event_policy policy;
    lane_kind kind;
    uint8_t library; /**< Whose blocks it serves, or 0. A library's lane records no fence. */
    bool serves_cpu; /**< The CPU may write a new block at once, so free memory must be idle. */
    bool is_cramped; /**< Its region had little unused memory or room, when it last looked. */

    uint64_t epoch;
    fence_queue fences;
    block_queue waiting;   /**< Pending blocks, of any lane, that wait for this lane's epochs. */
    size_t pending_blocks; /**< In its own heaps. */
    uint64_t pending_size; /**< Of the blocks that became pending on it in this epoch. */
    uint64_t abandoned_size;
    struct lane *producer; /**< Of the last block that it freed for another lane. Only a guess. */

    /* The notes of the layers above, under the pool's mutex even while the lane is open. */
    list in_region, in_waiting, in_sizes, in_capture, in_touched;
    lane_counts counted;
    uint64_t used_at;        /**< The time of the last census before which it had been used. */
    uint64_t calls_at_sweep; /**< Tells a stream that has fallen silent. */
    uint32_t largest_free;
    unsigned pins;    /**< Slow calls that have let go of the mutex, and will come back to it. */
    uint64_t awaited; /**< The epoch that the device wait under way covers. */
    uint64_t marked;  /**< The epoch that the device marks under way cover. */
    pthread_t thread; /**< The last that opened it. */
    struct capture *capture;
    weir_stream capture_stream; /**< NULL once the handle has passed to another branch. */
    capture_point last_call;    /**< Where its stream stood in the capture. */
} lane;

/** A lane is reset for another stream, while a thread with a stale pointer may take this lock. */
typedef struct lane_slot {
    alignas(CACHE_LINES_APART) spin_lock lock;
    bool is_open;
    lane lane;
} lane_slot;

/** A live block, and where it is. */
typedef struct block_place {
    lane *lane;
    heap *heap;
    heap_block *block;
} block_place;

enum { STREAM_ID_BITS = 52 };

/** Each library has a lane of its own on a stream. */
static inline uint64_t lane_id(uint64_t stream_id, uint8_t library) {
    return stream_id | (uint64_t)library << STREAM_ID_BITS;
}

static inline uint64_t stream_id_of(const lane *l) {
    return l->id % (UINT64_C(1) << STREAM_ID_BITS);
}

static inline lane_slot *slot_of(lane *l) {
    return CONTAINER_OF(l, lane_slot, lane);
}

static inline lane *lane_of_heap(heap *h) {
    return ((lane_heap *)h)->lane;
}

static inline size_tier lane_tier_of(const heap *h) {
    return ((const lane_heap *)h)->tier;
}

static inline heap *lane_heap_of(const lane *l, int tier) {
    return (heap *)l->heaps[tier];
}

static inline bool lane_has_fences(const lane *l) {
    return l->kind == LANE_STREAM && !l->library;
}

/* lane.c */

/** These two need the pool's mutex, and take the lane's lock. */
void weir_lane_open(lane *l);
void weir_lane_close(lane *l);

/** Frees what an emptied lane owns on the host, and makes it LANE_UNUSED. */
void weir_lane_reset(lane *l);

/** A tier's heap, with records in reserve. NULL if host memory is short. */
heap *weir_lane_reserve(lane *l, size_tier tier);

/** Cuts a block from the lane's own free memory, if any range fits. */
heap_block *weir_lane_cut(lane *l, block_shape shape);

/** The live block at `offset`, or one with a NULL `block`. */
block_place weir_lane_find(lane *l, uint64_t offset);
/** The same for any offset in a block of up to `reach` granules. */
block_place weir_lane_find_around(lane *l, uint64_t offset, uint64_t reach);

/** Starts a new epoch, and returns the one that ended. */
uint64_t weir_lane_end_epoch(lane *l);

/** Freed granules that no fence covers. */
uint64_t weir_lane_unfenced(const lane *l);

/** Whether anything that was freed may still be waiting for this lane's stream. */
bool weir_lane_is_busy(const lane *l);

uint32_t weir_lane_largest_free(const lane *l);

/** Makes a live block pending. With its last wait over, it is freed as of `epoch` of its lane. */
static inline void lane_hold(block_place at, uint64_t epoch, uint32_t waits) {
    at.block->state = HEAP_PENDING;
    at.block->pending = (struct heap_pending){at.heap, epoch, waits, false};
    at.lane->pending_blocks++;
}

/** Ends one wait of a pending block. It needs the block's own lane, which it returns. */
lane *weir_lane_end_wait(heap_block *block);

/** Takes a pending block with one wait left out of its heap, which must have records in reserve. */
heap_range weir_lane_remove_pending(heap_block *block);

/** The epoch up to which the block's lane may have used it, once it is freed somewhere else. */
static inline uint64_t last_use_at_home(block_place at) {
    /* Any stream may use a library's block, at any time. Otherwise only work from before the
     * allocation is left, which whoever frees it need never have waited for. */
    if (at.lane->library) {
        return at.lane->epoch;
    }
    return at.lane->serves_cpu ? 0 : heap_epoch_before(at.heap, at.block);
}

static inline void lane_count_bytes(lane *l, size_t added, size_t removed) {
    l->live_bytes += added - removed;
    l->high_bytes = max_of(l->high_bytes, l->live_bytes);
}

static inline void lane_hand_out(lane *l, heap_block *block, request *r) {
    block->tenant = (struct heap_tenant){resource_mark(r->owner), r->bytes, NULL};
    lane_count_bytes(l, r->bytes, 0);
    l->allocations++;
    r->ptr = pointer_to(block->start);
}

/** The caller counts the free, in this lane or in that of the freeing stream. */
static inline void lane_take_back(lane *l, const heap_block *block, request *r) {
    r->bytes = block->tenant.bytes;
    r->unpins = mark_pins(block->tenant.owner);
    l->live_bytes -= r->bytes;
}

/* events.c. `stream` is the lane's own, which only a call that names it may use. */

/** Fences all that the lane has freed. If the driver refuses, it just stays unfenced. */
void weir_lane_record(lane *l, weir_stream stream);

/** Decides, after a free that passed a threshold, whether to record a fence. */
void weir_lane_maybe_record(lane *l, weir_stream stream);

/** Asks the stream itself how far it is, and frees the lane's own blocks that waited for that. */
void weir_lane_query(lane *l, weir_stream stream);

#define QUERY_BATCH_BYTES (8 * MIB)

/** A query costs as much as dozens of calls, so a lane first takes memory for a batch of blocks. */
static inline bool lane_should_query(const lane *l, block_shape shape) {
    enum { BATCH_BLOCKS = 32 };
    size_t waiting = l->waiting.end - l->waiting.first;
    return l->serves_cpu && waiting > 0 &&
           (l->is_cramped || waiting >= BATCH_BLOCKS ||
            waiting * shape.size * GRANULE >= QUERY_BATCH_BYTES);
}

/** Fences more readily for the next `frees`. At rest, its stream is between two jobs. */
void weir_lane_make_eager(lane *l, uint64_t frees, bool at_rest);

/** Ends a free on the lane's own stream, which left `unfenced` granules in a heap or pending. */
static inline void lane_end_free(lane *l, uint64_t unfenced, weir_stream stream) {
    l->frees++;
    if (unlikely(unfenced > l->policy.threshold || l->live_bytes < l->policy.rest_bytes)) {
        weir_lane_maybe_record(l, stream);
    }
}

/** Makes a pending block wait for the lane's present epoch. The lane's queue must have room. */
static inline void lane_add_waiting(lane *l, heap_block *block) {
    queue_push(&l->waiting, (queued_block){block, {l->epoch}});
    l->pending_size += block->size;
}

#endif
