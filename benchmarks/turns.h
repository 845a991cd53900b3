/* The timing loop of the algorithms' benchmarks: several sides take turns at one job. */
#ifndef WEIR_BENCHMARKS_TURNS_H
#define WEIR_BENCHMARKS_TURNS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TURNS = 3, MOST_CALLS_IN_A_TURN = 25 };

typedef struct task {
    /** Returns when the work is done: NULL, or why it failed. A NULL task does nothing. */
    const char *(*run)(const void *argument);
    const void *argument;
} task;

typedef struct side {
    task call;
    char error[256]; /**< Empty unless a call failed. The side then takes no more turns. */
    size_t calls;
    double microseconds[TURNS * MOST_CALLS_IN_A_TURN];
} side;

/** Runs `prepare`, and then returns the microseconds of one call. */
double time_call(side *timed, task prepare);

/** Records each side's calls. A turn ends early once it has taken 4 ms. */
void take_turns(side *sides, size_t count, task prepare);

/** Prints a side's microseconds as a JSON list. */
void print_samples(const side *timed);

#ifdef __cplusplus
}
#endif

#endif
