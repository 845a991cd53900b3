/* weir's side of each single call, and the work around it. Each takes an `arguments` as its job. */
#ifndef WEIR_BENCHMARKS_DATA_CALLS_H
#define WEIR_BENCHMARKS_DATA_CALLS_H

#include "benchmarks/data/arguments.h"
#include "benchmarks/race.h"

step sort, sort_by_key, merge, lower_bound, top_k, top_k_indices, unique, copy_if, remove_if,
    inclusive_scan, reduce_by_key, histogram, segmented_reduce, reduce_by_group;

/** A reduce over as many bytes as segmented_reduce reads and writes. */
step reduce_as_many_bytes;

/** Copies `in` to `out`, for a call that works in place. */
step restore;
/** Sorts `in`; or what merge takes, which is half the count from each of `in` and `values`. */
step sort_input, sort_halves;
/** Narrows the counts of weir's histogram into `indices_out`, where CUB has its own. */
step narrow_counts;
/** After top_k: sorts `out`; gathers into `values_out` by the indices; or gathers and sorts both.
 */
step sort_top, gather_top, gather_and_sort_top;

/** Sets `array[i]` to `generator(i)` for `count` elements. */
weir_status generate(weir_policy policy, number type, void *array, int count, weir_op generator);

#endif
