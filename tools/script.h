/** A script is a load in memory, ready to be played with no parsing on the clock. */
#ifndef WEIR_TOOLS_SCRIPT_H
#define WEIR_TOOLS_SCRIPT_H

#include "tools/log/log.h"

typedef struct step {
    uint64_t bytes : 63, frees : 1;
    uint32_t slot;
    uint16_t stream, thread;
} step;

/** All zeros is an empty script. */
typedef struct script {
    step *steps;
    size_t count;
    log_summary summary;
} script;

/** Reads a log's allocations and frees. Its failed allocations are counted, and not played. */
bool script_load(script *s, const char *path, problem *why);

/** False if memory is short. */
bool script_append(script *s, step next);

/** Appends the event's step, if it has one. False if memory is short. */
bool script_add_event(script *s, const log_event *e);

void script_destroy(script *s);

#endif
