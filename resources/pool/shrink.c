/* Gives idle memory back: for weir_trim(), for a lower limit, and for others who lack it. */
#include "resources/pool/pool.h"

static weir_status give_back_idle(pool *p, region *only, size_t bytes) {
    list victims;
    list_init(&victims);
    LIST_EACH(region, g, &p->regions, in_pool) {
        if (!only || g == only) {
            weir_region_collect_all(g);
            bytes = excess(bytes, weir_pool_pick_victims(g, bytes, &victims));
        }
    }
    return weir_pool_exchange(p, &victims, NULL);
}

weir_status weir_pool_shrink(pool *p, region *only, size_t keep_bytes, effort most) {
    const budget *b = only ? &only->budget : &p->budget;
    for (effort level = EFFORT_POLL; level <= most && b->held_bytes > keep_bytes; level++) {
        TRY(weir_pool_wait(p, only, level));
        TRY(give_back_idle(p, only, excess(b->held_bytes, keep_bytes)));
    }
    LIST_EACH(region, g, &p->regions, in_pool) {
        if (!only || g == only) {
            weir_addresses_trim(&g->addresses);
            g->huge_from = keep_bytes == 0 ? HUGE_FROM : g->huge_from;
        }
    }
    return WEIR_OK;
}

void weir_pool_note_excess(pool *p, region *g) {
    p->budget.is_over_limit = p->budget.held_bytes > p->budget.max_bytes;
    g->budget.is_over_limit = g->budget.held_bytes > g->budget.max_bytes;
}

static bool has_aliases(const pool *p, const region *g) {
    LIST_EACH(loose_range, alias, &p->aliases, node) {
        if (alias->region == g) {
            return true;
        }
    }
    return false;
}

void weir_pool_delete_regions(pool *p) {
    LIST_EACH(region, g, &p->regions, in_pool) {
        if (g->is_released && !g->budget.held_bytes && !g->exchanges && !has_aliases(p, g)) {
            p->past_allocations += g->totals.allocations;
            weir_region_delete(g);
        }
    }
}
