/* The end of a pool, which may have to wait for graphs and importers. */
#include <stdlib.h>

#include "resources/pool/pool.h"

/* Released pools that a graph or an importer still uses. Its end only sets a flag, so later calls
 * look here. */
static pool *_Atomic lingering;

static bool is_still_used(const pool *p) {
    bool used = false;
    LIST_EACH(region, g, &p->regions, in_pool) {
        used = used || weir_region_has_graphs(g) || weir_region_is_imported(g);
    }
    return used;
}

/* Gives back all that it can. Sets `*empty` if nothing is left. */
static weir_status empty_pool(pool *p, bool first_try, bool *empty) {
    bool used = is_still_used(p);
    TRY(used && !first_try ? WEIR_OK : weir_pool_shrink(p, NULL, 0, EFFORT_DEVICES));
    if (used) {
        return WEIR_OK;
    }
    if (!list_is_empty(&p->aliases)) {
        list no_victims;
        list_init(&no_victims);
        TRY(weir_pool_wait(p, NULL, EFFORT_FENCES));
        TRY(weir_pool_exchange(p, &no_victims, NULL));
    }
    *empty = p->budget.held_bytes == 0 && list_is_empty(&p->aliases);
    return *empty
               ? WEIR_OK
               : FAIL(WEIR_DRIVER_ERROR,
                      "the pool could not see its last work finish, and keeps its memory for now");
}

static void free_pool(pool *p) {
    LIST_EACH(region, g, &p->regions, in_pool) {
        weir_region_delete(g);
    }
    weir_index_destroy(&p->index);
    weir_events_destroy(&p->events);
    pthread_mutex_destroy(&p->mutex);
    pthread_mutex_destroy(&p->device_wait_mutex);
    pthread_cond_destroy(&p->exchange_ended);
    free(p);
}

/* A pool that cannot go yet lingers, with a reference of its own to its upstream. */
static weir_status finish(pool *p, bool first_try, bool *finished) {
    weir_pool_lock_and_stop(p);
    weir_status status = empty_pool(p, first_try, finished);
    weir_pool_unlock(p);
    if (*finished) {
        free_pool(p);
        return WEIR_OK;
    }
    weir_retain(p->base.upstream);
    p->next_lingering = lingering;
    while (!atomic_compare_exchange_weak(&lingering, &p->next_lingering, p)) {
    }
    return status;
}

bool weir_pools_finish_lingering(void) {
    if (likely(!lingering)) {
        return false;
    }
    weir_failure failure;
    weir_failure_save(&failure);
    bool any = false;
    for (pool *p = atomic_exchange(&lingering, NULL), *next = NULL; p; p = next) {
        next = p->next_lingering;
        weir_resource *upstream = p->base.upstream;
        bool finished = false;
        finish(p, false, &finished);
        weir_release(upstream);
        any = any || finished;
    }
    weir_failure_restore(&failure);
    return any;
}

weir_status weir_pool_destroy(weir_resource *self) {
    weir_reclaimer_remove(&((pool *)self)->reclaimer);
    weir_pools_finish_lingering();
    bool finished = false;
    return finish((pool *)self, true, &finished);
}
