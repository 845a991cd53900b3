#include "benchmarks/data/generators.h"

#include "benchmarks/scramble.h"

/* 1, 2, 3... The chance of a rank of k or more is 1 / k. */
WEIR_FUNCTION(zipf_rank, uint64_t, (uint64_t i, int seed),
              return UINT64_MAX / (scramble(i, seed) | 1);)

/* Draws 64 bits, which the divisor brings below the limit. */
// clang-format off
WEIR_OPERATOR(draw, int64_t, (size_t i),
    (spread kind; int count, seed; uint64_t divisor; int64_t lowest;),
    uint64_t bits = scramble(0, 99);
    if (state->kind == RANDOM) {
        bits = scramble(i, state->seed);
    } else if (state->kind == SKEWED) {
        bits = scramble(zipf_rank(i, state->seed), 99);
    } else if (state->kind == SORTED) {
        bits = i * (UINT64_MAX / state->count);
    }
    return state->lowest + (int64_t)(bits / state->divisor);)
// clang-format on

weir_op numbers(spread kind, uint64_t limit, int count, int seed) {
    return WEIR_OP(draw, kind, count, seed, (UINT64_MAX / limit) + 1, 0);
}

weir_op small_numbers(void) {
    return WEIR_OP(draw, .kind = RANDOM, .seed = 3, .divisor = (UINT64_MAX / 7) + 1, .lowest = -3);
}

#define LENGTH(name, ...)                                                      \
    static uint64_t name([[maybe_unused]] int s, [[maybe_unused]] int count) { \
        return __VA_ARGS__;                                                    \
    }
LENGTH(whole, count)
LENGTH(quarters, (count + 3) / 4)
LENGTH(lopsided, s == 0 ? count / 10 * 9 : 1000)
LENGTH(ones, 1)
LENGTH(threes, 3)
LENGTH(warps, 32)
LENGTH(thousands, 1000)
LENGTH(power_law, zipf_rank(s, 4))
LENGTH(mostly_empty, random_below(100, s, 5) == 0 ? 1000 : 0)

const shape SHAPES[] = {
    {"1 segment", whole},        {"4 segments", quarters},
    {"one holds 90%", lopsided}, {"length 1", ones},
    {"length 3", threes},        {"length 32", warps},
    {"length 1000", thousands},  {"power law", power_law},
    {"99% empty", mostly_empty}, {},
};

int make_offsets(const shape *of, int count, int *offsets) {
    int s = 0;
    for (offsets[0] = 0; offsets[s] < count; s++) {
        uint64_t length = of->length(s, count);
        uint64_t left = count - offsets[s];
        offsets[s + 1] = offsets[s] + (int)(length < left ? length : left);
    }
    return s;
}
