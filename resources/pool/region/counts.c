/* A region's totals over its lanes, and its lists of lanes worth a visit. Each is kept up to date
 * one lane at a time, so that no call has to look at all of them. */
#include "resources/pool/region/region.h"

static lane_counts counts_of(const lane *l) {
    lane_counts counts = {
        .live_bytes = l->live_bytes, .allocations = l->allocations, .frees = l->frees};
    bool is_unordered = l->kind == LANE_UNORDERED;
    if (lane_has_fences(l) || is_unordered) {
        counts.unfenced_bytes = weir_lane_unfenced(l) * GRANULE;
        counts.abandoned_bytes =
            min_of(counts.unfenced_bytes, is_unordered ? SIZE_MAX : l->abandoned_size * GRANULE);
    }
    if (is_unordered || (l->kind == LANE_STREAM && l->library)) {
        uint64_t size = 0;
        for (int tier = 0; tier < TIERS; tier++) {
            size += l->heaps[tier] ? l->heaps[tier]->heap.size : 0;
        }
        counts.unproven_bytes = (size * GRANULE) - l->live_bytes;
    }
    return counts;
}

void weir_region_count_lane(region *g, lane *l) {
    lane_counts now = counts_of(l);
    const lane_counts *before = &l->counted;
    g->totals.live_bytes += now.live_bytes - before->live_bytes;
    g->totals.allocations += now.allocations - before->allocations;
    g->totals.frees += now.frees - before->frees;
    g->totals.unfenced_bytes += now.unfenced_bytes - before->unfenced_bytes;
    g->totals.abandoned_bytes += now.abandoned_bytes - before->abandoned_bytes;
    g->totals.unproven_bytes += now.unproven_bytes - before->unproven_bytes;
    g->unproven_bytes[l->library] += now.unproven_bytes - before->unproven_bytes;
    l->counted = now;
    l->high_bytes = l->live_bytes;
    if (l->kind != LANE_CAPTURE) {
        list_append(&g->unmeasured, &l->in_sizes);
    }
}

void weir_region_offer_lane(region *g, lane *l) {
    if (l->kind == LANE_CAPTURE) {
        return;
    }
    for (int tier = 0; tier < TIERS; tier++) {
        lane_heap *h = l->heaps[tier];
        if (h && !h->in_donors.next && heap_has_free(&h->heap)) {
            list_append(&g->donors[tier], &h->in_donors);
        }
    }
    if (!l->in_waiting.next && !queue_is_empty(&l->waiting)) {
        list_append(&g->waiting_lanes, &l->in_waiting);
    }
    list_append(&g->unmeasured, &l->in_sizes);
}

void weir_region_pass_epoch(region *g, lane *l, uint64_t epoch) {
    if (epoch) {
        weir_fences_pass(&l->fences, epoch);
        weir_region_count_lane(g, l);
        weir_region_offer_lane(g, l);
    }
}

/* Lanes are listed by the power of two of their largest free range. */
size_t weir_region_largest_free(region *g) {
    enum { MOST_LANES = 64 };
    LIST_EACH(lane, l, &g->unmeasured, in_sizes) {
        l->largest_free = weir_lane_largest_free(l);
        int bits = l->largest_free ? SIZE_BITS - __builtin_clz(l->largest_free) : 0;
        list_append(&g->by_largest_free[bits], &l->in_sizes);
    }
    int bits = SIZE_BITS;
    while (bits > 0 && list_is_empty(&g->by_largest_free[bits])) {
        bits--;
    }
    uint64_t largest = 0;
    int looks = 0;
    LIST_EACH(lane, l, &g->by_largest_free[bits], in_sizes) {
        largest = max_of(largest, l->largest_free);
        if (++looks == MOST_LANES) {
            break;
        }
    }
    for (int tier = 0; tier < TIERS; tier++) {
        largest = max_of(largest, weir_heap_largest(&g->idle[tier]));
    }
    return largest * GRANULE;
}
