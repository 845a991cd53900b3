/**
 * Live bytes along time or along a log's lines, in a fixed number of spans. When the log outgrows
 * them, neighbours merge. A span keeps its highest moment, so no peak is ever averaged away.
 */
#ifndef WEIR_TOOLS_TIMELINE_H
#define WEIR_TOOLS_TIMELINE_H

#include "tools/log/log.h"
#include "tools/report/ranking.h"

enum { TIMELINE_SPANS = 1024 };

typedef struct span {
    uint64_t lowest, highest;
    ranking streams; /**< At the highest moment. */
} span;

/** A stream's bytes at the span's highest moment are saved when they next change. */
typedef struct stream_level {
    uint64_t now, saved;
    uint64_t saved_for; /**< Which highest moment. */
} stream_level;

/** All zeros is an empty timeline. */
typedef struct timeline {
    unsigned shift; /**< A span is 2 to this power wide. */
    size_t open;    /**< The last span. */
    uint64_t live, lowest, highest;
    uint64_t moment; /**< Counts the times that `highest` was set. */
    uint32_t streams;
    stream_level levels[LOG_MAX_STREAMS];
    span spans[TIMELINE_SPANS];
} timeline;

/** Goes on to a position beyond the open span. */
void timeline_move(timeline *t, uint64_t position);

/** Positions never go back. `change` wraps around for a free. */
static inline void timeline_add(timeline *t, uint64_t position, uint32_t stream, uint64_t change) {
    if (position >> t->shift != t->open) {
        timeline_move(t, position);
    }
    t->streams = stream < t->streams ? t->streams : stream + 1;
    stream_level *level = &t->levels[stream];
    level->saved = level->saved_for == t->moment ? level->saved : level->now;
    level->saved_for = t->moment;
    level->now += change;
    t->live += change;
    t->lowest = t->live < t->lowest ? t->live : t->lowest;
    if (t->live > t->highest) {
        t->highest = t->live;
        t->moment++;
    }
}

/** Writes the open span into `spans`. */
void timeline_close(timeline *t);

#endif
