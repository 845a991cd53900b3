/*
 * Runs weir and its peers on one job, compares their results, and prints a JSON line:
 *
 *     {"call": ..., "type": ..., "data": ..., "count": ..., "sides": {"weir": {...}, ...}}
 *
 * A side has the microseconds of its "first" call and of the later ones ("us"), its peak "scratch"
 * bytes, and an "error" if it failed or its results differ from weir's.
 */
#ifndef WEIR_BENCHMARKS_RACE_H
#define WEIR_BENCHMARKS_RACE_H

#include <weir/weir.h>

#include "benchmarks/peers/peer.h"

/** Returns a failure at once. What the caller had allocated then stays so. */
#define TRY(...)                            \
    do {                                    \
        weir_status tried_ = (__VA_ARGS__); \
        if (tried_ != WEIR_OK) {            \
            return tried_;                  \
        }                                   \
    } while (false)

/** Work with weir. It gets a policy that waits, and returns when it is done. */
typedef weir_status step(weir_policy policy, const void *job);

/** An array that every side writes, in device or pinned memory. */
typedef struct output {
    void *data;
    size_t count, element_size;
    /** The relative error allowed in floats or doubles. With 0, every byte must be the same. */
    double tolerance;
} output;

typedef struct race {
    const char *call, *type, *data;
    size_t count;
    const void *job;
    step *ours;
    const peer *peers;
    output outputs[2];

    /* The rest are optional. */
    size_t *kept;    /**< Where a side says how much of each output it wrote. */
    step *make_data; /**< Runs once, first. */
    step *prepare;   /**< Runs before each call, and is not timed. */
    /** These bring weir's outputs, or a peer's, into the form that is compared. */
    step *tidy_ours, *tidy_theirs;
    step *plain_reduce; /**< Timed as one more side, whose results are not compared. */
} race;

/**
 * Sets up both sides, and returns a policy for the job's own memory. With words on the command
 * line, a race runs only if one is part of its "CALL TYPE DATA (COUNT)". On the host back end weir
 * runs alone.
 */
weir_policy races_open(int argc, char **argv);

/** Pinned memory, which lasts until exit. */
void *races_pinned(size_t bytes);

void race_run(const race *r);

/** The program's exit status: a failure if any side had an error. */
int races_status(void);

#endif
