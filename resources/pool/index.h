/**
 * From an address to the lane that has the live block there, and so to its region, in constant
 * time.
 *
 * Memory is assigned to a lane when the lane gets it, and stays so after it has left. So a lookup
 * gives a lane to search, and no promise. For that reason the index also owns all lanes: it reuses
 * them, and frees none before the pool's end.
 *
 * Locks: index_lane_at() needs none. The rest needs the pool's mutex.
 */
#ifndef WEIR_POOL_INDEX_H
#define WEIR_POOL_INDEX_H

#include "resources/pool/lane/lane.h"
#include "src/radix.h"

typedef struct lane_index {
    radix by_offset;
    list unused_lanes;
} lane_index;

void weir_index_init(lane_index *index);

/** All lanes must have been dropped. */
void weir_index_destroy(lane_index *index);

/** A closed, zeroed lane, or NULL if host memory is short. */
lane *weir_index_new_lane(lane_index *index);

/** Resets a closed lane, and keeps it for reuse. */
void weir_index_drop_lane(lane_index *index, lane *l);

/** `l` may be NULL. False if host memory is short. */
bool weir_index_assign(lane_index *index, heap_range range, lane *l);

static inline lane *index_lane_at(const lane_index *index, uint64_t offset) {
    return radix_get(&index->by_offset, offset);
}

#endif
