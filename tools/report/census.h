/** What was live at one moment of a log. */
#ifndef WEIR_TOOLS_CENSUS_H
#define WEIR_TOOLS_CENSUS_H

#include "tools/log/log.h"
#include "tools/report/ranking.h"

/** Blocks of one size. */
typedef struct block_group {
    log_call oldest;
    uint64_t count;
    bool many_streams;
} block_group;

typedef struct census {
    uint64_t bytes, blocks;
    uint32_t group_count;
    block_group groups[RANKING_PLACES]; /**< Those with the most bytes. */
    ranking streams;
} census;

/**
 * A moment that may be counted later. The blocks of that moment are those still live that are no
 * younger, and those kept here as they go. So setting it costs nothing. All zeros is before line 1.
 */
typedef struct moment {
    log_call call;
    log_call *gone;
    size_t gone_count, capacity;
} moment;

static inline void moment_set(moment *m, const log_call *call) {
    m->call = *call;
    m->gone_count = 0;
}

bool moment_keep(moment *m, const log_call *block);

/** Call it for every free. False if memory is short. */
static inline bool moment_see_free(moment *m, const log_call *block) {
    return block->line > m->call.line || moment_keep(m, block);
}

void moment_destroy(moment *m);

/** It takes time in proportion to the reader's slots and streams. False if memory is short. */
bool census_take(census *c, const moment *m, const log_reader *reader);

#endif
