/**
 * Algorithms that boil a range down. An operator that combines must be associative and commutative,
 * and works in the type of the result. The same call on the same GPU gives the same floating-point
 * bits, except where weir_reduce_by_group() says otherwise.
 */
#ifndef WEIR_ALGORITHMS_REDUCING_H
#define WEIR_ALGORITHMS_REDUCING_H

#include <weir/algorithms/common.h>

/** Combines `init` and all elements. */
#define weir_reduce(policy, in, count, op, init, result)                           \
    weir_reduce_tagged(policy, WEIR_IN_(in), count, op, WEIR_START_(result, init), \
                       WEIR_OUT_FOR_(result, in), WEIR_ON_HOST)
#define weir_reduce_into(policy, in, count, op, init, result)                      \
    weir_reduce_tagged(policy, WEIR_IN_(in), count, op, WEIR_START_(result, init), \
                       WEIR_OUT_FOR_(result, in), WEIR_ON_DEVICE)
WEIR_API weir_status weir_reduce_tagged(weir_policy policy, weir_array in, size_t count, weir_op op,
                                        weir_scalar init, weir_array result, weir_place place);

/** Combines `init` and each `transform(in[i])`. The result may have any type. */
#define weir_transform_reduce(policy, in, count, transform, op, init, result)               \
    weir_transform_reduce_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, transform, op, \
                                 WEIR_START_(result, init), WEIR_OUT_(result), WEIR_ON_HOST)
#define weir_transform_reduce_into(policy, in, count, transform, op, init, result)          \
    weir_transform_reduce_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, transform, op, \
                                 WEIR_START_(result, init), WEIR_OUT_(result), WEIR_ON_DEVICE)

/** Likewise each `transform(a[i], b[i])`. WEIR_MULTIPLIES and WEIR_PLUS give a dot product. */
#define weir_transform_reduce2(policy, a, b, count, transform, op, init, result)         \
    weir_transform_reduce_tagged(policy, WEIR_IN_(a), WEIR_IN_(b), count, transform, op, \
                                 WEIR_START_(result, init), WEIR_OUT_(result), WEIR_ON_HOST)
#define weir_transform_reduce2_into(policy, a, b, count, transform, op, init, result)    \
    weir_transform_reduce_tagged(policy, WEIR_IN_(a), WEIR_IN_(b), count, transform, op, \
                                 WEIR_START_(result, init), WEIR_OUT_(result), WEIR_ON_DEVICE)

WEIR_API weir_status weir_transform_reduce_tagged(weir_policy policy, weir_array a, weir_array b,
                                                  size_t count, weir_op transform, weir_op op,
                                                  weir_scalar init, weir_array result,
                                                  weir_place place);

/** How many numbers equal `value`. */
#define weir_count(policy, in, count, value, result)                                             \
    weir_count_tagged(policy, WEIR_NUMBERS_(in), count, WEIR_SCALAR(value), WEIR_SIZES_(result), \
                      WEIR_ON_HOST)
#define weir_count_into(policy, in, count, value, result)                                        \
    weir_count_tagged(policy, WEIR_NUMBERS_(in), count, WEIR_SCALAR(value), WEIR_SIZES_(result), \
                      WEIR_ON_DEVICE)
WEIR_API weir_status weir_count_tagged(weir_policy policy, weir_array in, size_t count,
                                       weir_scalar value, size_t *result, weir_place place);

/** How many elements pass the test. */
#define weir_count_if(policy, in, count, test, result) \
    weir_count_if_tagged(policy, WEIR_IN_(in), count, test, WEIR_SIZES_(result), WEIR_ON_HOST)
#define weir_count_if_into(policy, in, count, test, result) \
    weir_count_if_tagged(policy, WEIR_IN_(in), count, test, WEIR_SIZES_(result), WEIR_ON_DEVICE)
WEIR_API weir_status weir_count_if_tagged(weir_policy policy, weir_array in, size_t count,
                                          weir_op test, size_t *result, weir_place place);

/** The index of the first element that passes the test, or the count if none does. */
#define weir_find_if(policy, in, count, test, index) \
    weir_find_if_tagged(policy, WEIR_IN_(in), count, test, WEIR_SIZES_(index), WEIR_ON_HOST)
#define weir_find_if_into(policy, in, count, test, index) \
    weir_find_if_tagged(policy, WEIR_IN_(in), count, test, WEIR_SIZES_(index), WEIR_ON_DEVICE)
WEIR_API weir_status weir_find_if_tagged(weir_policy policy, weir_array in, size_t count,
                                         weir_op test, size_t *index, weir_place place);

/** Whether `same(a[i], b[i])` holds for every `i`. */
#define weir_equal(policy, a, b, count, same, result)                \
    weir_equal_tagged(policy, WEIR_IN_(a), WEIR_IN_(b), count, same, \
                      WEIR_RESULT_(result, bool, WEIR_BOOL), WEIR_ON_HOST)
#define weir_equal_into(policy, a, b, count, same, result)           \
    weir_equal_tagged(policy, WEIR_IN_(a), WEIR_IN_(b), count, same, \
                      WEIR_RESULT_(result, bool, WEIR_BOOL), WEIR_ON_DEVICE)
WEIR_API weir_status weir_equal_tagged(weir_policy policy, weir_array a, weir_array b, size_t count,
                                       weir_op same, bool *result, weir_place place);

/** The index of the first element that none comes before in this order; 0 if there are none. */
#define weir_min_element(policy, in, count, order, index) \
    weir_min_element_tagged(policy, WEIR_IN_(in), count, order, WEIR_SIZES_(index), WEIR_ON_HOST)
#define weir_min_element_into(policy, in, count, order, index) \
    weir_min_element_tagged(policy, WEIR_IN_(in), count, order, WEIR_SIZES_(index), WEIR_ON_DEVICE)
WEIR_API weir_status weir_min_element_tagged(weir_policy policy, weir_array in, size_t count,
                                             weir_op order, size_t *index, weir_place place);

/** The index of the first element that none comes after. */
#define weir_max_element(policy, in, count, order, index) \
    weir_max_element_tagged(policy, WEIR_IN_(in), count, order, WEIR_SIZES_(index), WEIR_ON_HOST)
#define weir_max_element_into(policy, in, count, order, index) \
    weir_max_element_tagged(policy, WEIR_IN_(in), count, order, WEIR_SIZES_(index), WEIR_ON_DEVICE)
WEIR_API weir_status weir_max_element_tagged(weir_policy policy, weir_array in, size_t count,
                                             weir_op order, size_t *index, weir_place place);

/**
 * Sets `pair[0]` and `pair[1]` to the least and the greatest number, as WEIR_MIN and WEIR_MAX do.
 * Without elements they are the type's highest and lowest value.
 */
#define weir_minmax(policy, in, count, pair) \
    weir_minmax_tagged(policy, WEIR_NUMBERS_(in), count, WEIR_OUT_FOR_(pair, in), WEIR_ON_HOST)
#define weir_minmax_into(policy, in, count, pair) \
    weir_minmax_tagged(policy, WEIR_NUMBERS_(in), count, WEIR_OUT_FOR_(pair, in), WEIR_ON_DEVICE)
WEIR_API weir_status weir_minmax_tagged(weir_policy policy, weir_array in, size_t count,
                                        weir_array pair, weir_place place);

/**
 * Gives the first key of each stretch of neighbouring keys that are the `same`, with the total of
 * its values, and counts the `groups`. `op` need not be commutative. Outputs that are not wanted
 * may be NULL.
 */
#define weir_reduce_by_key(policy, keys, values, count, keys_out, totals, same, op, groups)  \
    weir_reduce_by_key_tagged(                                                               \
        policy, WEIR_IN_(keys), WEIR_IN_(values), count, WEIR_OPTIONAL_FOR_(keys_out, keys), \
        WEIR_OPTIONAL_FOR_(totals, values), same, op, WEIR_COUNT_OR_NULL_(groups), WEIR_ON_HOST)
#define weir_reduce_by_key_into(policy, keys, values, count, keys_out, totals, same, op, groups) \
    weir_reduce_by_key_tagged(                                                                   \
        policy, WEIR_IN_(keys), WEIR_IN_(values), count, WEIR_OPTIONAL_FOR_(keys_out, keys),     \
        WEIR_OPTIONAL_FOR_(totals, values), same, op, WEIR_COUNT_OR_NULL_(groups), WEIR_ON_DEVICE)
WEIR_API weir_status weir_reduce_by_key_tagged(weir_policy policy, weir_array keys,
                                               weir_array values, size_t count, weir_array keys_out,
                                               weir_array totals, weir_op same, weir_op op,
                                               size_t *groups, weir_place place);

/**
 * `out[s]` combines `init` and the elements from `offsets[s]` up to `offsets[s + 1]`. Offsets are
 * kept within the `count` elements. The work is spread evenly, whatever the segments' lengths, as
 * long as no offset is below the one before it. A bound applies to `segments`.
 */
#define weir_segmented_reduce(policy, in, count, offsets, segments, out, op, init)              \
    weir_segmented_reduce_tagged(policy, WEIR_IN_(in), count, WEIR_INDICES_(offsets), segments, \
                                 WEIR_OUT_FOR_(out, in), op, WEIR_START_(out, init))
WEIR_API weir_status weir_segmented_reduce_tagged(weir_policy policy, weir_array in, size_t count,
                                                  weir_array offsets, size_t segments,
                                                  weir_array out, weir_op op, weir_scalar init);

/**
 * `totals[g]` combines `init` and each `values[i]` whose key `keys[i]` is `g`. The keys are
 * integers, in any order. Those outside 0 to `groups - 1` are skipped. There can be 2^31 - 1
 * groups.
 *
 * Floating-point bits repeat while `groups * (sizeof *totals + 1)` is at most 5,888: that is 1,177
 * floats, or 654 doubles. More groups are added up by atomics, in an order that varies.
 */
#define weir_reduce_by_group(policy, keys, values, count, totals, groups, op, init)   \
    weir_reduce_by_group_tagged(policy, WEIR_NUMBERS_(keys), WEIR_IN_(values), count, \
                                WEIR_OUT_FOR_(totals, values), groups, op,            \
                                WEIR_START_(totals, init))
WEIR_API weir_status weir_reduce_by_group_tagged(weir_policy policy, weir_array keys,
                                                 weir_array values, size_t count, weir_array totals,
                                                 size_t groups, weir_op op, weir_scalar init);

/**
 * Counts the numbers from `lower` up to, and not with, `upper` into `bins` equal bins, at most
 * 2^32 - 1. `counts` is device memory. Other numbers, and NaN, are not counted.
 */
#define weir_histogram(policy, in, count, counts, bins, lower, upper)                  \
    weir_histogram_tagged(policy, WEIR_NUMBERS_(in), count, WEIR_SIZES_(counts), bins, \
                          WEIR_SCALAR(lower), WEIR_SCALAR(upper))
WEIR_API weir_status weir_histogram_tagged(weir_policy policy, weir_array in, size_t count,
                                           size_t *counts, size_t bins, weir_scalar lower,
                                           weir_scalar upper);

#endif
