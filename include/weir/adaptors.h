/**
 * Adaptors add one behaviour to an upstream resource, and stack in any order. Each keeps its
 * upstream alive. A NULL upstream is the current device's default resource.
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
    const char *path;         /**< Required. The file is created or emptied. */
    uint64_t flush_each_line; /**< Nonzero writes every line at once, so that a crash keeps it. */
} weir_logging_options;

/**
 * `weir_logging_create(upstream, options, &resource)` logs every allocation, failed allocation and
 * free in RMM's CSV format.
 *
 * Lines are buffered, and written at the latest on release or at exit. While the file cannot be
 * written, allocations and frees return WEIR_IO_ERROR and do nothing. A forked child logs nothing.
 */
#define weir_logging_create(...) \
    weir_logging_create_sized(sizeof(weir_logging_options), __VA_ARGS__)
WEIR_API weir_status weir_logging_create_sized(size_t options_size, weir_resource *upstream,
                                               const weir_logging_options *options,
                                               weir_resource **resource);

/** Writes the buffered lines of every logging adaptor in this stack. */
WEIR_API weir_status weir_logging_flush(weir_resource *resource);

#endif
