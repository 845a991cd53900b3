#include "resources/pool/index.h"

#include <stdlib.h>

void weir_index_init(lane_index *index) {
    list_init(&index->unused_lanes);
}

void weir_index_destroy(lane_index *index) {
    for (lane *l = NULL; (l = LIST_POP(lane, &index->unused_lanes, in_region));) {
        free(slot_of(l));
    }
    weir_radix_destroy(&index->by_offset);
}

lane *weir_index_new_lane(lane_index *index) {
    lane *l = LIST_POP(lane, &index->unused_lanes, in_region);
    if (l) {
        return l;
    }
    lane_slot *slot = aligned_alloc(alignof(lane_slot), sizeof *slot);
    if (!slot) {
        return NULL;
    }
    *slot = (lane_slot){};
    return &slot->lane;
}

void weir_index_drop_lane(lane_index *index, lane *l) {
    weir_lane_reset(l);
    list_append(&index->unused_lanes, &l->in_region);
}

bool weir_index_assign(lane_index *index, heap_range range, lane *l) {
    if (!weir_radix_reserve(&index->by_offset)) {
        return false;
    }
    weir_radix_set(&index->by_offset, range.start, range.size, l);
    return true;
}
