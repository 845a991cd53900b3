/**
 * What every memory resource does.
 *
 * Stream order: a block may be used on the stream that allocated it at once, and on another stream
 * once that one has waited for the first. A free may come while work on its stream still uses the
 * block. Work on other streams must come before the free, or be named with weir_record_stream().
 *
 * Threads: any thread may make any call. A NULL resource stands for the current device's default.
 */
#ifndef WEIR_RESOURCE_H
#define WEIR_RESOURCE_H

#include <weir/device.h>
#include <weir/stream.h>

typedef struct weir_resource weir_resource;

#define WEIR_DEFAULT_ALIGNMENT ((size_t)256)
#define WEIR_MAX_ALIGNMENT ((size_t)1 << 30)

/** As the size in a free: the resource looks the size up, and so cannot check it. */
#define WEIR_SIZE_UNKNOWN SIZE_MAX

/** Allocates in stream order. `*ptr` is NULL for zero bytes, and after a failure. */
WEIR_API weir_status weir_alloc(weir_resource *resource, size_t bytes, weir_stream stream,
                                void **ptr);
WEIR_API weir_status weir_alloc_aligned(weir_resource *resource, size_t bytes, size_t alignment,
                                        weir_stream stream, void **ptr);

/**
 * Frees in stream order, through the resource that made the block. Freeing NULL does nothing.
 * After a failure the block is still live.
 *
 * Any free, and weir_release(), may come from a stream callback. CUDA allows no call there, so a
 * thread of weir's may have to finish it. A mistake then shows on standard error.
 */
WEIR_API weir_status weir_free(weir_resource *resource, void *ptr, size_t bytes,
                               weir_stream stream);
WEIR_API weir_status weir_free_aligned(weir_resource *resource, void *ptr, size_t bytes,
                                       size_t alignment, weir_stream stream);

/**
 * Frees behind the stream that allocated the block, whatever has become of that stream's handle:
 * for destructors and garbage collectors. `current` is any live stream. If it is that same one, the
 * call is as quick as weir_free(). A block from weir_alloc_sync() is freed behind all streams.
 */
WEIR_API weir_status weir_free_on_origin(weir_resource *resource, void *ptr, size_t bytes,
                                         weir_stream current);

/** Allocates a block that every stream may use at once. */
WEIR_API weir_status weir_alloc_sync(weir_resource *resource, size_t bytes, void **ptr);
WEIR_API weir_status weir_alloc_aligned_sync(weir_resource *resource, size_t bytes,
                                             size_t alignment, void **ptr);

/** Frees a block whose work has all finished. It does not wait for that: the caller has. */
WEIR_API weir_status weir_free_sync(weir_resource *resource, void *ptr, size_t bytes);
WEIR_API weir_status weir_free_aligned_sync(weir_resource *resource, void *ptr, size_t bytes,
                                            size_t alignment);

/**
 * Resizes `*ptr` in stream order and keeps its contents. A pool does so in place, or by moving
 * pages, where it can; otherwise the block is copied. A moved block has the default alignment.
 * A NULL `*ptr` allocates, and zero `new_bytes` frees. After a failure `*ptr` is unchanged.
 */
WEIR_API weir_status weir_realloc(weir_resource *resource, void **ptr, size_t old_bytes,
                                  size_t new_bytes, weir_stream stream);

/**
 * Keeps the block from reuse, after its free, until `stream` has finished all that was queued on
 * it at the time of the free. The stream must live until the free.
 */
WEIR_API weir_status weir_record_stream(weir_resource *resource, void *ptr, weir_stream stream);

/** Takes one more reference, and returns `resource`. */
WEIR_API weir_resource *weir_retain(weir_resource *resource);

/**
 * Drops one reference; NULL does nothing. Layers, live blocks and graphs keep a resource alive, so
 * handles can go in any order. Destroying a pool waits for work on its freed blocks.
 * The reference is gone whatever the status: WEIR_IO_ERROR says that a log has lost lines.
 */
WEIR_API weir_status weir_release(weir_resource *resource);

typedef struct weir_stats {
    size_t live_bytes;         /**< Allocated and not freed, as asked for. */
    size_t peak_live_bytes;    /**< An upper bound where a pool serves several streams. */
    size_t held_bytes;         /**< Taken from the driver or the upstream. */
    size_t peak_held_bytes;    /**< The most that `held_bytes` has been. */
    size_t largest_free_bytes; /**< A pool's largest free block. */
    size_t live_blocks;        /**< Blocks allocated and not freed. */
    uint64_t allocations;      /**< Successful allocations since the resource was made. */
} weir_stats;

/** `weir_get_stats(resource, &stats)`. An adaptor reports the resource under it. */
#define weir_get_stats(...) weir_get_stats_sized(sizeof(weir_stats), __VA_ARGS__)
WEIR_API weir_status weir_get_stats_sized(size_t stats_size, weir_resource *resource,
                                          weir_stats *stats);

/** Starts both peaks again from the present figures. */
WEIR_API weir_status weir_reset_peaks(weir_resource *resource);

/**
 * Gives unused memory back until at most `keep_bytes` are held, or none is left to give.
 * It passes through layers, and waits for work on freed blocks if that is the only way.
 */
WEIR_API weir_status weir_trim(weir_resource *resource, size_t keep_bytes);

/**
 * A device's default resource: at first a shutdown-tolerant pool that starts empty, or the stack
 * in `WEIR_RESOURCE`, logged to `WEIR_LOG_FILE` if that is set. The result is borrowed and lives
 * until exit. It is NULL, with weir_last_error() set, if it cannot be made; the second form says
 * why.
 */
WEIR_API weir_resource *weir_default_resource(void);
WEIR_API weir_status weir_get_device_default_resource(weir_device device, weir_resource **resource);

/**
 * Replaces a default, and keeps `resource` alive until exit. NULL brings the first one back.
 * Blocks from an earlier default must still be freed through that one.
 */
WEIR_API weir_status weir_set_default_resource(weir_resource *resource);
WEIR_API weir_status weir_set_device_default_resource(weir_device device, weir_resource *resource);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define weir_alloc(r, bytes, s, ptr) weir_alloc(r, bytes, weir_stream_here(s), ptr)
#define weir_alloc_aligned(r, bytes, a, s, ptr) \
    weir_alloc_aligned(r, bytes, a, weir_stream_here(s), ptr)
#define weir_free(r, ptr, bytes, s) weir_free(r, ptr, bytes, weir_stream_here(s))
#define weir_free_aligned(r, ptr, bytes, a, s) \
    weir_free_aligned(r, ptr, bytes, a, weir_stream_here(s))
#define weir_free_on_origin(r, ptr, bytes, s) \
    weir_free_on_origin(r, ptr, bytes, weir_stream_here(s))
#define weir_realloc(r, ptr, from, to, s) weir_realloc(r, ptr, from, to, weir_stream_here(s))
#define weir_record_stream(r, ptr, s) weir_record_stream(r, ptr, weir_stream_here(s))
#endif

#endif
