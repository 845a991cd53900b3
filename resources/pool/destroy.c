/* The end of a pool, which may have to wait for graphs and importers. */
#include <stdlib.h>

#include "resources/pool/pool.h"

/* Released pools that a graph or an importer still uses. Its end only sets a flag, so later calls
 * look here. */
static pool *_Atomic lingering;

static bool has_graphs(const pool *p) {
    const capture *c = p->captures;
    while (c && c->gone) {
        c = c->next;
    }
    return c != NULL;
}

/* Gives back all that it can. Sets `*empty` if nothing is left. */
static weir_status empty_pool(pool *p, bool first_try, bool *empty) {
    if (has_graphs(p) || weir_deferred_is_imported(p)) {
        return first_try ? weir_pool_shrink(p, 0) : WEIR_OK;
    }
    TRY(weir_pool_wait_for_fences(p));
    TRY(weir_pool_wait_for_devices(p));
    if (p->deferred) {
        return FAIL(WEIR_DRIVER_ERROR,
                    "the pool could not see its last work finish, and keeps its memory for now");
    }
    TRY(p->supply->destroy(p));
    *empty = true;
    return WEIR_OK;
}

static void free_pool(pool *p) {
    weir_captures_destroy_all(p);
    weir_lanes_destroy(p);
    while (p->spare_events) {
        pool_event *event = p->spare_events;
        p->spare_events = event->next;
        weir_driver.event_destroy(event->handle);
        free(event);
    }
    pthread_mutex_destroy(&p->mutex);
    pthread_mutex_destroy(&p->device_wait_mutex);
    free(p);
}

/* A pool that cannot go yet lingers, with a reference of its own to its upstream. */
static weir_status finish(pool *p, bool first_try, bool *finished) {
    weir_status status = WEIR_OK;
    *finished = !p->supply;
    if (p->supply) {
        weir_pool_enter(p);
        weir_pool_enter_lane(p, p->commons);
        status = empty_pool(p, first_try, finished);
        weir_pool_leave(p);
    }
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
    weir_pools_finish_lingering();
    bool finished = false;
    return finish((pool *)self, true, &finished);
}
