/**
 * Algorithms. Each takes the policy, then inputs, a count, outputs, an operator, a start value and
 * last a host result. The macros pick the element type, refuse a mismatch at compile time, and
 * evaluate each argument once. Under each is one plain function, for other languages.
 */
#ifndef WEIR_ALGORITHMS_H
#define WEIR_ALGORITHMS_H

#include <weir/policy.h>
#include <weir/types.h>

typedef enum weir_op {
    WEIR_PLUS = 1, /**< Integers wrap around. Into a `bool` it means "any". */
    WEIR_MIN = 2,  /**< A NaN anywhere gives NaN, and -0.0 is below 0.0. */
    WEIR_MAX = 3   /**< Likewise. */
} weir_op;

/** `weir_sequence(policy, out, count, start, step)` sets `out[i] = start + i * step`. */
#define weir_sequence(policy, out, count, start, step)                               \
    (WEIR_REQUIRE_NUMBER_(out), WEIR_REQUIRE_WRITABLE_(out),                         \
     weir_sequence_tagged(policy, WEIR_TYPE_OF(out), out, count, WEIR_SCALAR(start), \
                          WEIR_SCALAR(step)))
WEIR_API weir_status weir_sequence_tagged(weir_policy policy, weir_type type, void *out,
                                          size_t count, weir_scalar start, weir_scalar step);

/** `weir_fill(policy, out, count, value)` sets every element, of any type, to `value`. */
#define weir_fill(policy, out, count, ...) \
    (WEIR_REQUIRE_WRITABLE_(out),          \
     weir_fill_untyped(policy, out, count, sizeof(*(out)), WEIR_VALUE_(out, __VA_ARGS__)))
WEIR_API weir_status weir_fill_untyped(weir_policy policy, void *out, size_t count,
                                       size_t element_size, const void *value);

/**
 * `weir_copy(policy, in, count, out)` copies elements of any type, between any kinds of memory.
 * The ranges must not overlap. Ordinary host memory is finished with when the call returns, so such
 * a copy may wait, and cannot be captured. Pinned memory is read and written in stream order.
 */
#define weir_copy(policy, in, count, out)                      \
    (WEIR_REQUIRE_SAME_(in, out), WEIR_REQUIRE_WRITABLE_(out), \
     weir_copy_untyped(policy, in, count, out, sizeof(*(out))))
WEIR_API weir_status weir_copy_untyped(weir_policy policy, const void *in, size_t count, void *out,
                                       size_t element_size);

#define WEIR_REDUCE_(function, policy, in, count, op, init, result)                             \
    (WEIR_REQUIRE_NUMBER_(in), WEIR_REQUIRE_WRITABLE_(result),                                  \
     WEIR_REQUIRE_(WEIR_TYPE_OF(result) == WEIR_TYPE_OF(in) ||                                  \
                       WEIR_TYPE_OF(result) == WEIR_WIDEST(WEIR_TYPE_OF(in)),                   \
                   "the result must have the element's type, or the widest of its kind"),       \
     function(policy, WEIR_TYPE_OF(in), in, count, op, WEIR_SCALAR(init), WEIR_TYPE_OF(result), \
              result))

/**
 * `weir_reduce(policy, in, count, op, init, &result)` combines `init` and all elements, in the type
 * of `result`: the element's own, or the widest of its kind (`int64_t`, `uint64_t`, `double`).
 * The same values on the same GPU give the same floating-point bits. It always waits.
 */
#define weir_reduce(policy, in, count, op, init, result) \
    WEIR_REDUCE_(weir_reduce_tagged, policy, in, count, op, init, result)
WEIR_API weir_status weir_reduce_tagged(weir_policy policy, weir_type type, const void *in,
                                        size_t count, weir_op op, weir_scalar init,
                                        weir_type result_type, void *result);

/** Like weir_reduce(), with the result in device memory. A no-sync call can be captured. */
#define weir_reduce_into(policy, in, count, op, init, result) \
    WEIR_REDUCE_(weir_reduce_into_tagged, policy, in, count, op, init, result)
WEIR_API weir_status weir_reduce_into_tagged(weir_policy policy, weir_type type, const void *in,
                                             size_t count, weir_op op, weir_scalar init,
                                             weir_type result_type, void *result);

#endif
