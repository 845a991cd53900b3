/** Plays a script on a stack of resources: to time it, or to find the least room that it needs. */
#ifndef WEIR_TOOLS_TRIAL_H
#define WEIR_TOOLS_TRIAL_H

#include "tools/script.h"

/** A pool's page, and so the step of a search. */
#define ROOM_STEP ((size_t)2 << 20)

typedef struct outcome {
    bool fitted;
    bool ran; /**< False if the stack could not be made, for a reason other than room. */
    size_t events;
    size_t peak_held_bytes;
    double cold_ns, warm_ns; /**< For each call. */
    problem why;
} outcome;

/** `stack` is text for weir_stack_create(). A `max_bytes` of 0 is no limit. */
outcome trial_time(const script *s, const char *stack, size_t max_bytes);

/** Plays once, with each stream idle before the next call, as the host back end's always are. */
outcome trial_fit(const script *s, const char *stack, size_t max_bytes);

/**
 * The least `max_bytes` that passes trial_fit(): the peak live bytes, or a multiple of ROOM_STEP
 * whose neighbour below fails. It is 0, with the last failure in `why`, if `most` is too little.
 */
size_t trial_smallest_room(const script *s, const char *stack, size_t most, problem *why);

static inline size_t whole_room_steps(size_t bytes) {
    return (bytes + ROOM_STEP - 1) / ROOM_STEP * ROOM_STEP;
}

#endif
