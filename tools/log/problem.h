/** What is wrong with a log, as a sentence for the user. */
#ifndef WEIR_TOOLS_PROBLEM_H
#define WEIR_TOOLS_PROBLEM_H

#include <stdint.h>
#include <stdio.h>

enum { PROBLEM_BYTES = 512 };

typedef struct problem {
    char text[PROBLEM_BYTES];
} problem;

#define SAY(p, ...) ((void)snprintf((p)->text, PROBLEM_BYTES, __VA_ARGS__))

/** Sets the sentence, and is false. */
#define COMPLAIN(p, ...) (SAY(p, __VA_ARGS__), false)

#define OUT_OF_HOST_MEMORY(p) COMPLAIN(p, "out of host memory")

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
