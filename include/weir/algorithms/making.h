/** Algorithms that make and move elements. Those without an operator move any struct. */
#ifndef WEIR_ALGORITHMS_MAKING_H
#define WEIR_ALGORITHMS_MAKING_H

#include <weir/algorithms/common.h>

/** `out[i] = start + i * step` */
#define weir_sequence(policy, out, count, start, step) \
    (WEIR_REQUIRE_NUMBER_(out),                        \
     weir_sequence_tagged(policy, WEIR_OUT_(out), count, WEIR_SCALAR(start), WEIR_SCALAR(step)))
WEIR_API weir_status weir_sequence_tagged(weir_policy policy, weir_array out, size_t count,
                                          weir_scalar start, weir_scalar step);

/** `weir_fill(policy, out, count, value)`: `out[i] = value` */
#define weir_fill(policy, out, count, ...) \
    weir_fill_tagged(policy, WEIR_OUT_(out), count, WEIR_VALUE_(out, __VA_ARGS__))
WEIR_API weir_status weir_fill_tagged(weir_policy policy, weir_array out, size_t count,
                                      const void *value);

/**
 * `out[i] = in[i]`, between any kinds of memory. Ordinary host memory is finished with when the
 * call returns, so such a copy may wait, and can be neither captured nor bounded. Pinned memory is
 * read and written in stream order. To compute or convert elements, the GPU must reach both arrays.
 */
#define weir_copy(policy, in, count, out) \
    weir_copy_tagged(policy, WEIR_IN_(in), count, WEIR_OUT_FOR_(out, in))
WEIR_API weir_status weir_copy_tagged(weir_policy policy, weir_array in, size_t count,
                                      weir_array out);

/** `out[i] = in[indices[i]]`. The indices are not checked. */
#define weir_gather(policy, in, indices, count, out) \
    weir_gather_tagged(policy, WEIR_IN_(in), WEIR_INDICES_(indices), count, WEIR_OUT_FOR_(out, in))
WEIR_API weir_status weir_gather_tagged(weir_policy policy, weir_array in, weir_array indices,
                                        size_t count, weir_array out);

/** `out[indices[i]] = in[i]`. The indices are not checked, and should all differ. */
#define weir_scatter(policy, in, indices, count, out) \
    weir_scatter_tagged(policy, WEIR_IN_(in), WEIR_INDICES_(indices), count, WEIR_OUT_FOR_(out, in))
WEIR_API weir_status weir_scatter_tagged(weir_policy policy, weir_array in, weir_array indices,
                                         size_t count, weir_array out);

/** `out[i] = in[count - 1 - i]`. `out` may be `in`. */
#define weir_reverse(policy, in, count, out) \
    weir_reverse_tagged(policy, WEIR_IN_(in), count, WEIR_OUT_FOR_(out, in))
WEIR_API weir_status weir_reverse_tagged(weir_policy policy, weir_array in, size_t count,
                                         weir_array out);

/** `out[i] = op(in[i])`. `out` may be `in`. */
#define weir_transform(policy, in, count, out, op) \
    weir_transform_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, WEIR_OUT_(out), op)

/** `out[i] = op(a[i], b[i])`. `out` may be `a` or `b`. A built-in operator works in the type of
 * `out`.
 */
#define weir_transform2(policy, a, b, count, out, op) \
    weir_transform_tagged(policy, WEIR_IN_(a), WEIR_IN_(b), count, WEIR_OUT_(out), op)

/** `out[i] = op(i)` */
#define weir_tabulate(policy, out, count, op) \
    weir_transform_tagged(policy, WEIR_NO_ARRAY, WEIR_NO_ARRAY, count, WEIR_OUT_(out), op)

/** Calls `op(in[i])` once for each element, in no order. It writes through pointers in its state.
 */
#define weir_for_each(policy, in, count, op) \
    weir_transform_tagged(policy, WEIR_IN_(in), WEIR_NO_ARRAY, count, WEIR_NO_ARRAY, op)

/** Likewise `op(i)`. */
#define weir_for_each_index(policy, count, op) \
    weir_transform_tagged(policy, WEIR_NO_ARRAY, WEIR_NO_ARRAY, count, WEIR_NO_ARRAY, op)

WEIR_API weir_status weir_transform_tagged(weir_policy policy, weir_array a, weir_array b,
                                           size_t count, weir_array out, weir_op op);

#endif
