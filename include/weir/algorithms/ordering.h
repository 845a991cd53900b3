/**
 * Sorting, merging and searching. An order is WEIR_ASCENDING, WEIR_DESCENDING, or an operator that
 * says whether its first argument comes strictly before its second. Equal elements keep their
 * order.
 */
#ifndef WEIR_ALGORITHMS_ORDERING_H
#define WEIR_ALGORITHMS_ORDERING_H

#include <weir/algorithms/common.h>

/** Sorts in place. */
#define weir_sort(policy, keys, count, order) \
    weir_sort_tagged(policy, WEIR_OUT_(keys), WEIR_NO_ARRAY, count, order)

/** Sorts in place, and moves values of any type with their keys. */
#define weir_sort_by_key(policy, keys, values, count, order) \
    weir_sort_tagged(policy, WEIR_OUT_(keys), WEIR_OUT_(values), count, order)

WEIR_API weir_status weir_sort_tagged(weir_policy policy, weir_array keys, weir_array values,
                                      size_t count, weir_op order);

/**
 * Gives the first `k` elements that a sort would, or all if there are fewer, and their `indices` in
 * the input. WEIR_DESCENDING gives the largest. Either output may be NULL.
 */
#define weir_top_k(policy, in, count, k, out, indices, order)                      \
    weir_top_k_tagged(policy, WEIR_IN_(in), count, k, WEIR_OPTIONAL_FOR_(out, in), \
                      (WEIR_REQUIRE_INDICES_(indices), WEIR_OPTIONAL_(indices)), order)
WEIR_API weir_status weir_top_k_tagged(weir_policy policy, weir_array in, size_t count, size_t k,
                                       weir_array out, weir_array indices, weir_op order);

/** Merges two sorted ranges. Of equal elements, those of `a` come first. A bound applies to `a`. */
#define weir_merge(policy, a, a_count, b, b_count, out, order)                    \
    weir_merge_tagged(policy, WEIR_IN_(a), a_count, WEIR_IN_LIKE_(b, a), b_count, \
                      WEIR_OUT_FOR_(out, a), order)
WEIR_API weir_status weir_merge_tagged(weir_policy policy, weir_array a, size_t a_count,
                                       weir_array b, size_t b_count, weir_array out, weir_op order);

/** `out[i]` is the first place in `sorted` where `values[i]` could go. A bound applies to `count`.
 */
#define weir_lower_bound(policy, sorted, sorted_count, values, count, out, order)                  \
    weir_lower_bound_tagged(policy, WEIR_IN_(sorted), sorted_count, WEIR_IN_LIKE_(values, sorted), \
                            count, (WEIR_REQUIRE_INDICES_(out), WEIR_OUT_(out)), order)
WEIR_API weir_status weir_lower_bound_tagged(weir_policy policy, weir_array sorted,
                                             size_t sorted_count, weir_array values, size_t count,
                                             weir_array out, weir_op order);

/** `out[i]` is the last such place. */
#define weir_upper_bound(policy, sorted, sorted_count, values, count, out, order)                  \
    weir_upper_bound_tagged(policy, WEIR_IN_(sorted), sorted_count, WEIR_IN_LIKE_(values, sorted), \
                            count, (WEIR_REQUIRE_INDICES_(out), WEIR_OUT_(out)), order)
WEIR_API weir_status weir_upper_bound_tagged(weir_policy policy, weir_array sorted,
                                             size_t sorted_count, weir_array values, size_t count,
                                             weir_array out, weir_op order);

#endif
