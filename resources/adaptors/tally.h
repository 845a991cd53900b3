/**
 * An exact count of live bytes and blocks under a ceiling, with no counter that threads share.
 *
 * The room below the ceiling is dealt out to shards as credit. An allocation spends its shard's
 * credit, and a free adds to it. Only a shard that runs out meets the others: it takes their
 * credit, and if all of it is too little, the count is at the ceiling. A limit then refuses. A peak
 * rises.
 */
#ifndef WEIR_RESOURCES_TALLY_H
#define WEIR_RESOURCES_TALLY_H

#include "resources/adaptors/adaptor.h"
#include "resources/adaptors/shards.h"

enum { BYTES, BLOCKS, UNITS };

typedef struct amount {
    uint64_t of[UNITS];
} amount;

typedef struct tally_shard {
    alignas(CACHE_LINES_APART) spin_lock lock;
    _Atomic uint64_t frees_begun;
    uint64_t frees_ended;
    amount credit, total;
} tally_shard;

/** The start of an adaptor that counts. Valid when zeroed. */
typedef struct tally {
    weir_resource base;
    shard_set used;
    alignas(CACHE_LINES_APART) spin_lock lock; /**< Comes before the shards' locks. */
    uint64_t locked;                           /**< The shards that its holder has. */
    amount ceiling;
    tally_shard shards[SHARDS];
} tally;

typedef struct tally_reading {
    amount live, ceiling, total;
} tally_reading;

typedef enum at_ceiling { CEILING_REFUSES, CEILING_RISES } at_ceiling;

/** Counts more as live, or returns false. */
bool weir_tally_add(tally *t, amount more, at_ceiling rule);
void weir_tally_remove(tally *t, amount less);

/** The adaptor's `free`. */
weir_status weir_tally_free(weir_resource *self, request *r);
/** Waits for frees that are on their way out. Call it before freeing the adaptor. */
void weir_tally_settle(tally *t);

/** Holds the count still until weir_tally_unlock(). */
tally_reading weir_tally_lock(tally *t);
/** Call it while locked, with a ceiling that is not below what is live. */
void weir_tally_set_ceiling(tally *t, amount ceiling);
void weir_tally_unlock(tally *t);

#endif
