/*
 * Freed blocks that no one stream's order can protect: those with recorded streams, and those that
 * a graph or another process uses. Each waits here for its events, graphs and importers.
 */
#include <stdlib.h>

#include "resources/pool/supply.h"

enum { FIRST_REAP_AT = 64 };

/* One of the three. All are NULL once the wait is over. */
typedef struct hold {
    pool_event *event;
    capture *capture;
    share *share;
} hold;

struct deferred {
    deferred *next;
    heap_range range;
    uint64_t number; /* Rises with each block. */
    uint64_t home;   /* A lane whose stream may still use it and has no event here, or 0. */
    uint64_t home_serial, home_epoch; /* If known: which lane it was, and how late that use. */
    bool alias;
    bool unfenced; /* Some work on it has no event, so it goes on to limbo. */
    bool in_graph;
    size_t count;
    hold holds[];
};

static void hold_capture(deferred *d, capture *c) {
    if (c) {
        c->waiting++;
        d->holds[d->count++] = (hold){.capture = c};
        d->in_graph = true;
    }
}

static weir_status hold_stream(pool *p, deferred *d, weir_stream stream, stream_identity who,
                               const lane *from) {
    if (who.mode == STREAM_UNUSABLE) {
        d->unfenced = true;
        return WEIR_OK;
    }
    if (who.mode == STREAM_CAPTURING) {
        capture *c = NULL;
        TRY(weir_capture_get(p, stream, who.id, &c));
        hold_capture(d, c);
        /* An older block may be in use by work from before the capture. */
        d->unfenced = d->unfenced || c != from->capture;
        return WEIR_OK;
    }
    int device = 0;
    pool_event *event = NULL;
    bool recorded = weir_driver.stream_device(stream, &device) == WEIR_OK &&
                    weir_pool_take_event(p, device, &event) == WEIR_OK &&
                    weir_driver.event_record(event->handle, stream) == WEIR_OK;
    if (recorded) {
        d->holds[d->count++] = (hold){.event = event};
    } else {
        weir_pool_return_event(p, event);
        d->unfenced = true; /* The free goes on all the same. */
    }
    return WEIR_OK;
}

static weir_status hold_use(pool *p, deferred *d, const request *r, const stream_use *use,
                            const lane *from) {
    if (use->share) {
        d->holds[d->count++] = (hold){.share = use->share};
        return WEIR_OK;
    }
    if (use->identity.mode == STREAM_CAPTURING) {
        hold_capture(d, weir_capture_find(p, use->identity.id));
    }
    stream_identity now;
    if (r->late || weir_driver.identify(use->stream, &now) != WEIR_OK ||
        (now.mode == STREAM_PLAIN && !weir_use_is_same_stream(use, now))) {
        now.mode = STREAM_UNUSABLE;
    }
    return hold_stream(p, d, use->stream, now, from);
}

static void end_hold(pool *p, hold *h) {
    weir_pool_return_event(p, h->event);
    if (h->capture) {
        h->capture->waiting--;
    }
    *h = (hold){0};
}

void weir_deferred_cancel(pool *p, deferred *d) {
    for (size_t i = 0; i < d->count; i++) {
        end_hold(p, &d->holds[i]);
    }
    free(d);
}

weir_status weir_deferred_create(pool *p, const request *r, stream_identity who, const lane *from,
                                 const stream_use *uses, deferred **d) {
    size_t most_holds = 2;
    for (const stream_use *use = uses; use; use = use->next) {
        most_holds += 2;
    }
    deferred *made = calloc(1, sizeof *made + (most_holds * sizeof(hold)));
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    hold_capture(made, from->capture);
    weir_status status =
        r->order == ORDER_SYNC ? WEIR_OK : hold_stream(p, made, r->stream, who, from);
    if (r->order == ORDER_DETACHED && r->stream_id) {
        made->home = r->stream_id;
        made->unfenced = false;
    }
    for (const stream_use *use = uses; use && status == WEIR_OK; use = use->next) {
        status = hold_use(p, made, r, use, from);
    }
    if (status != WEIR_OK) {
        weir_deferred_cancel(p, made);
        return status;
    }
    *d = made;
    return WEIR_OK;
}

void weir_deferred_send_home(deferred *d, const lane *home, uint64_t epoch) {
    d->home = home_id_of(home);
    d->home_serial = home->serial;
    d->home_epoch = epoch;
    d->unfenced = d->unfenced || !d->home;
}

void weir_deferred_add(pool *p, deferred *d, heap_range range, bool alias) {
    d->range = range;
    d->alias = alias;
    d->number = ++p->deferred_total;
    d->next = p->deferred;
    p->deferred = d;
    p->deferred_count++;
    for (size_t i = 0; i < d->count; i++) {
        if (d->holds[i].share) {
            weir_share_revoke(d->holds[i].share);
        }
    }
    /* The sanitizer must know a block for as long as a graph may be launched on it. */
    if (p->red_zone && !d->in_graph) {
        weir_driver.sanitizer_remove_block(pointer_to(range.start));
    }
}

static bool wait_is_over(pool *p, deferred *d) {
    for (; d->count > 0; d->count--) {
        hold *h = &d->holds[d->count - 1];
        if ((h->capture && !h->capture->gone) || (h->share && weir_share_is_imported(h->share)) ||
            (h->event && !weir_driver.event_passed(h->event->handle))) {
            return false;
        }
        if (h->share) {
            weir_share_destroy(h->share);
        }
        end_hold(p, h);
    }
    return true;
}

static bool release(pool *p, deferred *d) {
    if (d->alias) {
        return p->supply->give_back(p, &d->range, false) == WEIR_OK;
    }
    lane *to = d->unfenced || d->home ? pool_home(p, d->unfenced ? 0 : d->home) : p->commons;
    lane_visit(p, to);
    bool released = heap_reserve(&to->heap);
    if (released) {
        uint64_t epoch =
            !d->unfenced && to->serial == d->home_serial ? d->home_epoch : to->heap.epoch;
        weir_heap_insert(&to->heap, d->range, to == p->commons ? 0 : epoch);
        lane_note_abandoned(to, epoch == to->heap.epoch ? d->range.size : 0);
    }
    lane_unvisit(p, to);
    if (released && p->red_zone && d->in_graph) {
        weir_driver.sanitizer_remove_block(pointer_to(d->range.start));
    }
    return released;
}

void weir_pool_reap(pool *p) {
    for (deferred **link = &p->deferred; *link;) {
        deferred *d = *link;
        if (wait_is_over(p, d) && release(p, d)) {
            *link = d->next;
            p->deferred_count--;
            free(d);
        } else {
            link = &d->next;
        }
    }
    p->reap_at = max_of(2 * p->deferred_count, FIRST_REAP_AT);
    weir_pool_wake(p);
    weir_captures_reap(p);
}

/* The next event to wait for, among the blocks up to `*number`. The list runs newest first. */
static driver_event next_event(pool *p, uint64_t *number) {
    for (deferred *d = p->deferred; d; d = d->next) {
        if (d->number <= *number && !wait_is_over(p, d) && d->holds[d->count - 1].event) {
            *number = d->number;
            return d->holds[d->count - 1].event->handle;
        }
    }
    return NULL;
}

weir_status weir_deferred_wait(pool *p) {
    uint64_t number = p->deferred_total;
    for (driver_event event = NULL; (event = next_event(p, &number));) {
        lane *entered = weir_pool_step_out(p);
        weir_status status = weir_driver.event_wait(event);
        weir_pool_step_in(p, entered);
        TRY(status);
    }
    return WEIR_OK;
}

bool weir_deferred_is_imported(const pool *p) {
    for (const deferred *d = p->deferred; d; d = d->next) {
        for (size_t i = 0; i < d->count; i++) {
            if (d->holds[i].share && weir_share_is_imported(d->holds[i].share)) {
                return true;
            }
        }
    }
    return false;
}

void weir_deferred_forget_device(pool *p, int device) {
    for (deferred *d = p->deferred; d; d = d->next) {
        for (size_t i = 0; i < d->count; i++) {
            if (d->holds[i].event && d->holds[i].event->device == device) {
                end_hold(p, &d->holds[i]);
            }
        }
    }
}
