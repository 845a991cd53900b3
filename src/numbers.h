/** Small arithmetic on sizes. */
#ifndef WEIR_SRC_NUMBERS_H
#define WEIR_SRC_NUMBERS_H

#include <stdint.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

static inline uint64_t min_of(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_of(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return divide_up(value, unit) * unit;
}

/** `a - b`, or 0 if `b` is larger. */
static inline uint64_t excess(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

#endif
