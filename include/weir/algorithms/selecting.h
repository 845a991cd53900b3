/**
 * Algorithms that keep some elements, in their order, and count them. `out` may be `in`. Either
 * `out` or `kept` may be NULL.
 */
#ifndef WEIR_ALGORITHMS_SELECTING_H
#define WEIR_ALGORITHMS_SELECTING_H

#include <weir/algorithms/common.h>

/** Keeps the elements that pass the test. */
#define weir_copy_if(policy, in, count, out, test, kept)                                         \
    weir_copy_if_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, WEIR_OPTIONAL_FOR_(out, in), \
                        test, WEIR_COUNT_OR_NULL_(kept), WEIR_ON_HOST)
#define weir_copy_if_into(policy, in, count, out, test, kept)                                    \
    weir_copy_if_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, WEIR_OPTIONAL_FOR_(out, in), \
                        test, WEIR_COUNT_OR_NULL_(kept), WEIR_ON_DEVICE)

/** Keeps `in[i]`, of any type, if `stencil[i]` passes the test. */
#define weir_copy_if_stencil(policy, in, stencil, count, out, test, kept)             \
    weir_copy_if_tagged(policy, WEIR_IN_(in), WEIR_IN_(stencil), count,               \
                        WEIR_OPTIONAL_FOR_(out, in), test, WEIR_COUNT_OR_NULL_(kept), \
                        WEIR_ON_HOST)
#define weir_copy_if_stencil_into(policy, in, stencil, count, out, test, kept)        \
    weir_copy_if_tagged(policy, WEIR_IN_(in), WEIR_IN_(stencil), count,               \
                        WEIR_OPTIONAL_FOR_(out, in), test, WEIR_COUNT_OR_NULL_(kept), \
                        WEIR_ON_DEVICE)

WEIR_API weir_status weir_copy_if_tagged(weir_policy policy, weir_array in, weir_array stencil,
                                         size_t count, weir_array out, weir_op test, size_t *kept,
                                         weir_place place);

/** Keeps the elements that fail the test. */
#define weir_remove_if(policy, in, count, out, test, kept)                                         \
    weir_remove_if_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, WEIR_OPTIONAL_FOR_(out, in), \
                          test, WEIR_COUNT_OR_NULL_(kept), WEIR_ON_HOST)
#define weir_remove_if_into(policy, in, count, out, test, kept)                                    \
    weir_remove_if_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, WEIR_OPTIONAL_FOR_(out, in), \
                          test, WEIR_COUNT_OR_NULL_(kept), WEIR_ON_DEVICE)

/** Keeps `in[i]`, of any type, if `stencil[i]` fails the test. */
#define weir_remove_if_stencil(policy, in, stencil, count, out, test, kept)             \
    weir_remove_if_tagged(policy, WEIR_IN_(in), WEIR_IN_(stencil), count,               \
                          WEIR_OPTIONAL_FOR_(out, in), test, WEIR_COUNT_OR_NULL_(kept), \
                          WEIR_ON_HOST)
#define weir_remove_if_stencil_into(policy, in, stencil, count, out, test, kept)        \
    weir_remove_if_tagged(policy, WEIR_IN_(in), WEIR_IN_(stencil), count,               \
                          WEIR_OPTIONAL_FOR_(out, in), test, WEIR_COUNT_OR_NULL_(kept), \
                          WEIR_ON_DEVICE)

WEIR_API weir_status weir_remove_if_tagged(weir_policy policy, weir_array in, weir_array stencil,
                                           size_t count, weir_array out, weir_op test, size_t *kept,
                                           weir_place place);

/** Puts the elements that pass first. The others follow, last first. */
#define weir_partition(policy, in, count, out, test, kept)                                \
    weir_partition_tagged(policy, WEIR_IN_(in), count, WEIR_OPTIONAL_FOR_(out, in), test, \
                          WEIR_COUNT_OR_NULL_(kept), WEIR_ON_HOST)
#define weir_partition_into(policy, in, count, out, test, kept)                           \
    weir_partition_tagged(policy, WEIR_IN_(in), count, WEIR_OPTIONAL_FOR_(out, in), test, \
                          WEIR_COUNT_OR_NULL_(kept), WEIR_ON_DEVICE)
WEIR_API weir_status weir_partition_tagged(weir_policy policy, weir_array in, size_t count,
                                           weir_array out, weir_op test, size_t *kept,
                                           weir_place place);

/** Keeps each element that is not the `same` as the one before it. */
#define weir_unique(policy, in, count, out, same, kept)                                \
    weir_unique_tagged(policy, WEIR_IN_(in), count, WEIR_OPTIONAL_FOR_(out, in), same, \
                       WEIR_COUNT_OR_NULL_(kept), WEIR_ON_HOST)
#define weir_unique_into(policy, in, count, out, same, kept)                           \
    weir_unique_tagged(policy, WEIR_IN_(in), count, WEIR_OPTIONAL_FOR_(out, in), same, \
                       WEIR_COUNT_OR_NULL_(kept), WEIR_ON_DEVICE)
WEIR_API weir_status weir_unique_tagged(weir_policy policy, weir_array in, size_t count,
                                        weir_array out, weir_op same, size_t *kept,
                                        weir_place place);

#endif
