/** What the two sorts share. */
#ifndef WEIR_POLICIES_SORT_H
#define WEIR_POLICIES_SORT_H

#include "policies/job.h"

typedef struct sort_arrays {
    void *keys, *values;
    weir_element key;
    size_t value_size; /**< 0, 1, 2, 4 or 8. */
} sort_arrays;

/** Scratch for as many keys and values again. */
weir_status weir_sort_other_side(job *j, const sort_arrays *s, void *side[2]);

static inline void sort_aim(job *j, void *const from[2], void *const to[2]) {
    for (int i = 0; i < 2; i++) {
        j->a.in[i] = from[i];
        j->a.out[i] = to[i];
    }
}

/** Sorts the job's count of them, by the job's order. */
weir_status weir_sort_words(job *j, const sort_arrays *s, launch_turn turn);

weir_status weir_merge_sort(job *j, const sort_arrays *s, launch_turn turn);

#endif
