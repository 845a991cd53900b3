/* Random numbers for the benchmarks' data, which need no state and so suit operators. */
#ifndef WEIR_BENCHMARKS_SCRAMBLE_H
#define WEIR_BENCHMARKS_SCRAMBLE_H

#include <weir/operators.h>

// clang-format off
/** 64 random bits for place `i` of the sequence that `seed` names. */
WEIR_FUNCTION(scramble, uint64_t, (uint64_t i, uint64_t seed),
    uint64_t x = (i + (seed << 40)) * 0x9E3779B97F4A7C15U;
    x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93U;
    return (x ^ (x >> 32)) * 0xD6E8FEB86659FD93U;)

/** Likewise an `int` from 0 up to `limit`. */
WEIR_FUNCTION(random_below, int, (int limit, uint64_t i, uint64_t seed),
    return (int)(((scramble(i, seed) >> 32) * limit) >> 32);)
// clang-format on

#endif
