/** Lines of a log that were left out for one kind of reason. Valid when zeroed. */
#ifndef WEIR_TOOLS_LEFT_OUT_H
#define WEIR_TOOLS_LEFT_OUT_H

#include "tools/log/problem.h"

enum { LEFT_OUT_RUNS = 12 };

typedef struct left_out {
    uint64_t count;
    size_t run_count;
    struct {
        uint64_t first, last;
    } runs[LEFT_OUT_RUNS]; /**< The first runs of adjacent lines. */
    problem first_cause;
} left_out;

/** Lines come in rising order. */
void left_out_add(left_out *lines, uint64_t number, const problem *cause);

/** As in "left out lines 1-2, 6 and 9 more, " and then `why`. */
void left_out_say(const left_out *lines, const char *why, bool with_cause, problem *note);

#endif
