/**
 * A region is memory that lives and leaves together, on units that no other region shares. Each of
 * its granules is in one lane's heap, in one of its idle heaps, or loose.
 *
 * Locks: region_find_lane() needs none. Everything else needs the pool's mutex, and never lets go
 * of it. "Stopped" means that all lanes of the pool are closed and counted, too.
 */
#ifndef WEIR_POOL_REGION_H
#define WEIR_POOL_REGION_H

#include "resources/order/graph.h"
#include "resources/pool/backing/addresses.h"
#include "resources/pool/backing/backing.h"
#include "resources/pool/index.h"

enum { LANE_CACHE_SLOTS = 128, LIBRARIES = 256, SIZE_BITS = 32, LEAST_LANE_BUDGET = 64 };

/** Unless it is thorough, a search looks at only so many of the largest ranges of a heap. */
enum { QUICK_RANGES = 64 };

/** The books of a region, or of a whole pool. */
typedef struct budget {
    size_t max_bytes;
    size_t held_bytes, peak_held_bytes;
    size_t promised_bytes; /**< Being acquired by threads that have let go of the mutex. */
    size_t live_bytes, peak_live_bytes; /**< As of the last census. */
    size_t live_bound;                  /**< Used during a census. */
    bool is_over_limit; /**< The limit was lowered below what is held. Lanes then stay closed. */
} budget;

/** What a region takes over from its pool. */
typedef struct region_setup {
    backing_options backing;
    lane_index *index;
    event_cache *events;
    own_ranges *ranges;
    bool host_visible;
    /** It is too small for tiers, and acquires all its memory for the large one. */
    bool is_untiered;
    /** Its memory was taken up front, so it serves any tier before the region grows. */
    bool is_prefilled;
} region_setup;

/** Memory that is in no heap: on its way to the driver, or back, or without a record for now. */
typedef struct loose_range {
    list node;
    struct region *region;
    heap_range range;
    uint32_t released;    /**< Granules before `range` that an exchange has given back. */
    bool is_alias;        /**< A block's old address, after its handles have moved. */
    fence_queue last_use; /**< Of an alias. */
} loose_range;

/** A graph that uses memory of the region. */
typedef struct capture {
    list node;
    uint64_t id;
    int device;
    graph_watch *watch;
    list lanes;
    block_queue waiting; /**< Pending blocks that wait for the graph to go. */
} capture;

typedef struct region {
    /* lanes.c. The fast path reads the first three. */
    struct cached_lane {
        _Atomic uint64_t id;
        lane *_Atomic lane;
    } lane_cache[LANE_CACHE_SLOTS];
    radix lanes_by_id;
    struct { /* A lane with more records than the CPU's cache holds. */
        _Atomic weir_stream stream;
        lane *_Atomic lane;
    } crowded;
    region_setup setup;
    char apart[CACHE_LINES_APART];
    list lanes;
    lane *sync_lane, *unordered_lane;
    size_t stream_lanes, lane_budget, sweep_at;
    uint64_t newest_retired_id;

    /* counts.c */
    lane_counts totals;
    size_t unproven_bytes[LIBRARIES];
    list unmeasured, by_largest_free[SIZE_BITS + 1];
    uint64_t used_at; /**< The latest of its lanes' times. */

    /* lessons.c */
    uint64_t first_frees, eager_frees;
    unsigned eagerness;
    size_t stranded_at_lesson;
    bool found_stranded; /**< Since the last growth. */

    /* transfer.c and collect.c */
    heap idle[TIERS];   /**< By the tier that the memory was acquired for. */
    list loose;         /**< Idle ranges that wait for a record. */
    list donors[TIERS]; /**< Lanes' heaps that may have memory to give. */
    bool streams_lag;   /**< A miss has found a stream behind its fence. */

    /* waiting.c and captures.c */
    list waiting_lanes; /**< Those whose queues may have blocks to release. */
    block_queue exported;
    list captures;
    uint64_t graphs_gone; /**< The count of them at the last complete look. */

    /* The pool's part. */
    list in_pool;
    budget budget;
    size_t tier_bytes[TIERS];
    uint64_t huge_from;      /**< The smallest block that gets huge handles. */
    uint32_t last_grown_for; /**< The size of the last large block that made it grow. */
    size_t held_at_stall;    /**< When a wait for its backlog of pending blocks last ran out. */
    backing *backing;
    address_space addresses;
    unsigned exchanges;     /**< Under way, with loose ranges of this region. */
    bool has_large_handles; /**< The large tier's last growth could use handles above a page. */
    bool libraries_share;   /**< One has waited for the memory of another. */
    bool is_released;       /**< It goes once it holds nothing. */
    char name[];
} region;

static inline size_tier region_home_tier(const region *g, size_tier tier) {
    return g->setup.is_untiered ? TIER_LARGE : tier;
}

static inline bool region_shares_tiers(const region *g) {
    return g->setup.is_untiered || g->setup.is_prefilled;
}

/* region.c */

weir_status weir_region_new(const region_setup *setup, const char *name, size_t max_bytes,
                            region **made);
/** Frees the books, stopped. The caller has destroyed the backing, or it holds nothing. */
void weir_region_delete(region *g);

/* lanes.c */

static inline struct cached_lane *region_cache_slot(region *g, uint64_t id) {
    return &g->lane_cache[(id + ((id >> STREAM_ID_BITS) * 37)) % LANE_CACHE_SLOTS];
}

/** The lane with this id. Without the mutex it may be any lane: check again under its lock. */
static inline lane *region_find_lane(region *g, uint64_t id) {
    const struct cached_lane *cached = region_cache_slot(g, id);
    lane *l = atomic_load_explicit(&cached->id, memory_order_relaxed) == id
                  ? atomic_load_explicit(&cached->lane, memory_order_acquire)
                  : NULL;
    return likely(l) ? l : radix_get(&g->lanes_by_id, id);
}

weir_status weir_region_add_lane(region *g, lane_kind kind, lane **made);
/** Finds or makes the lane of a plain stream. It may be open. */
weir_status weir_region_stream_lane(region *g, weir_stream stream, uint64_t stream_id,
                                    uint8_t library, lane **found);
/** Stopped. Hands all that a lane has to the lanes without a stream. False if it cannot yet. */
bool weir_region_retire_lane(region *g, lane *l);
static inline bool region_needs_sweep(const region *g) {
    return g->stream_lanes >= max_of(g->lane_budget, g->sweep_at);
}
/** Stopped. Retires the lanes of streams that have been silent since the last sweep. */
void weir_region_sweep(region *g);

/* counts.c */

/** Brings the totals up to date with a closed lane, whose peak the caller has seen. */
void weir_region_count_lane(region *g, lane *l);
/** Notes that a closed lane may have memory to give, or blocks to release. */
void weir_region_offer_lane(region *g, lane *l);
/** Stopped. Notes that a wait for the device, or a reset, has passed an epoch. 0 does nothing. */
void weir_region_pass_epoch(region *g, lane *l, uint64_t epoch);
/** Stopped. */
size_t weir_region_largest_free(region *g);

/* lessons.c: how readily lanes record fences. */

/** Sets a closed lane's thresholds, for a region that could hold `room_bytes`. */
void weir_region_tune_lane(const region *g, lane *l, size_t room_bytes);
/** Stopped. Another lane has come for this one's memory. False if it is in the middle of a job. */
bool weir_region_note_visit(region *g, lane *l);
/** Stopped. The region grows for this lane. */
void weir_region_note_growth(region *g, lane *l);
/** A lane retires with unfenced memory. */
void weir_region_note_stranded(region *g);

/* transfer.c: moves memory between heaps of closed lanes. NULL or false: host memory is short. */

/** Moves a part of a free range to a lane, and returns it as merged there. */
heap_block *weir_region_give_range(region *g, heap *from, heap_block *range, heap_range part,
                                   lane *to, size_tier tier, uint64_t epoch);
/** Stopped. Moves the idle memory of a lane's heap to the idle heaps. Says whether there was any.
 */
bool weir_region_collect_heap(region *g, lane *l, size_tier tier, bool thorough);
/** Moves a live block to another lane, where its memory counts as used in the present epoch. */
bool weir_region_give_block(region *g, block_place *at, lane *to);
/** Gives a pending block with one wait left to a lane, as free memory of that epoch. */
bool weir_region_give_pending(region *g, heap_block *block, lane *to, uint64_t epoch);
/** Takes over an idle loose range, which may be empty. Returns it as merged in its idle heap. */
heap_block *weir_region_absorb(region *g, loose_range *loose);

/* waiting.c. Stopped. */

/** Releases pending blocks whose waits are over. Unless thorough, it makes only a few queries. */
void weir_region_release_pending(region *g, bool thorough);
/** Gives a lane the blocks that wait for its stream alone. Unless thorough, only the newer ones. */
void weir_region_adopt_pending(region *g, lane *l, bool thorough);
/** Empties a retiring lane's queue. False if host memory is short. */
bool weir_region_abandon_queue(region *g, lane *l);
/** Whether another process still uses a freed block. */
bool weir_region_is_imported(const region *g);

/* captures.c */

capture *weir_region_find_capture(region *g, uint64_t id);
/** Finds the record of a stream's capture, or starts to watch its graph. */
weir_status weir_region_get_capture(region *g, weir_stream stream, uint64_t id, capture **found);
/** Finds or makes the lane of a request on a capturing stream. Such lanes are never open. */
weir_status weir_region_capture_lane(region *g, const request *r, uint64_t id, lane **found);
/** Whether the request comes after this lane's last call, on the same branch of that capture. */
weir_status weir_capture_lane_serves(lane *l, const request *r, uint64_t id, bool *serves);
/** Stopped. Releases the memory of graphs that are gone. */
void weir_region_end_captures(region *g);
bool weir_region_has_graphs(const region *g);
void weir_capture_delete(capture *c);

/* collect.c: moves lanes' idle memory to the idle heaps. Stopped. */

/** From all lanes, after releasing all pending blocks that can be. */
void weir_region_collect_all(region *g);
/**
 * From a few donors of a tier other than `taker`: the calling thread's lanes, or else the first of
 * another thread's that has something. Returns whether anything moved.
 */
bool weir_region_collect_some(region *g, const lane *taker, size_tier tier, bool other_threads);

/* take.c: finds a lane memory that the region has already, and cuts the block. Stopped. */

/** From one idle heap, into the lane's heap of `tier`. */
heap_block *weir_region_draw(region *g, lane *l, block_shape shape, size_tier from, size_tier tier);
/** Gives a lane the largest idle ranges of a tier. In one heap, blocks fit best. */
void weir_region_draw_all(region *g, lane *l, size_tier tier, size_t most_ranges);
/** For when there is room to grow: takes only idle memory, and in constant time. */
heap_block *weir_region_take_idle(region *g, lane *l, block_shape shape);
/** Takes the lane's own busy memory from the heap of another tier. */
heap_block *weir_region_take_own(region *g, lane *l, block_shape shape, size_tier from);
/** Looks everywhere. With a stream it takes fenced memory too, and makes that stream wait. */
heap_block *weir_region_take_any(region *g, lane *l, block_shape shape, bool any_tier,
                                 const weir_stream *waiter);

/* check.c */

/** Stopped. Returns the first invariant that is broken, or NULL. */
const char *weir_region_check(region *g);

#endif
