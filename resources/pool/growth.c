/* Grows a region for one block: chooses where, by how much, and what goes to make room. */
#include <stdlib.h>

#include "resources/pool/pool.h"
#include "src/clock.h"

enum {
    /* The driver charges by the handle, whatever its size, but only a whole idle one can go back.
     * So a handle of the large tier is at most this part of the room that is left. */
    HANDLES_PER_ROOM = 2048,
    MOST_LARGE_HANDLE = 8 * PAGE_GRANULES,
    /* A growth is rounded up by at most this part of what its tier holds. */
    STEPS_PER_HELD = 64,
    /* A reservation is this many times what its tier holds, and at most so many times the room. */
    ADDRESSES_PER_HELD = 32,
    ADDRESSES_PER_ROOM = 4,
    /* Moves that the pool chooses may take this part of the time. */
    TIME_PARTS = 50,
};

#define LEAST_CHUNK_BYTES (2 * MIB)
#define MOST_SPARE_CHUNK_BYTES GIB

/* Where to map, so that the new pages and the lane's free ranges beside them fit a block. */
typedef struct site {
    heap_block *hole;
    heap_range range;
    heap_block *anchors[2]; /* Those free ranges: below it and above it. */
    uint64_t end;           /* Of the block. The rest of the upper anchor is not needed. */
    bool continues_lane;    /* It starts where memory of the lane ends. */
} site;

/* The largest usual size of a large handle that is at most `most`, or else one page. */
static uint32_t pages_up_to(uint64_t most) {
    uint32_t size = MOST_LARGE_HANDLE;
    while (size > PAGE_GRANULES && size > most) {
        size /= 2;
    }
    return size;
}

uint32_t weir_pool_handle_size(size_t room_bytes, size_tier tier, size_t bytes) {
    if (tier != TIER_LARGE) {
        return tier == TIER_HUGE ? DRIVER_MOST_PAGES_BYTES / GRANULE : PAGE_GRANULES;
    }
    /* The room that is left halfway through. A vast growth hardly feels its own handles' size. */
    size_t room = max_of(excess(room_bytes, bytes / 2), bytes / 2);
    return pages_up_to(room / HANDLES_PER_ROOM / GRANULE);
}

static void consider(site *best, site other) {
    if (!best->hole || other.range.size < best->range.size ||
        (other.range.size == best->range.size && other.continues_lane && !best->continues_lane)) {
        *best = other;
    }
}

static void consider_hole(site *best, const heap *h, heap_block *hole, block_shape shape) {
    uint64_t start = hole->start;
    uint64_t end = start + hole->size;
    heap_block *below = weir_heap_free_at_edge(h, start, HEAP_CLOSES, hole->zone);
    heap_block *above = weir_heap_free_at_edge(h, end, HEAP_OPENS, hole->zone);
    uint64_t top = end + (above ? above->size : 0);
    uint64_t reach = round_up(below ? below->start : start, shape.alignment) + shape.size;
    if (reach > top) {
        return;
    }
    uint64_t size = min_of(round_up(max_of(excess(reach, start), 1), PAGE_GRANULES), hole->size);
    consider(best, (site){hole,
                          {start, (uint32_t)size, hole->zone},
                          {below, reach > end ? above : NULL},
                          reach,
                          weir_heap_span_ends_at(h, start, hole->zone)});
    uint64_t from = (top - shape.size) / shape.alignment * shape.alignment;
    if (above && from >= start && from < end) {
        size = round_up(end - from, PAGE_GRANULES);
        consider(best,
                 (site){hole, {end - size, (uint32_t)size, hole->zone}, {NULL, above}, top, false});
    }
}

/* The site that takes the fewest new pages; of equals, the one in the smallest hole. */
static site find_site(const region *g, const heap *h, const growth *plan) {
    const heap *holes = &g->addresses.holes;
    site best = {};
    for (heap_block *hole = weir_heap_first_from(holes, 1); hole;
         hole = weir_heap_next_up(holes, hole)) {
        if (tier_of_zone(hole->zone) == region_home_tier(g, plan->tier)) {
            consider_hole(&best, h, hole, plan->shape);
        }
    }
    return best;
}

/* A library's streams keep their memory. If they grew in turns, their ranges would be interleaved,
 * and could never merge. So one that would grow behind another starts a run of its own. */
static void keep_lanes_apart(const pool *p, const growth *plan, site *at) {
    const lane *l = plan->lane;
    const lane *neighbour = index_lane_at(&p->index, at->range.start - 1);
    uint64_t skip = (uint64_t)at->hole->size / 2 / PAGE_GRANULES * PAGE_GRANULES;
    if (l->library && plan->tier >= TIER_LARGE && !at->continues_lane && !at->anchors[1] &&
        neighbour && neighbour->library && stream_id_of(neighbour) != stream_id_of(l) &&
        skip >= UINT64_C(4) * at->range.size && plan->shape.alignment <= PAGE_GRANULES) {
        at->range.start += skip;
    }
}

static weir_status choose_site(pool *p, growth *plan, heap *h, site *at) {
    region *g = plan->lane->region;
    *at = find_site(g, h, plan);
    if (!at->hole) {
        size_tier tier = region_home_tier(g, plan->tier);
        uint64_t least = (uint64_t)plan->shape.size + plan->shape.alignment - 1;
        /* Free ranges cannot merge across two reservations, which costs large blocks most. */
        uint64_t first = (tier < TIER_LARGE ? 32 * MIB : GIB) / GRANULE;
        uint64_t scale = max_of(max_of(least, g->tier_bytes[tier] / GRANULE), first);
        uint64_t room = min_of(p->room_bytes, g->budget.max_bytes) / GRANULE;
        weir_status status =
            weir_addresses_reserve(&g->addresses, tier, least,
                                   min_of(ADDRESSES_PER_HELD * scale, ADDRESSES_PER_ROOM * room));
        plan->lacks_addresses = status == WEIR_OUT_OF_MEMORY;
        TRY(status);
        *at = find_site(g, h, plan);
    }
    if (!at->hole) {
        return WEIR_OUT_OF_MEMORY;
    }
    keep_lanes_apart(p, plan, at);
    return WEIR_OK;
}

/*
 * Grows in steps that follow the tier's size, so that a small pool stays small. Only a run of
 * blocks below the step is rounded up. A smaller block between larger ones thus gets a handle of
 * its own, and pins none of theirs if it outlives them.
 */
static uint32_t growth_step(const pool *p, region *g, const growth *plan, uint64_t held) {
    uint32_t step =
        (uint32_t)min_of(pages_up_to(held / STEPS_PER_HELD),
                         weir_pool_handle_size(growth_room_left(p, plan), TIER_LARGE, 0));
    if (plan->tier < TIER_LARGE) {
        return step;
    }
    bool is_run = max_of(plan->shape.size, g->last_grown_for) < step;
    g->last_grown_for = plan->shape.size;
    return is_run ? step : PAGE_GRANULES;
}

static uint32_t generous_size(const pool *p, const growth *plan, const site *at) {
    region *g = plan->lane->region;
    uint64_t held = g->tier_bytes[tier_of_zone(at->range.zone)] / GRANULE;
    uint64_t size = 0;
    uint64_t most = growth_room_left(p, plan) / GRANULE;
    if (p->base.upstream) {
        size = round_up(max_of(at->range.size, min_of(held / 4, MOST_SPARE_CHUNK_BYTES / GRANULE)),
                        LEAST_CHUNK_BYTES / GRANULE);
    } else {
        size = round_up(at->range.size, growth_step(p, g, plan, held));
        most = min_of(most / PAGE_GRANULES * PAGE_GRANULES,
                      at->hole->start + at->hole->size - at->range.start);
    }
    return (uint32_t)max_of(at->range.size, min_of(min_of(size, most), MOST_GRANULES));
}

/* The anchors are pending meanwhile, so that no other call takes them. */
static void hold_anchors(lane *l, heap *h, site *at) {
    for (int i = 0; i < 2; i++) {
        heap_block *anchor = at->anchors[i];
        if (anchor) {
            uint64_t epoch = anchor->epoch;
            at->anchors[i] = weir_heap_take(
                h, anchor, (uint32_t)min_of(anchor->size, at->end - anchor->start), 1);
            lane_hold((block_place){l, h, at->anchors[i]}, epoch, 1);
        }
    }
}

static void release_anchors(const site *at) {
    for (int i = 0; i < 2; i++) {
        if (at->anchors[i]) {
            weir_lane_end_wait(at->anchors[i]);
        }
    }
}

static size_t pick_own_victims(lane *l, size_t bytes, list *victims) {
    for (int tier = 0; tier < TIERS; tier++) {
        weir_region_collect_heap(l->region, l, (size_tier)tier, true);
    }
    return weir_pool_pick_victims(l->region, bytes, victims);
}

/* Picks idle units until both the region and the pool have room. False if there are too few. */
static bool make_room(pool *p, const growth *plan, size_t need, list *victims) {
    region *own = plan->lane->region;
    size_t region_lacks = excess(need, budget_left(&own->budget));
    size_t pool_lacks = excess(need, min_of(pool_room_left(p), plan->allowance));
    size_t wanted = pool_lacks;
    if (plan->was_refused) {
        /* For an upstream, any one chunk may make the difference. */
        pool_lacks = p->base.upstream ? max_of(pool_lacks, 1) : need;
        wanted = p->base.upstream ? SIZE_MAX : need;
    }
    size_t picked = pick_own_victims(plan->lane, max_of(wanted, region_lacks), victims);
    if (picked < region_lacks) {
        return false;
    }
    LIST_EACH(region, g, &p->regions, in_pool) {
        if (g != own && picked < wanted) {
            weir_region_collect_all(g);
            picked += weir_pool_pick_victims(g, wanted - picked, victims);
        }
    }
    return picked >= pool_lacks;
}

/* Blocks that outlive a library's turn drift through the shared range, until a large one finds no
 * gap. Idle pages then move to where the pool grows. Otherwise they move only when they must: the
 * holes that they leave make later fits worse. */
static bool chooses_to_move(const pool *p, const growth *plan, size_t need, list *victims) {
    enum { LEAST_PARTS = 32 };
    const region *g = plan->lane->region;
    if (!g->libraries_share || p->base.upstream ||
        need < max_of(64 * MIB, g->budget.held_bytes / LEAST_PARTS) ||
        now_ns() < p->moves_paid_at) {
        return false;
    }
    if (pick_own_victims(plan->lane, need, victims) < need / 2) {
        weir_pool_spare_victims(victims);
    }
    return !list_is_empty(victims);
}

/* Leaves the new memory loose. */
static weir_status acquire_site(pool *p, growth *plan, const site *at, loose_range *loose,
                                bool has_room) {
    region *g = plan->lane->region;
    size_t need = bytes_of(at->range);
    list victims;
    list_init(&victims);
    bool moves = has_room && chooses_to_move(p, plan, need, &victims);
    weir_status status =
        has_room || make_room(p, plan, need, &victims) ? WEIR_OK : WEIR_OUT_OF_MEMORY;
    if (status == WEIR_OK && !p->base.upstream) {
        status = weir_addresses_claim(&g->addresses, at->hole, at->range);
    }
    if (status != WEIR_OK) {
        weir_pool_spare_victims(&victims);
        return status;
    }
    loose->range = at->range;
    acquisition gain = {.loose = loose,
                        .handle_size = weir_pool_handle_size(growth_room_left(p, plan),
                                                             tier_of_zone(at->range.zone), need),
                        .alignment = plan->shape.alignment};
    if (plan->tier == TIER_LARGE) {
        g->has_large_handles = !p->base.upstream && gain.handle_size > PAGE_GRANULES;
    }
    uint64_t began = now_ns();
    status = weir_pool_exchange(p, &victims, &gain);
    plan->allowance = excess(plan->allowance + gain.released_bytes, bytes_of(loose->range));
    if (moves) {
        p->moves_paid_at = began + ((now_ns() - began) * TIME_PARTS);
    }
    plan->was_refused |= status == WEIR_OUT_OF_MEMORY;
    return status;
}

/* Cuts the block, once the new memory is in the idle heap as `range`. */
static heap_block *cut_new_memory(const growth *plan, const site *at, heap_block *range) {
    lane *l = plan->lane;
    region *g = l->region;
    size_tier home = tier_of_zone(range->zone);
    bool needs_anchors = plan->tier >= TIER_LARGE && (at->anchors[0] || at->anchors[1]);
    if (!needs_anchors && heap_fits(range, plan->shape.size, plan->shape.alignment)) {
        return weir_region_draw(g, l, plan->shape, home, plan->tier);
    }
    weir_region_give_range(g, &g->idle[home], range, heap_range_of(range), l, plan->tier, 0);
    return weir_lane_cut(l, plan->shape);
}

static weir_status grow_at(pool *p, growth *plan, heap *h, site at, bool has_room,
                           heap_block **block) {
    region *g = plan->lane->region;
    loose_range *loose = weir_loose_range(g, (heap_range){});
    if (!loose) {
        return FAIL_HOST_MEMORY();
    }
    hold_anchors(plan->lane, h, &at);
    weir_status status = acquire_site(p, plan, &at, loose, has_room);
    release_anchors(&at);
    heap_block *range = weir_region_absorb(g, loose);
    TRY(status);
    *block = range ? cut_new_memory(plan, &at, range) : NULL;
    return *block ? WEIR_OK : FAIL_HOST_MEMORY();
}

weir_status weir_pool_grow(pool *p, growth *plan, heap_block **block) {
    region *g = plan->lane->region;
    heap *h = weir_lane_reserve(plan->lane, plan->tier);
    if (!h) {
        return FAIL_HOST_MEMORY();
    }
    weir_heap_flush(h);
    site at = {.range = {0, plan->shape.size, zone_of_tier(region_home_tier(g, plan->tier))}};
    TRY(p->base.upstream ? WEIR_OK : choose_site(p, plan, h, &at));
    bool has_room = !plan->was_refused && bytes_of(at.range) <= growth_room_left(p, plan);
    if (!has_room) {
        return plan->may_evict ? grow_at(p, plan, h, at, false, block) : WEIR_OUT_OF_MEMORY;
    }
    site generous = at;
    generous.range.size = generous_size(p, plan, &at);
    weir_status status = grow_at(p, plan, h, generous, true, block);
    /* An upstream may have room for the block, and not for a whole chunk. */
    if (status == WEIR_OUT_OF_MEMORY && p->base.upstream && generous.range.size > at.range.size &&
        bytes_of(at.range) <= growth_room_left(p, plan)) {
        plan->was_refused = false;
        status = grow_at(p, plan, h, at, true, block);
    }
    return status;
}
