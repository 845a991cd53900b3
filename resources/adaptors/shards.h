/**
 * An adaptor that keeps notes splits them into shards, so that threads write no shared cache line.
 * Each shard has a lock, which other threads take only on slow paths.
 */
#ifndef WEIR_RESOURCES_SHARDS_H
#define WEIR_RESOURCES_SHARDS_H

#include <stdint.h>

#include "src/spin.h"

/** The first OWNED_SHARDS have one thread at a time. Further threads share the rest. */
enum { SHARDS = 64, OWNED_SHARDS = 56 };

typedef struct thread_place {
    uint32_t shard;
    uint32_t id; /**< The kernel's. */
} thread_place;

thread_place weir_thread_place(void);

/** A bit for each shard that has ever been used. */
typedef _Atomic uint64_t shard_set;

static inline void shard_set_add(shard_set *set, unsigned shard) {
    if (__builtin_expect(!(*set >> shard & 1), 0)) {
        *set |= UINT64_C(1) << shard;
    }
}

/** Runs the next statement with `i` at each shard of a set. */
#define EACH_SHARD(i, set)                                                       \
    for (uint64_t rest_ = (set), i = 0; /* NOLINT(bugprone-macro-parentheses) */ \
         rest_ && ((i) = (uint64_t)__builtin_ctzll(rest_), 1); rest_ &= rest_ - 1)

#endif
