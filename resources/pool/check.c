/* The pool's invariants, beyond those of each region. */
#include <weir/region.h>

#include "resources/pool/pool.h"
#include "src/rules.h"

static const char *check_budget(const budget *b) {
    RULE(b->live_bytes <= b->held_bytes && b->live_bytes <= b->peak_live_bytes);
    RULE(b->held_bytes <= b->peak_held_bytes && b->live_bound == b->live_bytes);
    return NULL;
}

static const char *check_pool(pool *p) {
    size_t held_bytes = 0;
    size_t live_bytes = 0;
    RULE(list_is_empty(&p->touched));
    RULE(LIST_FIRST(region, &p->regions, in_pool) == p->main_region);
    LIST_EACH(region, g, &p->regions, in_pool) {
        RULES(weir_region_check(g));
        RULES(check_budget(&g->budget));
        RULE(g->exchanges > 0 || g->budget.promised_bytes == 0);
        held_bytes += g->budget.held_bytes;
        live_bytes += g->budget.live_bytes;
    }
    RULE(held_bytes == p->budget.held_bytes && live_bytes == p->budget.live_bytes);
    RULE(held_bytes + p->budget.promised_bytes <= p->first_max_bytes);
    RULE(p->exchanges > 0 || p->budget.promised_bytes == 0);
    return check_budget(&p->budget);
}

weir_status weir_pool_check(weir_resource *resource) {
    pool *p = NULL;
    TRY(weir_pool_under(&resource, "be checked", &p));
    weir_pool_lock_and_stop(p);
    const char *broken = check_pool(p);
    weir_pool_unlock(p);
    return broken
               ? FAIL(WEIR_OVERRUN, "the pool's books are damaged; this does not hold: %s", broken)
               : WEIR_OK;
}
