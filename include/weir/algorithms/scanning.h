/**
 * Running totals. The operator must be associative, and need not be commutative. `out` may be the
 * input. The same values on the same GPU give the same floating-point bits.
 */
#ifndef WEIR_ALGORITHMS_SCANNING_H
#define WEIR_ALGORITHMS_SCANNING_H

#include <weir/algorithms/common.h>

#ifdef __cplusplus
#define WEIR_ADDRESS_(scalar) weir_detail::address(scalar)
#else
#define WEIR_ADDRESS_(scalar) ((weir_scalar[1]){scalar})
#endif

/** `out[i]` combines `in[0]` to `in[i]`, in the type of `out`. */
#define weir_inclusive_scan(policy, in, count, out, op) \
    weir_scan_tagged(policy, WEIR_IN_(in), count, WEIR_OUT_FOR_(out, in), op, NULL)

/** `out[i]` combines `init` and `in[0]` to `in[i - 1]`. */
#define weir_exclusive_scan(policy, in, count, out, op, init)                 \
    weir_scan_tagged(policy, WEIR_IN_(in), count, WEIR_OUT_FOR_(out, in), op, \
                     WEIR_ADDRESS_(WEIR_START_(out, init)))

/** Without a start value the scan is inclusive. */
WEIR_API weir_status weir_scan_tagged(weir_policy policy, weir_array in, size_t count,
                                      weir_array out, weir_op op, const weir_scalar *init);

/** Scans each stretch of values whose neighbouring keys are the `same`. */
#define weir_inclusive_scan_by_key(policy, keys, values, count, out, same, op) \
    weir_scan_by_key_tagged(policy, WEIR_IN_(keys), WEIR_IN_(values), count,   \
                            WEIR_OUT_FOR_(out, values), same, op, NULL)

/** Likewise, each stretch from `init`. */
#define weir_exclusive_scan_by_key(policy, keys, values, count, out, same, op, init) \
    weir_scan_by_key_tagged(policy, WEIR_IN_(keys), WEIR_IN_(values), count,         \
                            WEIR_OUT_FOR_(out, values), same, op,                    \
                            WEIR_ADDRESS_(WEIR_START_(out, init)))

WEIR_API weir_status weir_scan_by_key_tagged(weir_policy policy, weir_array keys, weir_array values,
                                             size_t count, weir_array out, weir_op same, weir_op op,
                                             const weir_scalar *init);

#endif
