/**
 * The statistics adaptor counts what passes through it, exactly, in nested named scopes.
 * The calls below take any stack, and use its first such adaptor.
 */
#ifndef WEIR_STATISTICS_H
#define WEIR_STATISTICS_H

#include <stdio.h>

#include <weir/resource.h>

typedef struct weir_statistics_options {
    /** The report is appended to this file on release, or else at exit. Default: none. */
    const char *report_path;
} weir_statistics_options;

/** `weir_statistics_create(upstream, options, &resource)` */
#define weir_statistics_create(...) \
    weir_statistics_create_sized(sizeof(weir_statistics_options), __VA_ARGS__)
WEIR_API weir_status weir_statistics_create_sized(size_t options_size, weir_resource *upstream,
                                                  const weir_statistics_options *options,
                                                  weir_resource **resource);

/** Changes since a scope opened, in bytes as asked for. A scope's counts include those inside it.
 */
typedef struct weir_counts {
    int64_t live_bytes;   /**< Negative if it freed more than it allocated. */
    uint64_t peak_bytes;  /**< The most that `live_bytes` has been. */
    uint64_t total_bytes; /**< Allocated, whether freed since or not. */
    int64_t live_blocks;
    uint64_t peak_blocks;
    uint64_t total_blocks;
} weir_counts;

/** Opens a scope inside the innermost one. It counts every thread's calls. The name is copied. */
WEIR_API weir_status weir_statistics_push(weir_resource *resource, const char *name);

/** `weir_statistics_pop(resource, &counts)` closes the innermost scope. `counts` may be NULL. */
#define weir_statistics_pop(...) weir_statistics_pop_sized(sizeof(weir_counts), __VA_ARGS__)
WEIR_API weir_status weir_statistics_pop_sized(size_t counts_size, weir_resource *resource,
                                               weir_counts *counts);

/**
 * `weir_statistics_get(resource, &counts)` reads the innermost scope. With none open it reads the
 * adaptor's whole life, and then weir_reset_peaks() applies to it too.
 */
#define weir_statistics_get(...) weir_statistics_get_sized(sizeof(weir_counts), __VA_ARGS__)
WEIR_API weir_status weir_statistics_get_sized(size_t counts_size, weir_resource *resource,
                                               weir_counts *counts);

/** Writes the tree of scopes as a table. Entries of one scope add up, and keep the highest peak. */
WEIR_API weir_status weir_statistics_report(weir_resource *resource, FILE *file);

#endif
