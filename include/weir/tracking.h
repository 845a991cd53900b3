/**
 * The tracking adaptor knows each live block, and where it came from.
 * The calls below take any stack, and use its first such adaptor.
 */
#ifndef WEIR_TRACKING_H
#define WEIR_TRACKING_H

#include <stdio.h>

#include <weir/resource.h>

typedef struct weir_tracking_options {
    uint64_t call_stacks; /**< Nonzero keeps up to 32 frames, which takes microseconds a block. */
    /** The report is appended to this file on release, or else at exit. Default: none. */
    const char *report_path;
} weir_tracking_options;

/** `weir_tracking_create(upstream, options, &resource)` */
#define weir_tracking_create(...) \
    weir_tracking_create_sized(sizeof(weir_tracking_options), __VA_ARGS__)
WEIR_API weir_status weir_tracking_create_sized(size_t options_size, weir_resource *upstream,
                                                const weir_tracking_options *options,
                                                weir_resource **resource);

/**
 * Tags the blocks that this thread allocates from now on. NULL or "" ends that.
 * weir keeps one copy of each distinct tag until exit.
 */
WEIR_API weir_status weir_tracking_set_tag(const char *tag);

/** This thread's tag, or "". */
WEIR_API const char *weir_tracking_tag(void);

/** The tag and the frames stay valid until exit. */
typedef struct weir_tracked_block {
    void *ptr;
    size_t bytes;
    weir_stream stream;
    const char *tag;
    void *const *frames; /**< Return addresses, innermost first. */
    size_t frame_count;
} weir_tracked_block;

/** Calls `visit` for each block that is live now, in no order. `visit` may call weir. */
WEIR_API weir_status weir_tracking_visit(weir_resource *resource,
                                         void (*visit)(void *state,
                                                       const weir_tracked_block *block),
                                         void *state);

/** Writes the live blocks, grouped by tag and call stack, the most bytes first. */
WEIR_API weir_status weir_tracking_report(weir_resource *resource, FILE *file);

#endif
