/* The data that single calls are timed on. */
#ifndef WEIR_BENCHMARKS_DATA_GENERATORS_H
#define WEIR_BENCHMARKS_DATA_GENERATORS_H

#include <weir/weir.h>

/** Of skewed numbers, half have one value, a sixth the next, and so on by Zipf's law. */
WEIR_ENUM(spread, RANDOM, SKEWED, SORTED, CONSTANT)

/** An operator that gives each of `count` indices a number from 0 up to `limit`. */
weir_op numbers(spread kind, uint64_t limit, int count, int seed);

/** Random numbers from -3 to 3. Their sums stay small, so floats add them exactly in any order. */
weir_op small_numbers(void);

typedef struct shape {
    const char *name;
    /** The length of a segment, which may reach beyond the `count` elements. */
    uint64_t (*length)(int segment, int count);
} shape;

/** No shape has more segments than elements. A NULL name ends the list. */
extern const shape SHAPES[];

/** Writes offsets that cover `count` elements to host memory, and returns how many segments. */
int make_offsets(const shape *of, int count, int *offsets);

#endif
