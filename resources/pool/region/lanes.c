/* Makes lanes, and retires those whose streams have fallen silent. */
#include "resources/pool/region/region.h"

weir_status weir_region_add_lane(region *g, lane_kind kind, lane **made) {
    lane *l = weir_index_new_lane(g->setup.index);
    if (!l) {
        return FAIL_HOST_MEMORY();
    }
    l->kind = kind;
    l->region = g;
    l->epoch = 1;
    l->fences = (fence_queue){.cache = g->setup.events,
                              .device = g->setup.backing.device,
                              .passed = kind == LANE_SYNC ? UINT64_MAX : 0};
    l->thread = pthread_self();
    l->calls_at_sweep = UINT64_MAX;
    list_append(&g->lanes, &l->in_region);
    *made = l;
    return WEIR_OK;
}

/* Neither the pool's events nor its waits would cover a stream of another context. */
static weir_status check_context(lane *l, weir_stream stream) {
    TRY(weir_driver.stream_device(stream, &l->fences.device));
    weir_status status = weir_fences_record(&l->fences, stream, 0);
    weir_fences_pass(&l->fences, 0);
    return status == WEIR_DRIVER_ERROR
               ? weir_fail(status, "%s; is stream %p of its device's primary context?",
                           weir_last_error(), (void *)stream)
               : status;
}

static weir_status add_stream_lane(region *g, weir_stream stream, uint64_t id, uint8_t library,
                                   lane **made) {
    lane *l = NULL;
    TRY(weir_radix_reserve(&g->lanes_by_id) ? WEIR_OK : FAIL_HOST_MEMORY());
    TRY(weir_region_add_lane(g, LANE_STREAM, &l));
    weir_status status = check_context(l, stream);
    if (status != WEIR_OK) {
        weir_index_drop_lane(g->setup.index, l);
        return status;
    }
    l->id = id;
    l->library = library;
    l->serves_cpu = g->setup.host_visible && !library;
    l->policy.first_frees = g->first_frees;
    /* A program with just the legacy stream has nobody to leave its memory to. */
    if (g->stream_lanes > 0 || (stream && stream != WEIR_STREAM_LEGACY)) {
        weir_lane_make_eager(l, g->eager_frees, true);
    }
    /* Ids rise, so an old one is a stream that was retired too soon: the program keeps many. */
    g->lane_budget += stream_id_of(l) <= g->newest_retired_id ? 2 : 0;
    g->stream_lanes++;
    weir_radix_set(&g->lanes_by_id, id, 1, l);
    *made = l;
    return WEIR_OK;
}

weir_status weir_region_stream_lane(region *g, weir_stream stream, uint64_t stream_id,
                                    uint8_t library, lane **found) {
    uint64_t id = lane_id(stream_id, library);
    *found = region_find_lane(g, id);
    TRY(*found ? WEIR_OK : add_stream_lane(g, stream, id, library, found));
    struct cached_lane *cached = region_cache_slot(g, id);
    if (cached->lane != *found) {
        cached->lane = *found;
        cached->id = id;
    }
    return WEIR_OK;
}

/* A block that came with no work on it joins those of weir_alloc_sync(). */
static bool move_live_blocks(region *g, lane *l, heap *h) {
    /* Adding records reorders the walk, so one pass may not be enough. */
    for (heap_block *block = NULL; (block = weir_heap_next(h, HEAP_LIVE, NULL));) {
        while (block) {
            heap_block *next = weir_heap_next(h, HEAP_LIVE, block);
            bool came_idle = heap_epoch_before(h, block) <= l->fences.passed;
            if (!weir_region_give_block(g, &(block_place){l, h, block},
                                        came_idle ? g->sync_lane : g->unordered_lane)) {
                return false;
            }
            block = next;
        }
    }
    return true;
}

static bool move_free_ranges(region *g, lane *l, size_tier tier) {
    heap *h = lane_heap_of(l, tier);
    lane *to = g->unordered_lane;
    weir_region_collect_heap(g, l, tier, true);
    for (heap_block *range = NULL; (range = weir_heap_next_down(h, NULL));) {
        if (!weir_region_give_range(g, h, range, heap_range_of(range), to, tier, to->epoch)) {
            return false;
        }
    }
    return true;
}

static bool empty_lane(region *g, lane *l) {
    bool emptied = weir_region_abandon_queue(g, l) && l->pending_blocks == 0;
    for (int tier = 0; tier < TIERS && emptied; tier++) {
        emptied = !l->heaps[tier] || (move_live_blocks(g, l, lane_heap_of(l, tier)) &&
                                      move_free_ranges(g, l, (size_tier)tier));
    }
    return emptied;
}

static void forget_stream(region *g, const lane *l) {
    struct cached_lane *cached = region_cache_slot(g, l->id);
    if (cached->lane == l) {
        cached->lane = NULL;
    }
    weir_radix_set(&g->lanes_by_id, l->id, 1, NULL);
    g->newest_retired_id = max_of(g->newest_retired_id, stream_id_of(l));
    g->stream_lanes--;
}

bool weir_region_retire_lane(region *g, lane *l) {
    bool strands_memory = lane_has_fences(l) && weir_lane_unfenced(l);
    bool emptied = empty_lane(g, l);
    if (emptied) {
        g->sync_lane->allocations += l->allocations;
        g->sync_lane->frees += l->frees;
        l->allocations = l->frees = l->pending_size = 0;
    }
    lane *const changed[] = {l, g->sync_lane, g->unordered_lane};
    for (size_t i = 0; i < sizeof changed / sizeof *changed; i++) {
        weir_region_count_lane(g, changed[i]);
        weir_region_offer_lane(g, changed[i]);
    }
    if (!emptied) {
        return false;
    }
    if (strands_memory) {
        weir_region_note_stranded(g);
    }
    if (l->kind == LANE_STREAM) {
        forget_stream(g, l);
    }
    weir_index_drop_lane(g->setup.index, l);
    return true;
}

static bool is_silent(lane *l) {
    uint64_t calls = l->allocations + l->frees;
    bool silent = calls == l->calls_at_sweep && !l->pins;
    l->calls_at_sweep = calls;
    if (silent) {
        weir_fences_poll(&l->fences);
    }
    return silent && l->fences.count == 0;
}

void weir_region_sweep(region *g) {
    LIST_EACH(lane, l, &g->lanes, in_region) {
        if (l->kind == LANE_STREAM && is_silent(l)) {
            weir_region_retire_lane(g, l);
        }
    }
    /* A stream that is first used late raises the budget too, which would add up over time. */
    g->lane_budget -= g->lane_budget > LEAST_LANE_BUDGET;
    g->sweep_at = g->stream_lanes + (max_of(g->lane_budget, g->stream_lanes) / 4);
}
