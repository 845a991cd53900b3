/* Makes and deletes a region's books. */
#include "resources/pool/region/region.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_FREES = 256, EAGER_FREES = 4096 };

static void init_lists(region *g) {
    list *const heads[] = {&g->lanes, &g->unmeasured, &g->loose, &g->waiting_lanes, &g->captures};
    for (size_t i = 0; i < sizeof heads / sizeof *heads; i++) {
        list_init(heads[i]);
    }
    for (int i = 0; i <= SIZE_BITS; i++) {
        list_init(&g->by_largest_free[i]);
    }
    for (int tier = 0; tier < TIERS; tier++) {
        list_init(&g->donors[tier]);
    }
}

static weir_status fill(region *g) {
    bool ready = weir_addresses_init(&g->addresses, g->setup.ranges);
    for (int tier = 0; tier < TIERS && ready; tier++) {
        ready = weir_heap_init(&g->idle[tier], tier_least_size((size_tier)tier));
    }
    if (!ready || !(g->backing = weir_backing_create(g->setup.backing))) {
        return FAIL_HOST_MEMORY();
    }
    TRY(weir_region_add_lane(g, LANE_SYNC, &g->sync_lane));
    return weir_region_add_lane(g, LANE_UNORDERED, &g->unordered_lane);
}

weir_status weir_region_new(const region_setup *setup, const char *name, size_t max_bytes,
                            region **made) {
    size_t name_bytes = strlen(name) + 1;
    region *g = calloc(1, sizeof *g + name_bytes);
    if (!g) {
        return FAIL_HOST_MEMORY();
    }
    memcpy(g->name, name, name_bytes);
    g->setup = *setup;
    g->budget.max_bytes = max_bytes;
    g->first_frees = FIRST_FREES;
    g->eager_frees = EAGER_FREES;
    g->lane_budget = LEAST_LANE_BUDGET;
    g->huge_from = HUGE_FROM;
    init_lists(g);
    weir_status status = fill(g);
    if (status != WEIR_OK) {
        weir_region_delete(g);
        return status;
    }
    *made = g;
    return WEIR_OK;
}

void weir_region_delete(region *g) {
    if (g->backing) {
        weir_backing_destroy(g->backing);
    }
    LIST_EACH(lane, l, &g->lanes, in_region) {
        weir_index_drop_lane(g->setup.index, l);
    }
    LIST_EACH(capture, c, &g->captures, node) {
        weir_capture_delete(c);
    }
    for (loose_range *loose = NULL; (loose = LIST_POP(loose_range, &g->loose, node));) {
        free(loose);
    }
    for (int tier = 0; tier < TIERS; tier++) {
        weir_heap_destroy(&g->idle[tier]);
    }
    weir_queue_destroy(&g->exported);
    weir_radix_destroy(&g->lanes_by_id);
    weir_addresses_destroy(&g->addresses);
    list_remove(&g->in_pool);
    free(g);
}
