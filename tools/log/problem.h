/** Why a log could not be used, as a sentence for the user. */
#ifndef WEIR_TOOLS_PROBLEM_H
#define WEIR_TOOLS_PROBLEM_H

#include <stdbool.h>
#include <stdio.h>

typedef struct problem {
    char text[512];
} problem;

/** Sets the sentence, and is false. */
#define COMPLAIN(p, ...) ((void)snprintf((p)->text, sizeof(p)->text, __VA_ARGS__), false)

#endif
