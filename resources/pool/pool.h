/**
 * The pool's top layer: its regions, its mutex, and what a miss tries. docs/architecture.md defines
 * the terms.
 *
 * The fast path takes its own lane's lock, and only ever *tries* a second one. All else holds the
 * pool's mutex, and closes the lanes that it works on. Each declaration says what it needs:
 *  - "Locked": the mutex.
 *  - "Stopped": the mutex, and all lanes closed and counted by weir_pool_stop().
 *  - "Pauses": stopped, and it lets go of the mutex around a wait or a slow call of the driver.
 *    It returns stopped, but anything may have changed, and only a pinned lane is sure to exist.
 */
#ifndef WEIR_POOL_POOL_H
#define WEIR_POOL_POOL_H

#include "resources/order/uses.h"
#include "resources/pool/region/region.h"
#include "src/reclaim.h"

/** The state of waits that the pool makes by choice. It is libraries.c's own. */
typedef struct chosen_waits {
    uint64_t marked_devices; /**< A bit for each device whose mark is under way. */
    uint64_t marks[DRIVER_MAX_DEVICES];
    size_t held_at_overlap; /**< When a brief wait for the device last ran out. */
    uint64_t paid_at;       /**< The time at which the waits so far are paid for. */
} chosen_waits;

typedef struct pool {
    weir_resource base;
    /* What other threads read without the mutex. It changes rarely. */
    region *main_region;
    lane_index index;
    own_ranges ranges;
    atomic_bool has_libraries;
    uint32_t red_zone; /**< Granules behind each block. Nonzero under compute-sanitizer only. */

    char apart[CACHE_LINES_APART];
    pthread_mutex_t mutex;
    pthread_mutex_t device_wait_mutex; /**< Taken before `mutex`. */
    pthread_cond_t exchange_ended;
    event_cache events;
    list regions;
    list touched; /**< Lanes that are open, or have changed since the last census. */
    list aliases; /**< Loose ranges to unmap, once their last use is over. */
    budget budget;
    size_t first_max_bytes;
    size_t room_bytes;         /**< The most that it could hold, when it last asked. */
    uint64_t past_allocations; /**< Of regions that are gone. */
    unsigned exchanges;        /**< Under way. */
    bool lost;                 /**< A reset took its upstream's memory. */
    chosen_waits chosen;
    uint64_t moves_paid_at; /**< The time at which the pages that it chose to move are paid for. */
    reclaimer reclaimer;
    struct pool *next_lingering;
} pool;

static inline region *region_of(const pool *p, const request *r) {
    return r->region ? r->region : p->main_region;
}

static inline size_t budget_left(const budget *b) {
    return excess(b->max_bytes, b->held_bytes + b->promised_bytes);
}

/** Locked. How many more bytes the pool's limit and the device had room for, when it last asked. */
static inline size_t pool_room_left(const pool *p) {
    return min_of(budget_left(&p->budget),
                  excess(p->room_bytes, p->budget.held_bytes + p->budget.promised_bytes));
}

/** Locked. The room that it would have with the device to itself. */
static inline size_t pool_most_room(const pool *p) {
    bool is_on_host = p->base.flags & WEIR_HOST_VISIBLE;
    return min_of(p->budget.max_bytes,
                  is_on_host ? PTRDIFF_MAX : weir_driver_facts[p->base.device].total_bytes);
}

static inline size_t region_room_left(const pool *p, const region *g) {
    return min_of(pool_room_left(p), budget_left(&g->budget));
}

/* lock.c */

/** Takes the mutex, and first forgets what a device reset has destroyed. */
void weir_pool_lock(pool *p);
void weir_pool_unlock(pool *p);
/** Locked. The census: closes and counts the lanes that have been used since the last one. */
void weir_pool_stop(pool *p);
/** Both of those. */
void weir_pool_lock_and_stop(pool *p);
/** Locked. Gives the caller a lane to itself, and has the next census count it. */
void weir_pool_close_lane(pool *p, lane *l);
/** Locked. Lets the fast path use a lane again, if it may. */
void weir_pool_open_lane(pool *p, lane *l);
/** Locked. Finds or makes the lane of a call on its own plain stream, and closes it. */
weir_status weir_pool_enter_lane(pool *p, region *g, const request *r, uint64_t stream_id,
                                 lane **l);
/** Locked. Retires silent lanes if it is time to. The caller has no lane yet. */
void weir_pool_sweep(pool *p, region *g);

/* waits.c. A NULL region stands for all. */

/** How far the pool has gone to make memory idle. */
typedef enum effort { EFFORT_POLL, EFFORT_FENCES, EFFORT_DEVICES, EFFORT_SPENT } effort;

/** Pauses. Waits for all recorded fences, or for whole devices, if any memory is busy. */
weir_status weir_pool_wait(pool *p, const region *only, effort level);

/* libraries.c: bounded waits for the device. */

/** Less memory than this is never worth one. */
#define LEAST_STAKE_BYTES (64 * MIB)

/** Stopped. Notes the end of a wait that an earlier miss started and gave up on. */
void weir_libraries_poll(pool *p);
/** Pauses. Waits for a while, if that would spare the lane much growth. Says whether it did. */
weir_status weir_libraries_wait(pool *p, lane *l, bool *passed);
/** Pauses. Waits very briefly, for the sake of the lane's own memory. */
void weir_libraries_try_wait(pool *p);

/* exchange.c: memory to and from the backing. */

/** What an exchange is to acquire. Afterwards `loose->range` is what it got, which may be less. */
typedef struct acquisition {
    loose_range *loose;    /**< Claimed addresses, or just a chunk's size and zone. */
    uint32_t handle_size;  /**< The largest to make. */
    uint32_t alignment;    /**< Of a chunk. */
    size_t released_bytes; /**< Afterwards: what the victims gave back. */
} acquisition;

/** NULL if host memory is short. */
loose_range *weir_loose_range(region *g, heap_range range);
/** Pauses, where it asks the device. Updates `room_bytes`. */
weir_status weir_pool_measure_room(pool *p);
/** Stopped. Moves idle units to `victims` until they have `bytes`. Returns how many they have. */
size_t weir_pool_pick_victims(region *g, size_t bytes, list *victims);
size_t weir_pool_pick_from_tier(region *g, size_tier tier, size_t bytes, list *victims);
/** Stopped. Undoes that. */
void weir_pool_spare_victims(list *victims);
/**
 * Pauses. Gives back the victims and the aliases that are done with, and then acquires, as one step
 * in which no other thread can take the room. `gain` may be NULL.
 */
weir_status weir_pool_exchange(pool *p, list *victims, acquisition *gain);

/* shrink.c. A NULL region stands for all. Each pauses. */

/** Gives idle memory back until at most `keep_bytes` are held, with up to that effort. */
weir_status weir_pool_shrink(pool *p, region *only, size_t keep_bytes, effort most);
/** Notes whether the pool, and a region, hold more than their limits. It does not pause. */
void weir_pool_note_excess(pool *p, region *g);
/** Deletes released regions that hold nothing. It does not pause. */
void weir_pool_delete_regions(pool *p);

/* growth.c */

typedef struct growth {
    lane *lane;
    block_shape shape;
    size_tier tier;
    size_t allowance; /**< By how much more the pool may grow for this request. */
    bool may_evict;   /**< It may give idle units back to make room. */
    bool was_refused; /**< By the driver or the upstream, so there is less room than it seems. */
    bool lacks_addresses;
} growth;

static inline size_t growth_room_left(const pool *p, const growth *plan) {
    return min_of(region_room_left(p, plan->lane->region), plan->allowance);
}

/** The largest handle that a tier is to get, in a growth by `bytes` with that much room left. */
uint32_t weir_pool_handle_size(size_t room_bytes, size_tier tier, size_t bytes);
/** Pauses. Acquires memory and cuts the block. WEIR_OUT_OF_MEMORY may come without a sentence. */
weir_status weir_pool_grow(pool *p, growth *plan, heap_block **block);

/* huge.c */

/** Stopped. The tier that is to grow for a block. */
size_tier weir_huge_choose_tier(const pool *p, const growth *plan);
/** Pauses. Before the large tier grows, turns free memory of the huge one to its use. */
weir_status weir_huge_convert(pool *p, growth *plan, const weir_stream *stream, heap_block **block);

/* miss.c */

/**
 * Pauses, but needs only the mutex and the lane closed and pinned. Cuts a block in that lane.
 * Without a stream, the block's memory is idle unless the lane itself has freed it.
 */
weir_status weir_pool_provide(pool *p, lane *l, block_shape shape, const request *r,
                              const weir_stream *stream, heap_block **block);

/* find.c. Locked. Each closes the lane of the block that it finds. */

/** Finds and checks the live block of a request. */
weir_status weir_pool_find_block(pool *p, const request *r, block_place *at);
/** The live block that holds this byte, or one with a NULL `block`. */
block_place weir_pool_find_around(pool *p, const void *ptr);

/* allocate.c, free.c, resize.c and fast.c: the calls on blocks. They take the locks themselves. */

weir_status weir_pool_allocate_slowly(pool *p, request *r);
weir_status weir_pool_free_slowly(pool *p, request *r);
weir_status weir_pool_allocate(weir_resource *self, request *r);
weir_status weir_pool_free(weir_resource *self, request *r);
weir_status weir_pool_resize(weir_resource *self, request *r, size_t new_bytes, bool *done);
weir_status weir_pool_size(weir_resource *self, request *r);
weir_status weir_pool_record_stream(weir_resource *self, request *r);

/** A request without a stream handle counts as one on a stream that cannot be used. */
static inline weir_status identify_request(const request *r, stream_identity *who) {
    *who = (stream_identity){.mode = STREAM_UNUSABLE};
    return r->order == ORDER_STREAM ? weir_driver.identify(r->stream, who) : WEIR_OK;
}

/* manage.c: the calls on a whole pool, or on one region. They take the locks themselves. */

/** Resolves a NULL resource, and finds the pool that keeps its blocks. `to` ends the refusal. */
weir_status weir_pool_under(weir_resource **resource, const char *to, pool **found);
void weir_pool_pin(weir_resource *self, weir_resource *owner);
/** Stopped. */
weir_stats weir_pool_read_stats(pool *p, region *only);
weir_status weir_pool_stats(pool *p, region *only, bool reset_peaks, weir_stats *stats);
weir_status weir_pool_trim(pool *p, region *only, size_t keep_bytes);
weir_status weir_pool_set_limit(pool *p, region *only, size_t max_bytes);

/** A limit as the pool keeps it: in whole pages if it has its own, and never 0 for "none". */
static inline size_t pool_limit_from(const pool *p, size_t max_bytes) {
    size_t unit = p->base.upstream ? 1 : DRIVER_PAGE;
    return (max_bytes ? min_of(max_bytes, PTRDIFF_MAX) : PTRDIFF_MAX) / unit * unit;
}

/** Up to this limit, tiers would waste more than they save. */
#define MOST_UNTIERED_BYTES (64 * MIB)

/* regions.c */

/** The region that a stack allocates from, or NULL if it names none. */
region *weir_region_under(weir_resource *resource);

/* destroy.c. They take the locks themselves. */

weir_status weir_pool_destroy(weir_resource *self);
/** Destroys released pools whose graphs and importers have gone since. Says whether there was one.
 */
bool weir_pools_finish_lingering(void);

#endif
