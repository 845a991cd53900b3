/* Every change to what the pool holds. The driver and the upstream run with no lock held. */
#include <stdlib.h>

#include "resources/pool/pool.h"

loose_range *weir_loose_range(region *g, heap_range range) {
    loose_range *loose = malloc(sizeof *loose);
    if (loose) {
        *loose = (loose_range){.region = g, .range = range};
    }
    return loose;
}

weir_status weir_pool_measure_room(pool *p) {
    const budget *b = &p->budget;
    if (p->base.upstream || budget_left(b) == 0) {
        return WEIR_OK;
    }
    size_t before = b->held_bytes;
    size_t free_bytes = 0;
    weir_pool_unlock(p);
    weir_status status = weir_device_free_bytes(p->base.device, &free_bytes);
    weir_pool_lock_and_stop(p);
    TRY(status);
    /* Other threads may have grown or trimmed the pool meanwhile. Too much room costs only a try.
     */
    p->room_bytes = min_of(b->max_bytes, max_of(before, b->held_bytes) + b->promised_bytes +
                                             (free_bytes / DRIVER_PAGE * DRIVER_PAGE));
    return WEIR_OK;
}

/* The smallest ranges go first: they are the least likely to fit a later request. */
size_t weir_pool_pick_from_tier(region *g, size_tier tier, size_t bytes, list *victims) {
    heap *idle = &g->idle[tier];
    size_t picked = 0;
    for (heap_block *range = weir_heap_first_from(idle, weir_backing_least_unit(g->backing)),
                    *next = NULL;
         range && picked < bytes; range = next) {
        next = weir_heap_next_up(idle, range);
        heap_range units =
            weir_backing_whole_units(g->backing, heap_range_of(range), bytes - picked);
        loose_range *victim = units.size && heap_reserve(idle) ? weir_loose_range(g, units) : NULL;
        if (victim) {
            weir_heap_remove(idle, range, units);
            list_append(victims, &victim->node);
            picked += bytes_of(units);
        }
    }
    return picked;
}

size_t weir_pool_pick_victims(region *g, size_t bytes, list *victims) {
    size_t picked = 0;
    for (int tier = TIER_HUGE; tier >= 0 && picked < bytes; tier--) {
        picked += weir_pool_pick_from_tier(g, (size_tier)tier, bytes - picked, victims);
    }
    return picked;
}

void weir_pool_spare_victims(list *victims) {
    LIST_EACH(loose_range, victim, victims, node) {
        weir_region_absorb(victim->region, victim);
    }
}

static void count_held(pool *p, region *g, uint8_t zone, size_t added, size_t removed) {
    budget *const budgets[] = {&p->budget, &g->budget};
    for (size_t i = 0; i < 2; i++) {
        budgets[i]->held_bytes += added - removed;
        budgets[i]->peak_held_bytes = max_of(budgets[i]->peak_held_bytes, budgets[i]->held_bytes);
    }
    g->tier_bytes[tier_of_zone(zone)] += added - removed;
}

static weir_status release_victim(loose_range *victim, list *spares) {
    uint32_t size = victim->range.size;
    weir_status status = weir_backing_release(victim->region->backing, &victim->range, spares);
    victim->released = size - victim->range.size;
    return status;
}

static weir_status acquire(const pool *p, const acquisition *gain, list *spares, heap_range *got) {
    backing *b = gain->loose->region->backing;
    heap_range wanted = gain->loose->range;
    return p->base.upstream
               ? weir_backing_take_chunk(b, tier_of_zone(wanted.zone),
                                         (block_shape){wanted.size, gain->alignment}, got)
               : weir_backing_map(b, wanted, gain->handle_size, spares, &got->size);
}

/* With no lock held. One-page handles move straight to the new addresses. */
static weir_status run_exchange(const pool *p, list *victims, const acquisition *gain,
                                heap_range *got) {
    list spares;
    list_init(&spares);
    weir_status status = WEIR_OK;
    LIST_EACH(loose_range, victim, victims, node) {
        status = status == WEIR_OK ? release_victim(victim, gain ? &spares : NULL) : status;
    }
    if (status == WEIR_OK && gain) {
        status = acquire(p, gain, &spares, got);
    }
    weir_backing_release_spares(&spares);
    return status;
}

static void settle_victim(pool *p, loose_range *victim) {
    region *g = victim->region;
    heap_range gone = {victim->range.start - victim->released, victim->released,
                       victim->range.zone};
    g->exchanges--;
    victim->released = 0;
    if (!p->base.upstream && gone.size) {
        weir_index_assign(&p->index, gone, NULL); /* It only frees nodes of the index. */
        weir_addresses_vacate(&g->addresses, gone);
    }
    if (!victim->is_alias) {
        count_held(p, g, gone.zone, 0, bytes_of(gone));
    } else if (victim->range.size) {
        list_append(&p->aliases, &victim->node);
        return;
    }
    weir_fences_clear(&victim->last_use);
    weir_region_absorb(g, victim);
}

static void settle_gain(pool *p, loose_range *loose, heap_range got) {
    region *g = loose->region;
    g->exchanges--;
    if (!p->base.upstream) {
        weir_addresses_vacate(&g->addresses,
                              (heap_range){range_end(got), loose->range.size - got.size, got.zone});
    }
    count_held(p, g, got.zone, bytes_of(got), 0);
    loose->range = got;
}

static void add_finished_aliases(pool *p, list *victims) {
    LIST_EACH(loose_range, alias, &p->aliases, node) {
        weir_fences_poll(&alias->last_use);
        if (alias->last_use.count == 0) {
            list_append(victims, &alias->node);
        }
    }
}

weir_status weir_pool_exchange(pool *p, list *victims, acquisition *gain) {
    add_finished_aliases(p, victims);
    if (!gain && list_is_empty(victims)) {
        return WEIR_OK;
    }
    /* The victims count as held until the end, so only the rest of the gain needs a promise. */
    region *g = gain ? gain->loose->region : p->main_region;
    heap_range got = gain ? gain->loose->range : (heap_range){};
    size_t of_pool = bytes_of(got);
    size_t of_region = of_pool;
    got.size = 0;
    LIST_EACH(loose_range, victim, victims, node) {
        size_t bytes = victim->is_alias ? 0 : bytes_of(victim->range);
        of_pool = excess(of_pool, bytes);
        of_region = excess(of_region, victim->region == g ? bytes : 0);
        victim->region->exchanges++;
    }
    p->budget.promised_bytes += of_pool;
    g->budget.promised_bytes += of_region;
    g->exchanges += gain != NULL;
    p->exchanges++;

    weir_pool_unlock(p);
    weir_status status = run_exchange(p, victims, gain, &got);
    weir_pool_lock_and_stop(p);

    size_t held_before = p->budget.held_bytes;
    p->exchanges--;
    p->budget.promised_bytes -= of_pool;
    g->budget.promised_bytes -= of_region;
    LIST_EACH(loose_range, victim, victims, node) {
        settle_victim(p, victim);
    }
    if (gain) {
        gain->released_bytes = held_before - p->budget.held_bytes;
        settle_gain(p, gain->loose, got);
    }
    pthread_cond_broadcast(&p->exchange_ended);
    return status;
}
