/* The calls on a whole pool, or on one of its regions. A NULL region stands for the whole. */
#include "resources/pool/pool.h"

void weir_pool_pin(weir_resource *self, weir_resource *owner) {
    pool *p = (pool *)self;
    weir_pool_lock_and_stop(p);
    LIST_EACH(region, g, &p->regions, in_pool) {
        LIST_EACH(lane, l, &g->lanes, in_region) {
            for (int tier = 0; tier < TIERS && l->live_bytes; tier++) {
                const heap *h = lane_heap_of(l, tier);
                for (heap_block *b = NULL; h && (b = weir_heap_next(h, HEAP_LIVE, b));) {
                    resource_pin(&b->tenant.owner, owner);
                }
            }
        }
    }
    weir_pool_unlock(p);
}

weir_status weir_pool_under(weir_resource **resource, const char *to, pool **found) {
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(resource));
    weir_resource *keeper = RESOURCE_WITH(*resource, pin);
    if (keeper->ops->pin != weir_pool_pin) {
        return FAIL(WEIR_UNSUPPORTED, "only a pool, with no guard or fallback above it, can %s",
                    to);
    }
    *found = (pool *)keeper;
    return WEIR_OK;
}

weir_stats weir_pool_read_stats(pool *p, region *only) {
    const budget *b = only ? &only->budget : &p->budget;
    weir_stats stats = {.live_bytes = b->live_bytes,
                        .peak_live_bytes = b->peak_live_bytes,
                        .held_bytes = b->held_bytes,
                        .peak_held_bytes = b->peak_held_bytes,
                        .allocations = only ? 0 : p->past_allocations};
    LIST_EACH(region, g, &p->regions, in_pool) {
        if (!only || g == only) {
            stats.largest_free_bytes =
                max_of(stats.largest_free_bytes, weir_region_largest_free(g));
            stats.live_blocks += g->totals.allocations - g->totals.frees;
            stats.allocations += g->totals.allocations;
        }
    }
    return stats;
}

weir_status weir_pool_stats(pool *p, region *only, bool reset_peaks, weir_stats *stats) {
    budget *b = only ? &only->budget : &p->budget;
    weir_pool_lock_and_stop(p);
    *stats = weir_pool_read_stats(p, only);
    if (reset_peaks) {
        b->peak_live_bytes = b->live_bytes;
        b->peak_held_bytes = b->held_bytes;
    }
    weir_pool_unlock(p);
    return WEIR_OK;
}

weir_status weir_pool_trim(pool *p, region *only, size_t keep_bytes) {
    weir_pool_lock_and_stop(p);
    weir_status status = weir_pool_shrink(p, only, keep_bytes, EFFORT_DEVICES);
    weir_pool_delete_regions(p);
    weir_pool_unlock(p);
    return status;
}

/* Handles that were made for more room would waste too much of what is left. */
static bool has_oversized_handles(const pool *p, const region *only) {
    bool found = false;
    LIST_EACH(region, g, &p->regions, in_pool) {
        found = found || ((!only || g == only) && !p->base.upstream &&
                          weir_backing_largest_unit(g->backing) >
                              weir_pool_handle_size(region_room_left(p, g), TIER_LARGE, 0) &&
                          region_room_left(p, g) < g->budget.held_bytes);
    }
    return found;
}

weir_status weir_pool_set_limit(pool *p, region *only, size_t max_bytes) {
    budget *b = only ? &only->budget : &p->budget;
    weir_pool_lock_and_stop(p);
    size_t before = b->max_bytes;
    b->max_bytes = max_bytes;
    p->room_bytes = pool_most_room(p);
    size_t keep_bytes = max_bytes < before && has_oversized_handles(p, only) ? 0 : max_bytes;
    weir_status status = weir_pool_shrink(p, only, keep_bytes, EFFORT_DEVICES);
    b->max_bytes = status == WEIR_OK ? max_bytes : before;
    p->room_bytes = pool_most_room(p);
    weir_pool_note_excess(p, only ? only : p->main_region);
    weir_pool_unlock(p);
    return status;
}
