/**
 * Algorithms. Each takes the policy, then inputs, a count, outputs, operators, a start value and
 * last a result. The macros pick the element types, refuse a mismatch at compile time, and evaluate
 * each argument once. Under each is one plain function, for other languages.
 *
 * A call with a result on the host always waits. Its `_into` form writes the result to device
 * memory instead, and under the no-sync policy never waits and can be captured.
 *
 * Any input may be computed: in place of its pointer, pass a WEIR_OP() whose parameter is the
 * index. An output may have the input's type, or any that holds all its values.
 *
 * An output must not overlap an input, except where a call says that it may be that input.
 */
#ifndef WEIR_ALGORITHMS_H
#define WEIR_ALGORITHMS_H

#include <weir/algorithms/making.h>
#include <weir/algorithms/ordering.h>
#include <weir/algorithms/reducing.h>
#include <weir/algorithms/scanning.h>
#include <weir/algorithms/selecting.h>

#endif
