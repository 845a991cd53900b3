/**
 * A running total under the job's operator. One running float would stop growing at 2^24 ones. So
 * it keeps totals of 256 elements, of 256 such totals, and so on, as the GPU's tiles do.
 */
#ifndef WEIR_POLICIES_HOST_TOTAL_H
#define WEIR_POLICIES_HOST_TOTAL_H

#include "policies/host/item.h"

enum { TOTAL_DIGIT_BITS = 8, TOTAL_LEVELS = 64 / TOTAL_DIGIT_BITS };

typedef struct running_total {
    const job *job;
    weir_element element;
    uint64_t count; /**< Each of its digits says how many parts a level holds. */
    item_room levels[TOTAL_LEVELS];
    item_room upper; /**< All levels but the first, together. */
} running_total;

static inline void total_start(running_total *t, const job *j, weir_element element) {
    t->job = j;
    t->element = element;
    t->count = 0;
}

void weir_total_add(running_total *t, item next);

/** Something must have been added. */
void weir_total_get(const running_total *t, item out);

#endif
