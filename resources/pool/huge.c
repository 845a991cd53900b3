/*
 * Huge blocks get huge handles, which makes tens of gigabytes quick to take and to give back. But a
 * smaller block on such a handle would keep all of it from going back, and no handle can be split.
 * So when smaller blocks need that memory, the region releases the handles, and grows with smaller
 * ones. Only memory that is still busy is cut up as it is.
 */
#include "resources/pool/pool.h"

enum {
    /* The large tier may grow up to this part of the huge one without disturbing it. */
    TOLERATED_PARTS = 32,
    /* A huge block builds on a free range of the large tier that has this part of its size. */
    WORTH_USING_PARTS = 4,
};

/* With less room than this left, every page may have to move. */
#define LEAST_ROOM_BYTES (16 * GIB)

size_tier weir_huge_choose_tier(const pool *p, const growth *plan) {
    const lane *l = plan->lane;
    block_shape shape = plan->shape;
    const region *g = l->region;
    if (shape.size < g->huge_from || p->base.upstream ||
        growth_room_left(p, plan) < LEAST_ROOM_BYTES) {
        return usual_tier(shape);
    }
    const heap *large = lane_heap_of(l, TIER_LARGE);
    uint64_t free_size =
        max_of(large ? weir_heap_largest(large) : 0, weir_heap_largest(&g->idle[TIER_LARGE]));
    return free_size < shape.size / WORTH_USING_PARTS ? TIER_HUGE : TIER_LARGE;
}

static void collect_huge_memory(pool *p, lane *l, const weir_stream *stream) {
    region *g = l->region;
    const heap *own = lane_heap_of(l, TIER_HUGE);
    if (own && heap_has_free(own)) {
        if (l->library) {
            weir_libraries_try_wait(p);
        } else if (stream) {
            weir_lane_query(l, *stream);
        }
        weir_region_collect_heap(g, l, TIER_HUGE, true);
    }
    weir_region_collect_some(g, l, TIER_HUGE, false);
    weir_region_collect_some(g, l, TIER_HUGE, true);
}

weir_status weir_huge_convert(pool *p, growth *plan, const weir_stream *stream,
                              heap_block **block) {
    lane *l = plan->lane;
    block_shape shape = plan->shape;
    region *g = l->region;
    if (g->tier_bytes[TIER_LARGE] + (shape.size * GRANULE) <=
            g->tier_bytes[TIER_HUGE] / TOLERATED_PARTS ||
        !g->tier_bytes[TIER_HUGE]) {
        return WEIR_OK;
    }
    collect_huge_memory(p, l, stream);
    const heap *idle = &g->idle[TIER_HUGE];
    const heap *own = lane_heap_of(l, TIER_HUGE);
    /* The program mixes such sizes with smaller ones, so it would only be converted again. */
    uint64_t largest = max_of(weir_heap_largest(idle), own ? weir_heap_largest(own) : 0);
    g->huge_from = max_of(g->huge_from, 2 * largest);

    list victims;
    list_init(&victims);
    size_t picked = weir_pool_pick_from_tier(g, TIER_HUGE, SIZE_MAX, &victims);
    TRY(weir_pool_exchange(p, &victims, NULL));
    plan->allowance += picked;
    *block = weir_region_draw(g, l, shape, TIER_HUGE, TIER_LARGE);
    *block = *block ? *block : weir_region_take_own(g, l, shape, TIER_HUGE);
    return WEIR_OK;
}
