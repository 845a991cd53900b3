/*
 * Brings free memory to a lane that lacks a block.
 *
 * Idle memory in a lane merges with the blocks that the lane frees, and then looks busy for as long
 * as the stream is behind the host. So once any stream has been seen to lag, a lane gets only what
 * it lacks. Until then it gets all there is of a large tier.
 */
#include "resources/pool/region/region.h"

enum {
    MANY_BLOCKS = 64,
    LEAST_DRAW = (16 << 10) / GRANULE,
};

static bool takes_whole_ranges(const region *g, const lane *l, size_tier tier) {
    return tier >= TIER_LARGE && !g->streams_lag && l->kind == LANE_STREAM;
}

/* How much a lane takes for a block, from a range that has more. */
static uint64_t draw_size(const region *g, const lane *l, block_shape shape, size_tier tier) {
    uint64_t need = (uint64_t)shape.size + shape.alignment - 1;
    uint64_t has = l->heaps[tier] ? l->heaps[tier]->heap.size : 0;
    /* On borrowed handles each draw may keep a large one from going back, so there are few. */
    if (tier == TIER_TINY && g->setup.is_prefilled) {
        return max_of(need + (3 * min_of(has, PAGE_GRANULES)), UINT64_C(4) * LEAST_DRAW);
    }
    if (tier < TIER_LARGE) {
        return max_of(need + (has / 4), LEAST_DRAW);
    }
    if (takes_whole_ranges(g, l, tier)) {
        return UINT64_MAX;
    }
    /* A lane of many blocks would otherwise come back for each of them. */
    return need + (l->allocations > l->frees + MANY_BLOCKS ? l->live_bytes / GRANULE / 8 : 0);
}

static heap_range front_of(heap_range range, uint64_t size) {
    range.size = (uint32_t)min_of(range.size, size);
    return range;
}

static heap_range back_of(heap_range range, uint64_t size) {
    size = min_of(range.size, size);
    return (heap_range){range_end(range) - size, (uint32_t)size, range.zone};
}

static heap_block *cut_range(lane *l, size_tier tier, heap_block *range, block_shape shape) {
    heap *h = lane_heap_of(l, tier);
    return range && heap_fits(range, shape.size, shape.alignment) && heap_reserve(h)
               ? weir_heap_take(h, range, shape.size, shape.alignment)
               : NULL;
}

/*
 * From an idle heap, or from another heap of the same lane. The memory keeps its epoch.
 * Small blocks that borrow large memory, and medium ones that borrow huge memory, take it from the
 * far end of the largest range. So they stay together, and away from larger blocks, which are cut
 * from the front.
 */
static heap_block *draw_from(region *g, heap *from, lane *l, block_shape shape, size_tier tier) {
    heap_block *range = weir_heap_find(from, shape.size, shape.alignment, true);
    if (!range) {
        return NULL;
    }
    uint64_t size = draw_size(g, l, shape, tier);
    heap_block *largest = weir_heap_next_down(from, NULL);
    size_tier lender = tier_of_zone(largest->zone);
    bool borrows = tier < TIER_LARGE ? lender >= TIER_LARGE
                                     : lender == TIER_HUGE && heap_is_medium(shape.size);
    bool at_far_end = borrows && size <= largest->size;
    range = at_far_end ? largest : range;
    heap_range part = (at_far_end ? back_of : front_of)(heap_range_of(range), size);
    uint64_t epoch = range->epoch - (part.size <= (at_far_end ? range->old_tail : range->old_head));
    return cut_range(l, tier, weir_region_give_range(g, from, range, part, l, tier, epoch), shape);
}

heap_block *weir_region_draw(region *g, lane *l, block_shape shape, size_tier from,
                             size_tier tier) {
    return draw_from(g, &g->idle[from], l, shape, tier);
}

heap_block *weir_region_take_own(region *g, lane *l, block_shape shape, size_tier from) {
    heap *h = lane_heap_of(l, from);
    if (!h || from == usual_tier(shape)) {
        return NULL;
    }
    weir_heap_flush(h);
    return draw_from(g, h, l, shape, usual_tier(shape));
}

static bool touches_free_range(const heap *h, const heap_block *range) {
    return h && (weir_heap_free_at_edge(h, range->start, HEAP_CLOSES, range->zone) ||
                 weir_heap_free_at_edge(h, range->start + range->size, HEAP_OPENS, range->zone));
}

/* Takes the idle ranges that border on the lane's free ones, until together they fit. Those that
 * border on a hole come along, since growth can build on them. */
static heap_block *join_neighbours(region *g, lane *l, block_shape shape, size_tier tier,
                                   size_t looks) {
    heap *idle = &g->idle[region_home_tier(g, tier)];
    heap_block *block = NULL;
    for (heap_block *range = weir_heap_next_down(idle, NULL), *next = NULL;
         range && !block && looks-- > 0; range = next) {
        next = weir_heap_next_down(idle, range);
        if (touches_free_range(lane_heap_of(l, tier), range) ||
            (tier >= TIER_LARGE && touches_free_range(&g->addresses.holes, range))) {
            heap_block *merged =
                weir_region_give_range(g, idle, range, heap_range_of(range), l, tier, 0);
            block = cut_range(l, tier, merged, shape);
        }
    }
    return block;
}

void weir_region_draw_all(region *g, lane *l, size_tier tier, size_t most_ranges) {
    heap *idle = &g->idle[tier];
    heap_block *range = NULL;
    while (most_ranges-- > 0 && (range = weir_heap_next_down(idle, NULL)) &&
           weir_region_give_range(g, idle, range, heap_range_of(range), l, tier, 0)) {
    }
}

static heap_block *draw_idle(region *g, lane *l, block_shape shape, size_tier tier) {
    heap_block *block = NULL;
    if (takes_whole_ranges(g, l, tier)) {
        weir_region_draw_all(g, l, tier, QUICK_RANGES);
        block = weir_lane_cut(l, shape);
    }
    block = block ? block : weir_region_draw(g, l, shape, tier, tier);
    if (!block && tier < TIER_LARGE && region_shares_tiers(g)) {
        block = weir_region_draw(g, l, shape, TIER_LARGE, tier);
        block = block ? block : weir_region_take_own(g, l, shape, TIER_LARGE);
    }
    return block;
}

static heap_block *take_from_tier(region *g, lane *l, block_shape shape, size_tier tier) {
    /* Large blocks fit best with all the choice. Small ones are not worth others' misses. */
    heap_block *block = tier < TIER_LARGE ? draw_idle(g, l, shape, tier) : NULL;
    if (!block) {
        weir_region_collect_some(g, l, tier, false);
        block = draw_idle(g, l, shape, tier);
    }
    /* Other threads' lanes come last, since each may have to miss in turn. */
    while (!block && weir_region_collect_some(g, l, tier, true)) {
        block = draw_idle(g, l, shape, tier);
    }
    return block ? block : join_neighbours(g, l, shape, tier, QUICK_RANGES);
}

heap_block *weir_region_take_idle(region *g, lane *l, block_shape shape) {
    heap_block *block = weir_lane_cut(l, shape);
    if (!block && shape.size >= HUGE_FROM && g->tier_bytes[TIER_HUGE]) {
        block = take_from_tier(g, l, shape, TIER_HUGE);
    }
    return block ? block : take_from_tier(g, l, shape, usual_tier(shape));
}

/* Brings back what the lane's other heaps have borrowed from a tier, so that it merges again. */
static void reunite(region *g, lane *l, size_tier tier) {
    for (int from = 0; from < TIERS; from++) {
        heap *h = from == (int)tier ? NULL : lane_heap_of(l, from);
        for (heap_block *range = h ? weir_heap_next_down(h, NULL) : NULL, *next = NULL; range;
             range = next) {
            next = weir_heap_next_down(h, range);
            if (tier_of_zone(range->zone) == region_home_tier(g, tier)) {
                weir_region_give_range(g, h, range, heap_range_of(range), l, tier, range->epoch);
            }
        }
    }
}

/* Of a large range the donor keeps half, or two lanes would rob each other without end. */
static heap_range portion_of(const region *g, const lane *l, heap_range part, block_shape shape) {
    size_tier tier = usual_tier(shape);
    uint64_t size = tier < TIER_LARGE
                        ? draw_size(g, l, shape, tier)
                        : max_of((uint64_t)shape.size + shape.alignment - 1, part.size / 2);
    return back_of(part, size);
}

/* Moves a donor's fenced ranges, the largest first, until one fits. */
static heap_block *take_fenced(region *g, lane *l, block_shape shape, heap *from,
                               weir_stream waiter) {
    lane *donor = lane_of_heap(from);
    size_tier tier = usual_tier(shape);
    bool waits = false;
    heap_block *block = NULL;
    for (heap_block *range = weir_heap_next_down(from, NULL), *next = NULL; range && !block;
         range = next) {
        next = weir_heap_next_down(from, range);
        heap_range part = weir_heap_part_until(range, fences_newest_epoch(&donor->fences));
        if (!part.size) {
            continue;
        }
        if (!waits && weir_fences_make_stream_wait(&donor->fences, waiter) != WEIR_OK) {
            break;
        }
        waits = true;
        part = portion_of(g, l, part, shape);
        block = cut_range(l, tier, weir_region_give_range(g, from, range, part, l, tier, l->epoch),
                          shape);
    }
    weir_region_count_lane(g, donor);
    return block || !waits ? block : join_neighbours(g, l, shape, tier, SIZE_MAX);
}

static heap_block *take_busy(region *g, lane *l, block_shape shape, bool any_tier,
                             weir_stream waiter) {
    LIST_EACH(lane, donor, &g->lanes, in_region) {
        for (int tier = 0; donor != l && donor->fences.count > 0 && tier < TIERS; tier++) {
            heap *from =
                any_tier || tier == (int)usual_tier(shape) ? lane_heap_of(donor, tier) : NULL;
            heap_block *block = from ? take_fenced(g, l, shape, from, waiter) : NULL;
            if (block) {
                return block;
            }
        }
    }
    return NULL;
}

heap_block *weir_region_take_any(region *g, lane *l, block_shape shape, bool any_tier,
                                 const weir_stream *waiter) {
    size_tier tier = usual_tier(shape);
    any_tier = any_tier || region_shares_tiers(g);
    weir_region_collect_all(g);
    reunite(g, l, tier);
    heap_block *block = weir_lane_cut(l, shape);
    block = block ? block : weir_region_draw(g, l, shape, region_home_tier(g, tier), tier);
    block = block ? block : join_neighbours(g, l, shape, tier, SIZE_MAX);
    for (int from = 0; any_tier && !block && from < TIERS; from++) {
        block = weir_region_draw(g, l, shape, (size_tier)from, tier);
        block = block ? block : weir_region_take_own(g, l, shape, (size_tier)from);
    }
    return block || !waiter || l->serves_cpu ? block : take_busy(g, l, shape, any_tier, *waiter);
}
