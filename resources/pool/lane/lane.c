#include "resources/pool/lane/lane.h"

#include <stdlib.h>

static void set_open(lane *l, bool is_open) {
    lane_slot *slot = slot_of(l);
    if (slot->is_open != is_open) {
        spin_acquire(&slot->lock);
        slot->is_open = is_open;
        spin_release(&slot->lock);
    }
}

void weir_lane_open(lane *l) {
    set_open(l, true);
}

void weir_lane_close(lane *l) {
    set_open(l, false);
}

void weir_lane_reset(lane *l) {
    for (int tier = 0; tier < TIERS; tier++) {
        if (l->heaps[tier]) {
            list_remove(&l->heaps[tier]->in_donors);
            weir_heap_destroy(lane_heap_of(l, tier));
            free(l->heaps[tier]);
        }
    }
    list *const nodes[] = {&l->in_region, &l->in_waiting, &l->in_sizes, &l->in_capture,
                           &l->in_touched};
    for (size_t i = 0; i < sizeof nodes / sizeof *nodes; i++) {
        list_remove(nodes[i]);
    }
    weir_fences_clear(&l->fences);
    weir_queue_destroy(&l->waiting);
    weir_capture_point_destroy(&l->last_call);
    *l = (lane){.kind = LANE_UNUSED};
}

heap *weir_lane_reserve(lane *l, size_tier tier) {
    if (!l->heaps[tier]) {
        lane_heap *made = malloc(sizeof *made);
        if (!made || !weir_heap_init(&made->heap, tier_least_size(tier))) {
            free(made);
            return NULL;
        }
        made->heap.epoch = l->epoch;
        /* The cache would give a repeated step's small blocks new addresses each time, and
         * torch.compile records another graph for each set of them. */
        made->heap.merges_at_once = l->library == WEIR_LIBRARY_PYTORCH;
        made->lane = l;
        made->tier = tier;
        made->in_donors = (list){};
        l->heaps[tier] = made;
    }
    return heap_reserve(lane_heap_of(l, tier)) ? lane_heap_of(l, tier) : NULL;
}

static heap_block *cut_from(heap *h, block_shape shape) {
    if (!h || !heap_reserve(h)) {
        return NULL;
    }
    heap_block *block = weir_heap_alloc(h, shape.size, shape.alignment);
    if (block) {
        return block;
    }
    weir_heap_flush(h);
    heap_block *range = weir_heap_find(h, shape.size, shape.alignment, true);
    return range ? weir_heap_take(h, range, shape.size, shape.alignment) : NULL;
}

heap_block *weir_lane_cut(lane *l, block_shape shape) {
    heap_block *block =
        shape.size >= HUGE_FROM ? cut_from(lane_heap_of(l, TIER_HUGE), shape) : NULL;
    return block ? block : cut_from(lane_heap_of(l, usual_tier(shape)), shape);
}

block_place weir_lane_find(lane *l, uint64_t offset) {
    block_place at = {l, NULL, NULL};
    for (int tier = 0; tier < TIERS && !at.block; tier++) {
        at.heap = lane_heap_of(l, tier);
        at.block = at.heap ? weir_heap_lookup(at.heap, offset) : NULL;
    }
    return at;
}

block_place weir_lane_find_around(lane *l, uint64_t offset, uint64_t reach) {
    /* The search of the large heap may be the longest, so it comes last. */
    static const size_tier order[TIERS] = {TIER_TINY, TIER_SMALL, TIER_HUGE, TIER_LARGE};
    block_place at = {l, NULL, NULL};
    for (int i = 0; i < TIERS && !at.block; i++) {
        uint64_t longest = order[i] < TIER_LARGE ? tier_least_size(order[i] + 1) : reach;
        at.heap = lane_heap_of(l, order[i]);
        at.block = at.heap ? weir_heap_block_around(at.heap, offset, longest) : NULL;
    }
    return at;
}

uint64_t weir_lane_end_epoch(lane *l) {
    for (int tier = 0; tier < TIERS; tier++) {
        if (l->heaps[tier]) {
            weir_heap_end_epoch(lane_heap_of(l, tier));
        }
    }
    l->pending_size = 0;
    l->abandoned_size = 0;
    return l->epoch++;
}

uint64_t weir_lane_unfenced(const lane *l) {
    uint64_t size = l->pending_size;
    for (int tier = 0; tier < TIERS; tier++) {
        size += l->heaps[tier] ? l->heaps[tier]->heap.fresh_size : 0;
    }
    return size;
}

bool weir_lane_is_busy(const lane *l) {
    bool has_freed = l->pending_blocks || !queue_is_empty(&l->waiting);
    for (int tier = 0; tier < TIERS; tier++) {
        has_freed = has_freed || (l->heaps[tier] && heap_has_free(lane_heap_of(l, tier)));
    }
    return has_freed && (l->kind == LANE_STREAM || l->kind == LANE_UNORDERED) &&
           (weir_lane_unfenced(l) || l->fences.passed + 1 < l->epoch);
}

uint32_t weir_lane_largest_free(const lane *l) {
    uint64_t largest = 0;
    for (int tier = 0; tier < TIERS; tier++) {
        largest = max_of(largest, l->heaps[tier] ? weir_heap_largest(lane_heap_of(l, tier)) : 0);
    }
    return (uint32_t)largest;
}

static lane *end_pending(const heap_block *block) {
    if (block->pending.sanitized) {
        weir_driver.sanitizer_remove_block(pointer_to(block->start));
    }
    lane *home = lane_of_heap(block->pending.heap);
    home->pending_blocks--;
    return home;
}

lane *weir_lane_end_wait(heap_block *block) {
    if (--block->pending.waits > 0) {
        return lane_of_heap(block->pending.heap);
    }
    lane *home = end_pending(block);
    weir_heap_release(block->pending.heap, block, block->pending.epoch);
    return home;
}

heap_range weir_lane_remove_pending(heap_block *block) {
    end_pending(block);
    return weir_heap_remove_live(block->pending.heap, block);
}
