/** The pool: the resource to use unless there is a reason not to. */
#ifndef WEIR_POOL_H
#define WEIR_POOL_H

#include <weir/resource.h>

/** Zero in a field, or NULL for the whole, gives the default. */
typedef struct weir_pool_options {
    size_t initial_bytes;    /**< Taken at creation. Default: none. */
    size_t max_bytes;        /**< The most it holds. Its own pages come in whole 2 MiB. */
    weir_device device;      /**< Default: the upstream's device, or else the current one. */
    uint64_t no_peer_access; /**< Nonzero keeps other GPUs from reaching its own pages. */
} weir_pool_options;

/**
 * `weir_pool_create(upstream, options, &pool)` creates a pool.
 *
 * With a NULL upstream it maps its own pages, so it grows in place and can move or return idle
 * ones. With an upstream it takes and returns whole chunks.
 *
 * Cost: reuse takes constant time, and threads on different streams do not meet. Growth calls the
 * driver. Only when it cannot grow does an allocation wait for other streams.
 * Capture: safe. Blocks that a capture allocates or frees stay with the graph until it is gone.
 */
#define weir_pool_create(...) weir_pool_create_sized(sizeof(weir_pool_options), __VA_ARGS__)
WEIR_API weir_status weir_pool_create_sized(size_t options_size, weir_resource *upstream,
                                            const weir_pool_options *options, weir_resource **pool);

/**
 * Changes the limit of the pool in a stack, to at most the one that it was made with; 0 brings that
 * back. The pool trims down to the new limit. Live blocks stay, even above it.
 */
WEIR_API weir_status weir_pool_set_max_bytes(weir_resource *resource, size_t max_bytes);

#endif
