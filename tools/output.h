/** A file that takes the place of an old one only once it is whole. "-" is standard output. */
#ifndef WEIR_TOOLS_OUTPUT_H
#define WEIR_TOOLS_OUTPUT_H

#include <limits.h>

#include "tools/log/problem.h"

typedef struct output {
    FILE *file;
    char path[PATH_MAX];
    char draft[PATH_MAX + 32]; /**< Empty for a pipe or a device, which is written directly. */
} output;

/** Whether both name one file, by whatever links. */
bool output_is_input(const char *path, const char *input_path);

/** Refuses, before any work is done, a path that is the input or that cannot be written. */
bool output_check(const char *path, const char *input_path, problem *why);

bool output_open(output *o, const char *path, problem *why);

/** After a failure the old file is as it was. */
bool output_finish(output *o, problem *why);

#endif
