/* Ends the waits of pending blocks: for other streams, and for importers. */
#include "resources/pool/region/region.h"

/* A miss gives up after this many lanes or exports that had nothing for it. */
enum { MOST_FRUITLESS = 16 };

static void release_passed(region *g, lane *l) {
    for (const queued_block *next = NULL;
         (next = queue_peek(&l->waiting)) && next->epoch <= l->fences.passed;) {
        weir_region_offer_lane(g, weir_lane_end_wait(queue_pop(&l->waiting).block));
    }
}

/* Lanes that are still behind a fence go to the back, so that each gets its turn. */
static void poll_lanes(region *g, size_t most_fruitless) {
    list later;
    list_init(&later);
    for (lane *l = NULL;
         most_fruitless > 0 && (l = LIST_FIRST(lane, &g->waiting_lanes, in_waiting));) {
        size_t first = l->waiting.first;
        weir_fences_poll(&l->fences);
        release_passed(g, l);
        most_fruitless -= l->waiting.first == first;
        list_remove(&l->in_waiting);
        const queued_block *next = queue_peek(&l->waiting);
        if (next && next->epoch <= fences_newest_epoch(&l->fences)) {
            list_append(&later, &l->in_waiting);
        } else if (next && lane_has_fences(l)) {
            weir_region_note_visit(g, l); /* Its next call offers it again. */
        }
    }
    // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): this empties the local list.
    list_append_all(&g->waiting_lanes, &later);
}

static void poll_exports(region *g, size_t most_fruitless) {
    block_queue *q = &g->exported;
    for (size_t left = q->end - q->first; left > 0 && most_fruitless > 0 && queue_reserve(q, 1);
         left--) {
        queued_block item = queue_pop(q);
        if (weir_share_is_imported(item.share)) {
            queue_push(q, item);
            most_fruitless--;
        } else {
            weir_share_destroy(item.share);
            weir_region_offer_lane(g, weir_lane_end_wait(item.block));
        }
    }
}

void weir_region_release_pending(region *g, bool thorough) {
    poll_lanes(g, thorough ? SIZE_MAX : MOST_FRUITLESS);
    poll_exports(g, thorough ? SIZE_MAX : MOST_FRUITLESS);
    list loose;
    list_init(&loose);
    list_append_all(&loose, &g->loose);
    // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): each range leaves the local list.
    LIST_EACH(loose_range, range, &loose, node) {
        weir_region_absorb(g, range);
    }
}

static bool adopt(region *g, lane *l, queued_block item) {
    const struct heap_pending *pending = &item.block->pending;
    lane *home = lane_of_heap(pending->heap);
    bool only_waits_here = pending->waits == 1 && pending->epoch <= home->fences.passed;
    return only_waits_here && weir_region_give_pending(g, item.block, l, item.epoch);
}

void weir_region_adopt_pending(region *g, lane *l, bool thorough) {
    block_queue *q = &l->waiting;
    if (l->serves_cpu) {
        return;
    }
    size_t kept = thorough ? q->first : max_of(q->first, q->examined);
    for (size_t i = kept; i < q->end; i++) {
        if (!adopt(g, l, q->items[i])) {
            q->items[kept++] = q->items[i];
        }
    }
    q->examined = q->end = kept;
}

bool weir_region_abandon_queue(region *g, lane *l) {
    lane *to = g->unordered_lane;
    release_passed(g, l);
    while (!queue_is_empty(&l->waiting) && queue_reserve(&to->waiting, 1)) {
        heap_block *block = queue_pop(&l->waiting).block;
        lane *home = lane_of_heap(block->pending.heap);
        /* A wait for the device covers the work in its own lane too, which then is free to go. */
        if (block->pending.waits == 1 && weir_region_give_pending(g, block, to, to->epoch)) {
            weir_region_count_lane(g, home);
        } else {
            lane_add_waiting(to, block);
        }
    }
    return queue_is_empty(&l->waiting);
}

bool weir_region_is_imported(const region *g) {
    for (size_t i = g->exported.first; i < g->exported.end; i++) {
        if (weir_share_is_imported(g->exported.items[i].share)) {
            return true;
        }
    }
    return false;
}
