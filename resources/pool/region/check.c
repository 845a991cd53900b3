/* A region's invariants. */
#include "resources/pool/region/region.h"
#include "src/rules.h"

typedef struct sums {
    uint64_t tier_sizes[TIERS];
    uint64_t waits; /* That pending blocks count, less those that queues hold. */
    uint64_t live_blocks;
    size_t live_bytes, stream_lanes;
} sums;

static const char *check_span(region *g, heap_range span, sums *sum) {
    sum->tier_sizes[tier_of_zone(span.zone)] += span.size;
    RULE(weir_backing_contains(g->backing, span.start));
    RULE(weir_backing_contains(g->backing, range_end(span) - 1));
    return NULL;
}

static const char *check_block(region *g, lane *l, heap *h, heap_block *block) {
    RULE(index_lane_at(g->setup.index, block->start) == l);
    RULE(index_lane_at(g->setup.index, block->start + block->size - 1) == l);
    if (block->state == HEAP_LIVE) {
        RULE(block->tenant.owner && block->tenant.bytes <= block->size * GRANULE);
        RULE(weir_lane_find_around(l, block->start + block->size - 1, block->size).block == block);
    } else if (block->state == HEAP_PENDING) {
        RULE(block->pending.heap == h && block->pending.epoch <= l->epoch);
        RULE(block->pending.waits > 0);
    } else if (l->serves_cpu) {
        RULE(block->state == HEAP_FREE &&
             (block->epoch <= l->fences.passed || l->kind == LANE_CAPTURE));
    }
    return NULL;
}

static const char *check_queue(region *g, const block_queue *q, const lane *l, sums *sum) {
    uint64_t epoch = 0;
    for (size_t i = q->first; i < q->end; i++) {
        const heap_block *block = q->items[i].block;
        sum->waits--;
        RULE(block->state == HEAP_PENDING && lane_of_heap(block->pending.heap)->region == g);
        RULE(!l || (epoch <= q->items[i].epoch && q->items[i].epoch <= l->epoch));
        epoch = q->items[i].epoch;
    }
    return NULL;
}

/* `l` is NULL for an idle heap. */
static const char *check_heap(region *g, lane *l, heap *h, sums *sum, size_t *pending_blocks) {
    RULES(weir_heap_check(h));
    for (heap_block *span = NULL; (span = weir_heap_next(h, HEAP_OPENS, span));) {
        heap_block *block = span->right;
        for (; block->state != HEAP_CLOSES; block = block->right) {
            RULE(l || (block->state == HEAP_FREE && block->epoch == 0));
            RULES(l ? check_block(g, l, h, block) : NULL);
            sum->live_bytes += block->state == HEAP_LIVE ? block->tenant.bytes : 0;
            sum->live_blocks += block->state == HEAP_LIVE;
            sum->waits += block->state == HEAP_PENDING ? block->pending.waits : 0;
            *pending_blocks += block->state == HEAP_PENDING;
        }
        RULE(l || h == &g->idle[tier_of_zone(span->zone)]);
        RULES(check_span(
            g, (heap_range){span->start, (uint32_t)(block->start - span->start), span->zone}, sum));
    }
    return NULL;
}

static const char *check_lane(region *g, lane *l, sums *sum) {
    size_t live_before = sum->live_bytes;
    size_t pending_blocks = 0;
    RULE(l->region == g && l->kind != LANE_UNUSED && !slot_of(l)->is_open);
    RULE((l->kind == LANE_CAPTURE) == (l->capture != NULL));
    RULE(l->kind != LANE_STREAM || region_find_lane(g, l->id) == l);
    RULE(l->kind == LANE_SYNC || fences_newest_epoch(&l->fences) < l->epoch);
    RULE(lane_has_fences(l) || l->fences.count == 0);
    for (int tier = 0; tier < TIERS; tier++) {
        heap *h = lane_heap_of(l, tier);
        RULE(!h || (h->epoch == l->epoch && lane_of_heap(h) == l));
        RULES(h ? check_heap(g, l, h, sum, &pending_blocks) : NULL);
    }
    RULE(l->live_bytes == sum->live_bytes - live_before && l->pending_blocks == pending_blocks);
    RULE(l->counted.live_bytes == l->live_bytes);
    sum->stream_lanes += l->kind == LANE_STREAM;
    return check_queue(g, &l->waiting, l, sum);
}

static const char *check_totals(const region *g, const sums *sum) {
    size_t held_bytes = 0;
    for (int tier = 0; tier < TIERS; tier++) {
        held_bytes += g->tier_bytes[tier];
        RULE(sum->tier_sizes[tier] * GRANULE <= g->tier_bytes[tier]);
        RULE(sum->tier_sizes[tier] * GRANULE == g->tier_bytes[tier] || g->exchanges > 0);
    }
    RULE(held_bytes == g->budget.held_bytes);
    RULE(sum->waits == 0 || g->exchanges > 0);
    RULE(sum->live_bytes == g->totals.live_bytes && sum->live_bytes == g->budget.live_bytes);
    RULE(sum->live_blocks == g->totals.allocations - g->totals.frees);
    RULE(sum->stream_lanes == g->stream_lanes);
    return NULL;
}

const char *weir_region_check(region *g) {
    sums sum = {};
    LIST_EACH(lane, l, &g->lanes, in_region) {
        RULES(check_lane(g, l, &sum));
    }
    for (int tier = 0; tier < TIERS; tier++) {
        RULES(check_heap(g, NULL, &g->idle[tier], &sum, &(size_t){}));
    }
    LIST_EACH(loose_range, loose, &g->loose, node) {
        RULES(check_span(g, loose->range, &sum));
    }
    LIST_EACH(capture, c, &g->captures, node) {
        RULES(check_queue(g, &c->waiting, NULL, &sum));
    }
    RULES(check_queue(g, &g->exported, NULL, &sum));
    RULES(weir_heap_check(&g->addresses.holes));
    return check_totals(g, &sum);
}
