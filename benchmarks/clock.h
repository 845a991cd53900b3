#ifndef WEIR_BENCHMARKS_CLOCK_H
#define WEIR_BENCHMARKS_CLOCK_H

#include <time.h>

/** The clock of Python's time.monotonic(). */
static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

#endif
