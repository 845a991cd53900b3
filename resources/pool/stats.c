/* Adds up the lanes' counts. */
#include "resources/pool/pool.h"

/*
 * Lanes share no counter, so the true peak of their sum is not known. The sum of their own peaks
 * since the last count bounds it, and a count happens whenever memory may move between lanes.
 */
pool_census weir_pool_count(pool *p) {
    pool_census census = {0};
    weir_stats *stats = &census.stats;
    size_t high_bytes = 0;
    for (lane *l = p->lanes; l; l = l->next) {
        lane_visit(p, l);
    }
    for (lane *l = p->lanes; l; l = l->next) {
        stats->live_bytes += l->live_bytes;
        stats->live_blocks += l->allocations - l->frees;
        stats->allocations += l->allocations;
        census.stranded_bytes += min_of(l->abandoned, l->heap.fresh_size) * GRANULE;
        high_bytes += l->high_bytes;
        l->high_bytes = l->live_bytes;
        l->calls_at_count = l->allocations + l->frees;
        lane_unvisit(p, l);
    }
    p->peak_live_bytes = max_of(p->peak_live_bytes, min_of(high_bytes, p->peak_held_bytes));
    stats->peak_live_bytes = p->peak_live_bytes;
    stats->held_bytes = p->held_bytes;
    stats->peak_held_bytes = p->peak_held_bytes;
    return census;
}

size_t weir_pool_largest_free(pool *p) {
    uint64_t largest = 0;
    for (lane *l = p->lanes; l; l = l->next) {
        if (l->kind != LANE_UNUSED && l->kind != LANE_CAPTURE) {
            lane_visit(p, l);
            largest = max_of(largest, weir_heap_largest(&l->heap));
            lane_unvisit(p, l);
        }
    }
    return largest * GRANULE;
}

void weir_pool_add_held(pool *p, size_t bytes) {
    p->held_bytes += bytes;
    p->peak_held_bytes = max_of(p->peak_held_bytes, p->held_bytes);
}
