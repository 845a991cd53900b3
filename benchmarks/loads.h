/** The benchmarks' made-up loads. docs/performance.md describes each. */
#ifndef WEIR_BENCHMARKS_LOADS_H
#define WEIR_BENCHMARKS_LOADS_H

#include "tools/script.h"

enum { LOAD_THREADS = 8 };

/** A load of this name runs a script in each of LOAD_THREADS threads at once. */
bool load_is_threaded(const char *name);

/**
 * Makes a load's script for one thread. A name that is no load is the path of a log.
 * Steps before `*setup` only prepare the allocator.
 */
bool load_make(const char *name, unsigned thread, script *made, size_t *setup, problem *why);

#endif
