/* Random numbers for the benchmarks' data, which need no state and so suit operators. */
#ifndef WEIR_BENCHMARKS_SCRAMBLE_H
#define WEIR_BENCHMARKS_SCRAMBLE_H

#include <stdint.h>

#define SCRAMBLE_ROUND(x) (((x) ^ ((x) >> 32)) * 0xD6E8FEB86659FD93U)

/** 64 random bits for place `i` of the sequence that `seed` names. */
#define SCRAMBLE(i, seed) \
    SCRAMBLE_ROUND(SCRAMBLE_ROUND(((uint64_t)(i) + ((uint64_t)(seed) << 40)) * 0x9E3779B97F4A7C15U))

/** Likewise an `int` from 0 up to `limit`. */
#define RANDOM_BELOW(limit, i, seed) ((int)((SCRAMBLE(i, seed) >> 32) * (limit) >> 32))

#endif
