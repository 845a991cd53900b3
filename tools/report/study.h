/** Everything that a report shows, gathered in one pass. Memory follows the live blocks. */
#ifndef WEIR_TOOLS_STUDY_H
#define WEIR_TOOLS_STUDY_H

#include "tools/report/census.h"
#include "tools/report/timeline.h"
#include "tools/script.h"

enum {
    MOST_FAILURES_SHOWN = 100,
    MOST_EVENTS_KEPT = 250000,
    SIZE_CLASSES = 29,    /**< Class n ends at 256 bytes times 4 to the n. */
    LIFETIME_CLASSES = 11 /**< Class n is below 10 to the n; the last has no end. */
};

/** Not every log has times, so all that is measured along a log is measured both ways. */
typedef enum axis { AXIS_TIME, AXIS_LINES, AXES } axis;

typedef struct failure {
    log_call call;
    uint64_t tries; /**< The same request, failing with nothing in between, is one failure. */
    census live;    /**< Only its totals, where many failures meet very many blocks. */
} failure;

typedef struct size_class {
    uint64_t allocations, frees;
    uint64_t live_bytes, peak_bytes;
    uint64_t lifetimes[AXES][LIFETIME_CLASSES];
} size_class;

/** A block counts for the stream that allocated it. */
typedef struct stream_study {
    log_stream name;
    uint64_t allocations, freed_elsewhere;
    uint64_t live_bytes, peak_bytes;
} stream_study;

typedef struct study {
    log_summary summary;
    uint64_t allocations, frees;
    log_call last, peak;
    census at_peak, at_end;
    uint64_t peak_aligned_bytes; /**< The peak with each size rounded up as a resource does. */
    double most_wanted_bytes;    /**< The most that was live plus asked for in a failure. */
    size_t failure_count;
    failure failures[MOST_FAILURES_SHOWN]; /**< The first ones, and the very last. */
    script script;                         /**< Empty if the log is above MOST_EVENTS_KEPT. */
    size_class sizes[SIZE_CLASSES];
    stream_study streams[LOG_MAX_STREAMS];
    timeline timelines[AXES];
} study;

/** "-" is standard input. */
study *study_log(const char *path, problem *why);
void study_destroy(study *s);

/** Whether the log's times are fine enough to draw. */
bool study_has_times(const study *s);

static inline uint64_t position_on(axis along, const log_call *call) {
    return along == AXIS_TIME ? call->time : call->line;
}

static inline uint64_t size_class_end(size_t number) {
    return number + 1 < SIZE_CLASSES ? UINT64_C(256) << (2 * number) : UINT64_MAX;
}

uint64_t lifetime_class_end(size_t number);

#endif
