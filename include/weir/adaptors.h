/**
 * Adaptors add one behaviour to an upstream resource, and stack in any order. Each keeps its
 * upstream alive. A NULL upstream is the current device's default resource.
 * statistics.h and tracking.h have two more.
 */
#ifndef WEIR_ADAPTORS_H
#define WEIR_ADAPTORS_H

#include <weir/resource.h>

/**
 * Creates a resource whose frees succeed once CUDA is gone, for blocks that globals, destructors
 * and `atexit` handlers own. Every other error passes through, and so do failed allocations.
 */
WEIR_API weir_status weir_shutdown_tolerant_create(weir_resource *upstream,
                                                   weir_resource **resource);

typedef struct weir_logging_options {
    /** Required. The file is created or emptied. If another log has it open, or another process
     * of this job has written it, ".pidN" is added. */
    const char *path;
    /** Nonzero makes a system call of each line, for readers that follow the file as it grows. */
    uint64_t flush_each_line;
} weir_logging_options;

/**
 * `weir_logging_create(upstream, options, &resource)` logs every allocation, failed allocation and
 * free in RMM's CSV format.
 *
 * Each line is in the file when its call returns, however the process ends. If the file cannot take
 * one, standard error is told once, and the call goes on. A forked child logs nothing.
 */
#define weir_logging_create(...) \
    weir_logging_create_sized(sizeof(weir_logging_options), __VA_ARGS__)
WEIR_API weir_status weir_logging_create_sized(size_t options_size, weir_resource *upstream,
                                               const weir_logging_options *options,
                                               weir_resource **resource);

/**
 * Cuts off the spaces that follow the last line of a growing log, for every logging adaptor in this
 * stack. WEIR_IO_ERROR says that one has lost lines.
 */
WEIR_API weir_status weir_logging_flush(weir_resource *resource);

typedef struct weir_limiting_options {
    size_t
        max_bytes; /**< Required. The most that may be live through this adaptor, as asked for. */
} weir_limiting_options;

/**
 * `weir_limiting_create(upstream, options, &resource)` gives one part of a program a budget.
 * The limit is exact, whichever threads allocate and free.
 */
#define weir_limiting_create(...) \
    weir_limiting_create_sized(sizeof(weir_limiting_options), __VA_ARGS__)
WEIR_API weir_status weir_limiting_create_sized(size_t options_size, weir_resource *upstream,
                                                const weir_limiting_options *options,
                                                weir_resource **resource);

typedef struct weir_aligned_options {
    size_t alignment; /**< Required. A power of two, up to WEIR_MAX_ALIGNMENT. */
    size_t
        threshold_bytes; /**< Smaller blocks keep the alignment that they ask for. Default: none. */
} weir_aligned_options;

/** `weir_aligned_create(upstream, options, &resource)` aligns blocks for code that does not ask. */
#define weir_aligned_create(...) \
    weir_aligned_create_sized(sizeof(weir_aligned_options), __VA_ARGS__)
WEIR_API weir_status weir_aligned_create_sized(size_t options_size, weir_resource *upstream,
                                               const weir_aligned_options *options,
                                               weir_resource **resource);

typedef struct weir_failure_callback_options {
    /**
     * Required. Returns whether to try again. `failures` counts this request's, from 1, and
     * weir_last_error() says why. It may call weir, also to free into this stack.
     */
    bool (*callback)(void *state, size_t bytes, uint64_t failures);
    void *state;
} weir_failure_callback_options;

/**
 * `weir_failure_callback_create(upstream, options, &resource)` calls back, on the allocating
 * thread, each time that the upstream is out of memory.
 */
#define weir_failure_callback_create(...) \
    weir_failure_callback_create_sized(sizeof(weir_failure_callback_options), __VA_ARGS__)
WEIR_API
weir_status weir_failure_callback_create_sized(size_t options_size, weir_resource *upstream,
                                               const weir_failure_callback_options *options,
                                               weir_resource **resource);

/**
 * Creates a resource that asks `second` when `first` is out of memory. Both must be of one device.
 * Its statistics add the two up, and weir_trim() trims each.
 */
WEIR_API weir_status weir_fallback_create(weir_resource *first, weir_resource *second,
                                          weir_resource **resource);

/** Creates a resource that calls weir_prefetch() on each new block, for its own device. */
WEIR_API weir_status weir_prefetch_create(weir_resource *upstream, weir_resource **resource);

/**
 * Starts to move managed memory to a device, in stream order. It does nothing to other memory, or
 * on a stream that is being captured.
 */
WEIR_API weir_status weir_prefetch(const void *ptr, size_t bytes, weir_device device,
                                   weir_stream stream);

/**
 * Creates a resource that lets one thread at a time into its upstream. Only a resource of your own
 * can need it.
 */
WEIR_API weir_status weir_thread_safe_create(weir_resource *upstream, weir_resource **resource);

/** The bytes that a guard writes. */
enum {
    WEIR_GUARD_CANARY = 0xA5, /**< On both sides of a block. */
    WEIR_GUARD_NEW = 0xFF,    /**< In a new block: NaN, or -1. */
    WEIR_GUARD_FREED = 0xDD   /**< In a freed one. */
};

typedef struct weir_guard_options {
    size_t zone_bytes;       /**< Of canaries on each side, up to 64 KiB. Default: 256. */
    const char *report_path; /**< Each finding is appended to this file too. Default: none. */
} weir_guard_options;

/**
 * `weir_guard_create(upstream, options, &resource)` finds writes just outside a block, and poisons
 * new and freed blocks. A free waits for its stream and checks the canaries. If one has changed, it
 * repairs them and returns WEIR_OVERRUN; the block stays live. It refuses a capturing stream.
 */
#define weir_guard_create(...) weir_guard_create_sized(sizeof(weir_guard_options), __VA_ARGS__)
WEIR_API weir_status weir_guard_create_sized(size_t options_size, weir_resource *upstream,
                                             const weir_guard_options *options,
                                             weir_resource **resource);

/** Creates a resource that puts an NVTX range, with the size, around each allocation and free. */
WEIR_API weir_status weir_nvtx_create(weir_resource *upstream, weir_resource **resource);

/** Opens and closes a range of this thread in NVTX's "weir" domain. Ranges nest. */
WEIR_API weir_status weir_nvtx_push(const char *name);
WEIR_API weir_status weir_nvtx_pop(void);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define weir_prefetch(ptr, bytes, device, s) weir_prefetch(ptr, bytes, device, weir_stream_here(s))
#endif

#endif
