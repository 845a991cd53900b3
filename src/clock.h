/** Clocks, in nanoseconds. */
#ifndef WEIR_SRC_CLOCK_H
#define WEIR_SRC_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

static inline uint64_t ns_of(struct timespec time) {
    return ((uint64_t)time.tv_sec * SECOND_NS) + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t ns) {
    return (struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
}

static inline uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return ns_of(now);
}

static inline uint64_t now_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static inline void sleep_ns(uint64_t ns) {
    struct timespec left = timespec_of(ns);
    while (nanosleep(&left, &left) != 0) {
    }
}

#endif
