/* Idle memory meets in the idle heaps, where it merges, and fits blocks as if there were one lane.
 */
#include "resources/pool/region/region.h"

enum {
    /* A miss gives up after this many lanes that had nothing for it. */
    MOST_FRUITLESS = 32,
    /* A stream keeps this much of a small tier, or streams in turn would miss at every turn. */
    KEPT_SIZE = (64 << 10) / GRANULE,
};

void weir_region_collect_all(region *g) {
    weir_region_release_pending(g, true);
    weir_region_end_captures(g);
    LIST_EACH(lane, l, &g->lanes, in_region) {
        if (l->kind == LANE_CAPTURE) {
            continue;
        }
        weir_fences_poll(&l->fences);
        weir_region_adopt_pending(g, l, true);
        for (int tier = 0; tier < TIERS; tier++) {
            weir_region_collect_heap(g, l, (size_tier)tier, true);
        }
        weir_region_count_lane(g, l);
        weir_region_offer_lane(g, l);
    }
}

/* A library's memory became idle by a wait, which was made for just that. */
static bool is_other_threads(const lane *l) {
    return lane_has_fences(l) && !pthread_equal(l->thread, pthread_self());
}

typedef enum visit_result { VISIT_GAVE, VISIT_LATER, VISIT_DONE } visit_result;

static visit_result visit(region *g, lane_heap *h, size_tier tier) {
    lane *l = h->lane;
    if (l->kind == LANE_STREAM && tier < TIER_LARGE && h->heap.size <= KEPT_SIZE) {
        return VISIT_DONE;
    }
    if (lane_has_fences(l)) {
        if (!weir_region_note_visit(g, l)) {
            return VISIT_LATER; /* Robbing it would only make it miss next. */
        }
        weir_fences_poll(&l->fences);
        g->streams_lag |= l->fences.count > 0;
    }
    if (weir_region_collect_heap(g, l, tier, false)) {
        return VISIT_GAVE;
    }
    return l->fences.count > 0 && heap_has_free(&h->heap) ? VISIT_LATER : VISIT_DONE;
}

/* A donor with nothing more to come leaves the list, until it makes a call or a wait offers it. */
bool weir_region_collect_some(region *g, const lane *taker, size_tier tier, bool other_threads) {
    list later;
    list_init(&later);
    bool moved = false;
    size_t fruitless = 0;
    for (lane_heap *h = NULL; fruitless < MOST_FRUITLESS && !(moved && other_threads) &&
                              (h = LIST_POP(lane_heap, &g->donors[tier], in_donors));) {
        bool is_asked = h->lane != taker && is_other_threads(h->lane) == other_threads;
        visit_result result = is_asked ? visit(g, h, tier) : VISIT_LATER;
        moved |= result == VISIT_GAVE;
        fruitless += result == VISIT_LATER;
        if (result != VISIT_DONE && heap_has_free(&h->heap)) {
            list_append(&later, &h->in_donors);
        }
    }
    list_append_all(&g->donors[tier], &later);
    return moved;
}
