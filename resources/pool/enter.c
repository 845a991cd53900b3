/* The way into the slow path. Each entry checks that the pool's events still exist. */
#include <stdlib.h>

#include "resources/pool/pool.h"

weir_status weir_pool_take_event(pool *p, int device, pool_event **event) {
    for (pool_event **link = &p->spare_events; *link; link = &(*link)->next) {
        if ((*link)->device == device) {
            *event = *link;
            *link = (*event)->next;
            return WEIR_OK;
        }
    }
    TRY(weir_pool_meet_device(p, device));
    pool_event *made = malloc(sizeof *made);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    made->device = device;
    weir_status status = weir_driver.event_create(device, &made->handle);
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    *event = made;
    return WEIR_OK;
}

/* An event is never destroyed before the pool: a thread outside the locks may be waiting on it. */
void weir_pool_return_event(pool *p, pool_event *event) {
    if (event) {
        event->next = p->spare_events;
        p->spare_events = event;
    }
}

static void forget_lane(pool *p, lane *l, int device) {
    bool on_device = l->older.event && l->older.event->device == device;
    if (on_device || (l == p->limbo && p->devices == UINT64_C(1) << device)) {
        l->passed = weir_heap_end_epoch(&l->heap);
    }
    if (on_device) {
        /* Its stream is gone for good, so it will not fence again, and the next sweep takes it. */
        weir_pool_return_event(p, l->older.event);
        weir_pool_return_event(p, l->newer.event);
        l->older = l->newer = (fence){0};
    }
    l->fast = l->fast && !p->lost;
}

/* A reset ends all work, and destroys streams, events and cudaMalloc memory. Own pages survive. */
static void forget_device(pool *p, int device) {
    p->lost = p->lost || (device == p->base.device && p->base.upstream && p->held_bytes);
    for (lane *l = p->lanes; l; l = l->next) {
        lane_visit(p, l);
        forget_lane(p, l, device);
        lane_unvisit(p, l);
    }
    weir_deferred_forget_device(p, device);
    for (capture *c = p->captures; c; c = c->next) {
        if (c->device == device) {
            c->gone = true;
        }
    }
    for (pool_event **link = &p->spare_events; *link;) {
        pool_event *event = *link;
        if (event->device == device) {
            *link = event->next;
            free(event);
        } else {
            link = &event->next;
        }
    }
    p->devices &= ~(UINT64_C(1) << device);
    p->marked_devices = 0;
}

weir_status weir_pool_meet_device(pool *p, int device) {
    if (!(p->devices >> device & 1)) {
        TRY(weir_driver.enter(device));
        p->contexts[device] = weir_driver.context_id(device);
        weir_driver.leave();
        p->devices |= UINT64_C(1) << device;
    }
    return WEIR_OK;
}

void weir_pool_enter(pool *p) {
    pthread_mutex_lock(&p->mutex);
    for (uint64_t devices = p->devices; devices; devices &= devices - 1) {
        int device = __builtin_ctzll(devices);
        /* In a stream callback CUDA gives no id. */
        if (unlikely(p->contexts[device] != weir_driver.context_id(device)) &&
            !weir_driver.in_callback()) {
            forget_device(p, device);
        }
    }
}

void weir_pool_enter_lane(pool *p, lane *l) {
    if (p->entered) {
        spin_release(&p->entered->lock);
    }
    if (l) {
        spin_acquire(&l->lock);
    }
    p->entered = l;
}

void weir_pool_leave(pool *p) {
    weir_pool_enter_lane(p, NULL);
    pthread_mutex_unlock(&p->mutex);
}

lane *weir_pool_step_out(pool *p) {
    lane *l = p->entered;
    l->visitors++;
    weir_pool_leave(p);
    return l;
}

void weir_pool_step_in(pool *p, lane *l) {
    weir_pool_enter(p);
    weir_pool_enter_lane(p, l);
    l->visitors--;
}
