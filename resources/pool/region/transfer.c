/* Every move of memory from one heap to another. Each keeps the index right. */
#include <stdlib.h>

#include "resources/pool/region/region.h"

/* The heap that is to get the range, once nothing can fail any more. */
static heap *prepare(region *g, heap *from, heap_range range, lane *to, size_tier tier) {
    heap *h = weir_lane_reserve(to, tier);
    if (!h || !heap_reserve(from) || !weir_index_assign(g->setup.index, range, to)) {
        return NULL;
    }
    h->groups = g->has_large_handles; /* On others, scattered blocks pin too little to matter. */
    return h;
}

heap_block *weir_region_give_range(region *g, heap *from, heap_block *range, heap_range part,
                                   lane *to, size_tier tier, uint64_t epoch) {
    heap *h = prepare(g, from, part, to, tier);
    if (!h) {
        return NULL;
    }
    weir_heap_remove(from, range, part);
    return weir_heap_insert(h, part, epoch);
}

static bool make_idle(region *g, heap *from, heap_block *range, heap_range part) {
    heap *idle = &g->idle[tier_of_zone(part.zone)];
    if (!heap_reserve(from) || !heap_reserve(idle)) {
        return false;
    }
    weir_heap_remove(from, range, part);
    weir_heap_insert(idle, part, 0);
    return true;
}

static bool collect_ranges(region *g, heap *h, uint64_t passed, size_t looks) {
    bool moved = false;
    for (heap_block *range = weir_heap_next_down(h, NULL), *next = NULL; range && looks-- > 0;
         range = next) {
        next = weir_heap_next_down(h, range);
        heap_range part = weir_heap_part_until(range, passed);
        moved |= part.size && make_idle(g, h, range, part);
    }
    return moved;
}

bool weir_region_collect_heap(region *g, lane *l, size_tier tier, bool thorough) {
    heap *h = lane_heap_of(l, tier);
    if (!h) {
        return false;
    }
    weir_heap_flush(h);
    bool moved = collect_ranges(g, h, l->fences.passed, thorough ? SIZE_MAX : QUICK_RANGES);
    /* A range may have an idle part at each end. */
    while (thorough && moved && collect_ranges(g, h, l->fences.passed, SIZE_MAX)) {
    }
    if (moved) {
        weir_region_count_lane(g, l);
    }
    return moved;
}

bool weir_region_give_block(region *g, block_place *at, lane *to) {
    heap *h = prepare(g, at->heap, heap_range_of(at->block), to, lane_tier_of(at->heap));
    if (!h) {
        return false;
    }
    struct heap_tenant tenant = at->block->tenant;
    at->lane->live_bytes -= tenant.bytes;
    *at =
        (block_place){to, h, weir_heap_insert_live(h, weir_heap_remove_live(at->heap, at->block))};
    at->block->tenant = tenant;
    lane_count_bytes(to, tenant.bytes, 0);
    return true;
}

bool weir_region_give_pending(region *g, heap_block *block, lane *to, uint64_t epoch) {
    heap *from = block->pending.heap;
    heap *h = prepare(g, from, heap_range_of(block), to, lane_tier_of(from));
    if (!h) {
        return false;
    }
    /* It counted as pending so far, and now counts in the heap. */
    to->pending_size = excess(to->pending_size, epoch == to->epoch ? block->size : 0);
    weir_heap_insert(h, weir_lane_remove_pending(block), epoch);
    return true;
}

heap_block *weir_region_absorb(region *g, loose_range *loose) {
    heap *idle = &g->idle[tier_of_zone(loose->range.zone)];
    if (loose->range.size && !heap_reserve(idle)) {
        list_append(&g->loose, &loose->node);
        return NULL;
    }
    heap_block *range = loose->range.size ? weir_heap_insert(idle, loose->range, 0) : NULL;
    list_remove(&loose->node);
    free(loose);
    return range;
}
