/**
 * Regions of a pool, and a walk over all that a pool holds.
 *
 * A region is memory that lives and leaves together, such as a model's weights. It shares no
 * physical page with any other, and has its own statistics and limit.
 */
#ifndef WEIR_REGION_H
#define WEIR_REGION_H

#include <weir/library.h>

enum { WEIR_MAX_REGION_NAME = 255 };

typedef struct weir_region_options {
    const char *name; /**< For errors and walks. It is copied. Default: "". */
    size_t max_bytes; /**< The most it holds, within the pool's own limit. Default: no limit. */
} weir_region_options;

/**
 * `weir_region_create(pool, options, &region)` makes a region in the pool of a stack.
 *
 * Allocate and free through it as through any resource: the calls pass through the whole stack.
 * weir_get_stats(), weir_reset_peaks(), weir_trim() and weir_pool_set_max_bytes() concern the
 * region alone, and on the pool they cover all its regions. Releasing a region gives its memory
 * back.
 */
#define weir_region_create(...) weir_region_create_sized(sizeof(weir_region_options), __VA_ARGS__)
WEIR_API weir_status weir_region_create_sized(size_t options_size, weir_resource *pool,
                                              const weir_region_options *options,
                                              weir_resource **region);

typedef struct weir_region_info {
    const char *name; /**< "" for the pool's main region, which comes first. */
    size_t max_bytes; /**< 0 if it has no limit of its own. */
    const weir_stats *stats;
} weir_region_info;

typedef enum weir_block_state {
    WEIR_BLOCK_LIVE,    /**< Allocated, and not freed. */
    WEIR_BLOCK_PENDING, /**< Freed, and still held for another stream, a graph or a process. */
    WEIR_BLOCK_BUSY,    /**< Free for its own stream or graph, and not known to be for others. */
    WEIR_BLOCK_IDLE     /**< Free for any use. */
} weir_block_state;

typedef struct weir_block_info {
    void *ptr;
    size_t bytes;           /**< That it takes up. */
    size_t requested_bytes; /**< Of a live block. Else 0. */
    uint64_t stream_id;     /**< As from `cudaStreamGetId`, if it belongs to a stream. Else 0. */
    weir_block_state state;
    weir_library library; /**< Or 0. */
} weir_block_info;

/**
 * Calls `on_region` for each region of a stack's pool, and after it `on_block` for each of that
 * region's blocks, by rising address. Given a region, it visits that one alone. Either function may
 * be NULL. They see a copy that was taken at one moment, and may call weir.
 */
WEIR_API weir_status weir_pool_walk(weir_resource *resource,
                                    void (*on_region)(void *state, const weir_region_info *region),
                                    void (*on_block)(void *state, const weir_block_info *block),
                                    void *state);

/**
 * Says whether the block that was freed at `ptr` is still pending, without a walk. Like an event's
 * query, it does not wait.
 */
WEIR_API weir_status weir_pool_is_pending(weir_resource *resource, const void *ptr, bool *pending);

/**
 * Checks all the books of a stack's pool, and returns WEIR_OVERRUN if they are damaged, as by a
 * stray write on the host. It holds up other threads for a time that grows with the blocks.
 */
WEIR_API weir_status weir_pool_check(weir_resource *resource);

#endif
