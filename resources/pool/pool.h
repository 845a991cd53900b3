/**
 * The pool's shared state. docs/architecture.md explains the design.
 *
 * Memory is counted in granules of 256 bytes, and an offset is an address divided by 256.
 * Every granule that the pool holds is in one lane's heap, or is deferred. If the CPU can write it,
 * a freed block rests in the heap as if live until it is idle.
 *
 * Locks: the fast path takes its own lane's lock, and only ever *tries* a second one. Everything
 * else runs between weir_pool_enter() and weir_pool_leave(), which hold the pool's mutex, and may
 * then wait for lanes in any order. No lock is held while waiting for the GPU or calling upstream.
 */
#ifndef WEIR_RESOURCES_POOL_H
#define WEIR_RESOURCES_POOL_H

#include <pthread.h>

#include "resources/uses.h"
#include "src/capture_point.h"
#include "src/heap/heap.h"
#include "src/numbers.h"
#include "src/spin.h"

#define GRANULE WEIR_DEFAULT_ALIGNMENT
#define NO_STREAM_ID UINT64_MAX

/** Below the heap's limit by enough for the largest alignment. Also bounds the address range. */
#define POOL_MAX_GRANULES (HEAP_MAX_SIZE - (2 * WEIR_MAX_ALIGNMENT / GRANULE))

enum { LANE_BUCKETS = 256, CROWDED_SLOTS = 32, LEAST_LANE_BUDGET = 64 };

typedef struct pool pool;
typedef struct capture capture;
typedef struct deferred deferred;

typedef struct pool_event {
    struct pool_event *next;
    driver_event handle;
    int device;
} pool_event;

/** An event recorded at the end of an epoch. */
typedef struct fence {
    pool_event *event;
    uint64_t epoch;
} fence;

typedef enum lane_kind {
    LANE_UNUSED,
    LANE_STREAM,  /**< Its free memory may be reused at once on its stream. */
    LANE_COMMONS, /**< Its free memory is idle, as were its live blocks when they were cut. */
    LANE_LIMBO,   /**< Its free memory may be busy on a stream that nobody can name. */
    LANE_CAPTURE  /**< Its memory belongs to one stream of one captured graph. */
} lane_kind;

/** Lanes are recycled but not freed while the pool lives, so a stale pointer to one is safe. */
typedef struct lane {
    /* Other threads read these without the lock, so they stand apart from what changes. */
    _Alignas(CACHE_LINES_APART) _Atomic uint64_t id; /**< From lane_id(). */
    struct lane *_Atomic chain;                      /**< In a bucket of `pool.by_id`. */
    struct lane *next;                               /**< In `pool.lanes`. Never changes. */

    _Alignas(CACHE_LINES_APART) spin_lock lock;
    bool fast; /**< The fast path may use it. */
    lane_kind kind;
    uint64_t share;    /**< Unfenced granules above which a free considers a fence. */
    size_t rest_bytes; /**< So does a free that leaves less than this live. */
    size_t live_bytes;
    size_t high_bytes; /**< The most that was live since the last count. */
    uint64_t allocations, frees;
    uint8_t library; /**< Whose blocks it serves, or 0. A library's lane records no fence. */
    bool paused;     /**< It would be fast, but the pool is over its limit or a fence is wanted. */
    heap heap;

    uint64_t passed; /**< Frees of this epoch and before are idle. */
    fence older, newer;
    uint64_t patience;   /**< It fences each of this many first frees. */
    uint64_t due;        /**< The count of frees by which its recent fences are paid for. */
    uint64_t wary_until; /**< The count of frees up to which its share stays small. */
    uint64_t abandoned;  /**< Unfenced granules that came from frees without a stream handle. */
    struct lane *donor;  /**< Where the last block of another lane came from. */

    heap_block *resting, *last_resting; /**< Oldest first. See resting.c. */
    uint64_t look_at;                   /**< The count of frees at which to see what is idle. */

    /* Under the pool's mutex. */
    uint64_t serial;   /**< Tells it from an earlier lane of the same stream. */
    unsigned visitors; /**< Slow calls that will come back to it. */
    uint64_t calls_at_sweep, calls_at_count;
    uint64_t awaited; /**< The epoch that the device wait under way covers. */
    uint64_t marked;  /**< The epoch that the device marks under way cover. */
    capture *capture;
    weir_stream capture_stream; /**< NULL once the handle has passed to another branch. */
    capture_point last_call;    /**< Where its stream stood in the capture. */
    pthread_t thread;           /**< The last that came to it by the slow path. */
} lane;

/** A request for a free range, in granules. Size 0 stands for one too large to serve. */
typedef struct want {
    uint32_t size, alignment;
} want;

static inline want want_of(uint64_t size, size_t alignment_bytes) {
    return (want){size < POOL_MAX_GRANULES ? (uint32_t)size : 0,
                  (uint32_t)(alignment_bytes / GRANULE)};
}

/** Where memory comes from: pages.c or chunks.c. A unit is a physical handle or a chunk. */
typedef struct supply_ops {
    /** How many more bytes there may be room for. */
    weir_status (*room)(pool *p, size_t *bytes);
    /** The bytes that `grow` would add, and the free ranges that it would build on. */
    size_t (*need)(pool *p, want w, const heap_block *anchors[2]);
    /** Adds memory to the entered lane, and gives the range that now fits. */
    weir_status (*grow)(pool *p, want w, size_t room, heap_block **range);
    /** Adjacent whole units in a part of a free range, up to the first that reaches `bytes`. */
    heap_range (*units)(pool *p, heap_range part, size_t bytes);
    /** Gives back units that are in no heap. After a failure `units` is what remains. */
    weir_status (*give_back)(pool *p, heap_range *units, bool about_to_grow);
    /** Gives back everything, which must be idle, and frees the supply. Can be tried again. */
    weir_status (*destroy)(pool *p);
} supply_ops;

struct pool {
    weir_resource base;
    /* What the fast path reads. It changes rarely. */
    _Atomic size_t held_bytes;
    _Atomic size_t room_bytes; /**< The most that it could hold, when it last asked. */
    _Atomic size_t stream_lanes;
    lane *_Atomic lanes;
    lane *_Atomic by_id[LANE_BUCKETS];
    /** Guesses, by handle, at lanes with more records than the CPU's cache holds. */
    struct crowded {
        _Atomic weir_stream stream;
        lane *_Atomic lane;
    } crowded[CROWDED_SLOTS];

    char apart[CACHE_LINES_APART];
    pthread_mutex_t mutex;
    lane *entered; /**< The lane that the mutex's holder has locked. */
    lane *commons, *limbo;
    const supply_ops *supply;
    void *supply_state;
    uint32_t smallest_unit;
    size_t max_bytes, first_max_bytes;
    size_t peak_held_bytes, peak_live_bytes;
    uint32_t red_zone; /**< Granules behind each block. Nonzero under compute-sanitizer only. */
    bool streams_lag;  /**< A miss has found a stream behind its fence. */
    bool over_limit;   /**< Its limit was lowered below what it holds. */
    bool lost;         /**< A reset took its upstream's memory. */

    uint64_t devices; /**< A bit for each device whose streams it has met. */
    uint64_t contexts[DRIVER_MAX_DEVICES];
    pool_event *spare_events;
    pthread_mutex_t device_wait_mutex; /**< Taken before `mutex`. */

    atomic_bool has_libraries;
    uint64_t marked_devices; /**< A bit for each device whose mark is under way. */
    uint64_t marks[DRIVER_MAX_DEVICES];
    size_t held_at_overlap; /**< When a brief wait for the device last ran out. */
    bool libraries_share;   /**< One has waited for the memory of another. */
    uint64_t moves_paid_at; /**< As the next, for the pages that it chose to move. */
    uint64_t waits_paid_at; /**< The time at which the waits that it chose to make are paid for. */

    uint64_t lanes_made;
    size_t lane_budget, sweep_at;
    uint64_t newest_retired_id;
    uint64_t patience;

    deferred *deferred;
    size_t deferred_count, deferred_total, reap_at;
    capture *captures;
    pool *next_lingering;
};

static inline void *pointer_to(uint64_t offset) {
    return (void *)(offset * GRANULE);
}

static inline weir_status lane_reserve(lane *l) {
    return heap_reserve(&l->heap) ? WEIR_OK : FAIL_HOST_MEMORY();
}

static inline bool pool_is_host_visible(const pool *p) {
    return p->base.flags & WEIR_HOST_VISIBLE;
}

static inline bool lane_has_freed(const lane *l) {
    return heap_has_free(&l->heap) || l->resting;
}

/**
 * Whether a live block is free of work from before its allocation. Its own stream is behind that
 * work in any case, but whoever frees it elsewhere need never have waited for that stream.
 */
static inline bool block_came_idle(const lane *l, const heap_block *block) {
    return l->kind == LANE_COMMONS || heap_epoch_before(&l->heap, block) <= l->passed;
}

static inline void lane_count_bytes(lane *l, size_t added, size_t removed) {
    l->live_bytes += added - removed;
    l->high_bytes = max_of(l->high_bytes, l->live_bytes);
}

/* enter.c: the mutex, events, and device resets. */

/** Takes the mutex, and first forgets what a device reset has destroyed. */
void weir_pool_enter(pool *p);
/** Locks a lane as `p->entered`, until the pool is left or another lane is entered. */
void weir_pool_enter_lane(pool *p, lane *l);
void weir_pool_leave(pool *p);
/** Lets go of both locks around a call that may block. */
lane *weir_pool_step_out(pool *p);
void weir_pool_step_in(pool *p, lane *l);
/** Starts a device if need be, and notes that the pool has to do with it. */
weir_status weir_pool_meet_device(pool *p, int device);
weir_status weir_pool_take_event(pool *p, int device, pool_event **event);
void weir_pool_return_event(pool *p, pool_event *event);

/** Locks any lane from inside the pool. */
static inline void lane_visit(pool *p, lane *l) {
    if (l != p->entered) {
        spin_acquire(&l->lock);
    }
}

static inline void lane_unvisit(pool *p, lane *l) {
    if (l != p->entered) {
        spin_release(&l->lock);
    }
}

/* lanes.c: making, finding and retiring lanes. */

enum { STREAM_ID_BITS = 56 };

/** Each library has a lane of its own on a stream. */
static inline uint64_t lane_id(uint64_t stream_id, uint8_t library) {
    return stream_id | (uint64_t)library << STREAM_ID_BITS;
}

static inline uint64_t stream_id_of(uint64_t id) {
    return id & ((UINT64_C(1) << STREAM_ID_BITS) - 1);
}

/** The lane that has this id now, or a stale one: check again under its lock. */
static inline lane *pool_lane_by_id(pool *p, uint64_t id) {
    lane *l = atomic_load_explicit(&p->by_id[id % LANE_BUCKETS], memory_order_acquire);
    while (l && atomic_load_explicit(&l->id, memory_order_relaxed) != id) {
        l = atomic_load_explicit(&l->chain, memory_order_acquire);
    }
    return l;
}

/** The CPU may write a block as soon as it has it. It does not write a library's. */
static inline bool lane_rests_blocks(const pool *p, const lane *l) {
    return pool_is_host_visible(p) && !l->library;
}

/** Where memory goes that may be busy in the lane with this id, or in any if that is 0. */
static inline lane *pool_home(pool *p, uint64_t id) {
    lane *l = id ? pool_lane_by_id(p, id) : NULL;
    return l && !lane_rests_blocks(p, l) ? l : p->limbo;
}

/** The id under which pool_home() finds this lane again. */
static inline uint64_t home_id_of(const lane *l) {
    return l->kind == LANE_STREAM ? l->id : 0;
}

weir_status weir_lane_create(pool *p, lane_kind kind, lane **created);
/** Finds or makes the lane of a request on a plain stream, and enters it. */
weir_status weir_lane_enter_stream(pool *p, const request *r, uint64_t stream_id);
/** Makes the lane's next call record a fence, which only a call on its stream can do. */
void weir_lane_ask_for_fence(lane *l);
/** Moves all that a lane has to the commons, or to limbo. False if host memory is short. */
bool weir_lane_retire(pool *p, lane *l);
/** Moves a live block between two locked lanes that have records in reserve. */
heap_block *weir_lane_adopt(lane *to, lane *from, heap_block *block);
/** While the pool holds more than its limit, keeps all calls on the slow path, which checks it. */
void weir_pool_note_excess(pool *p);
void weir_lanes_destroy(pool *p);

/* fences.c: when freed memory becomes idle. */

/** Decides, after a free that passed the lane's share, whether to record a fence. */
void weir_lane_ration(pool *p, lane *l, weir_stream stream);
/** Fences all that the lane has freed. If the driver refuses, it just stays unfenced. */
void weir_lane_fence(lane *l, weir_stream stream);
/** Notes that another lane has come for its memory. */
void weir_lane_make_wary(lane *l);
/** Brings `passed` up to date. */
void weir_lane_poll(lane *l);
/** Waits for all recorded fences, and for deferred blocks' events. */
weir_status weir_pool_wait_for_fences(pool *p);
/** Waits for whole devices, if any freed memory is still not known to be idle. */
weir_status weir_pool_wait_for_devices(pool *p);

/* libraries.c: when the memory that libraries have freed becomes idle. */

/** Notes the end of a wait that an earlier miss started and gave up on. */
void weir_libraries_poll(pool *p);
/** Comes before a growth by `need` bytes, and may give as many idle ones back. */
weir_status weir_libraries_give_back(pool *p, size_t need, const heap_block *anchors[2]);
/** Waits for the device, for a while, if that would spare much growth. Says whether it did. */
weir_status weir_libraries_reclaim(pool *p, bool *reclaimed);

/* resting.c: freed blocks that the CPU must not get yet. */

static inline bool block_rests(const heap_block *block) {
    return !block->tenant.owner;
}

/** Rests a block of the lane that was just freed on its stream, and counts the free. */
void weir_lane_rest(pool *p, lane *l, heap_block *block, weir_stream stream);
/** Asks the lane's own stream how far it is, and frees the blocks that are idle. */
void weir_lane_look(lane *l, weir_stream stream);
/** The same from recorded fences alone, for every lane. */
void weir_pool_wake(pool *p);
/** Moves the blocks of a retiring lane that still rest to limbo. False if host memory is short. */
bool weir_lane_strand_resting(pool *p, lane *l);
/** The fast path of a host-visible pool. */
weir_status weir_pool_allocate_idle(weir_resource *self, request *r);
weir_status weir_pool_free_to_rest(weir_resource *self, request *r);

/* gather.c: other lanes' memory. Each gives a free range of the entered lane that fits, or NULL. */

/** For when there is room: takes only idle memory, and none from a lane that is at work. */
heap_block *weir_pool_gather_gently(pool *p, want w);
/** Takes from any lane. With a stream it takes fenced memory too, and makes that stream wait. */
heap_block *weir_pool_gather(pool *p, want w, const weir_stream *waiter);
/** Moves all idle memory to the entered lane. */
void weir_pool_gather_idle(pool *p);

/* miss.c and shrink.c: finding memory that the lane lacks, and giving memory back. */

/** Gives a free range of the entered lane that fits. Without a stream, the range is idle. */
weir_status weir_pool_provide(pool *p, want w, size_t bytes, const weir_stream *stream,
                              heap_block **range);

/** How far the pool has gone to make memory idle. */
typedef enum effort { EFFORT_POLL, EFFORT_FENCES, EFFORT_DEVICES, EFFORT_SPENT } effort;

/** Makes that effort, and gathers what is then idle. */
weir_status weir_pool_settle(pool *p, effort level);
/** The entered lane's whole units from `epoch` or before, outside `anchors`, counted up to
 * `enough`. */
size_t weir_pool_returnable(pool *p, uint64_t epoch, const heap_block *anchors[2], size_t enough);
/** Gives back idle units of the entered lane until `bytes` are gone, or none is left. */
weir_status weir_pool_evict(pool *p, size_t bytes, const heap_block *anchors[2]);
/** Gives memory back, waiting if need be, until at most `keep_bytes` are held. */
weir_status weir_pool_shrink(pool *p, size_t keep_bytes);

/* deferred.c: freed blocks that wait for other streams, for graphs or for importers. */

/** Prepares to defer a block that is about to be freed from `from`. Changes no heap. */
weir_status weir_deferred_create(pool *p, const request *r, stream_identity who, const lane *from,
                                 const stream_use *uses, deferred **d);
/** Adds that the block may be busy in its lane, with work up to the end of this epoch. */
void weir_deferred_send_home(deferred *d, const lane *home, uint64_t epoch);
/** Defers a range that is in no heap. An alias is a second mapping, to be unmapped when idle. */
void weir_deferred_add(pool *p, deferred *d, heap_range range, bool alias);
void weir_deferred_cancel(pool *p, deferred *d);
/** Releases deferred blocks whose wait is over, and the memory of graphs that are gone. */
void weir_pool_reap(pool *p);
weir_status weir_deferred_wait(pool *p);
/** Whether another process still uses a deferred block. */
bool weir_deferred_is_imported(const pool *p);
void weir_deferred_forget_device(pool *p, int device);

/* capture.c: graphs. */

struct capture {
    capture *next;
    uint64_t id;
    int device;
    size_t waiting; /**< Lanes and deferred blocks that point to it. */
    atomic_bool gone;
    atomic_int references; /**< The pool's and the driver's. */
};

capture *weir_capture_find(const pool *p, uint64_t id);
/** Finds the record of a stream's capture, or starts to watch its graph. */
weir_status weir_capture_get(pool *p, weir_stream stream, uint64_t id, capture **found);
/** Finds or makes the lane of a request on a capturing stream. */
weir_status weir_capture_lane(pool *p, const request *r, uint64_t id, lane **found);
/** Whether the request comes after this lane's last call, on the same branch of that capture. */
weir_status weir_capture_owns(lane *l, const request *r, uint64_t id, bool *owns);
/** Retires the lanes of graphs that are gone, and drops the records that nothing points to. */
void weir_captures_reap(pool *p);
void weir_captures_destroy_all(pool *p);

/* stats.c */

typedef struct pool_census {
    weir_stats stats;
    size_t stranded_bytes; /**< Free, but only a device wait would prove it idle. */
} pool_census;

pool_census weir_pool_count(pool *p);
size_t weir_pool_largest_free(pool *p);
void weir_pool_add_held(pool *p, size_t bytes);

/* find.c. Each leaves the lane of the block that it finds visited. */

/** Finds and checks the live block of a request. */
weir_status weir_pool_find_block(pool *p, const request *r, lane **l, heap_block **block);
/** The live block that holds this byte, or NULL. For any but its first byte, that takes a walk. */
heap_block *weir_pool_block_around(pool *p, const void *ptr, lane **found);

/* fast.c, slow.c and resize.c: the calls on blocks. */

weir_status weir_pool_allocate(weir_resource *self, request *r);
weir_status weir_pool_free(weir_resource *self, request *r);
weir_status weir_pool_allocate_slowly(pool *p, request *r);
weir_status weir_pool_free_slowly(pool *p, request *r);
weir_status weir_pool_resize(weir_resource *self, request *r, size_t new_bytes, bool *done);
weir_status weir_pool_size(weir_resource *self, request *r);
weir_status weir_pool_record_stream(weir_resource *self, request *r);

static inline void lane_hand_out(lane *l, heap_block *block, request *r) {
    block->tenant = (struct heap_tenant){resource_mark(r->owner), r->bytes, NULL};
    lane_count_bytes(l, r->bytes, 0);
    l->allocations++;
    r->ptr = pointer_to(block->start);
}

static inline void lane_take_back(lane *l, const heap_block *block, request *r) {
    r->bytes = block->tenant.bytes;
    r->unpins = mark_pins(block->tenant.owner);
    l->live_bytes -= r->bytes;
}

/** For memory that came without a stream handle to fence it with. A library's is never fenced. */
static inline void lane_note_abandoned(lane *l, uint32_t size) {
    l->abandoned += l->kind == LANE_STREAM && !l->library ? size : 0;
}

/** Counts a free on the lane's own stream, once the block is in its heap. */
static inline void lane_end_free(pool *p, lane *l, weir_stream stream) {
    l->frees++;
    if (unlikely(l->heap.fresh_size > l->share || l->live_bytes < l->rest_bytes)) {
        weir_lane_ration(p, l, stream);
    }
}

/* create.c */

/** Resolves a NULL resource, and finds the pool that keeps its blocks. `to` ends the refusal. */
weir_status weir_pool_under(weir_resource **resource, const char *to, pool **found);

/* destroy.c */

weir_status weir_pool_destroy(weir_resource *self);
/** Destroys released pools whose graphs and importers have gone since. Returns whether there was
 * one. */
bool weir_pools_finish_lingering(void);

#endif
