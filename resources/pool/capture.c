/*
 * A graph uses its addresses at every launch. So each stream of a capture gets a lane of its own,
 * which takes only idle memory and gives none away until the graph is gone.
 */
#include <stdlib.h>

#include "resources/pool/pool.h"

static void drop(capture *c) {
    if (--c->references == 0) {
        free(c);
    }
}

/* CUDA calls this on any thread, where no CUDA call is allowed. */
static void graph_is_gone(void *data) {
    capture *c = data;
    c->gone = true;
    drop(c);
}

capture *weir_capture_find(const pool *p, uint64_t id) {
    capture *c = p->captures;
    while (c && c->id != id) {
        c = c->next;
    }
    return c;
}

weir_status weir_capture_get(pool *p, weir_stream stream, uint64_t id, capture **found) {
    *found = weir_capture_find(p, id);
    if (*found) {
        return WEIR_OK;
    }
    int device = 0;
    TRY(weir_driver.stream_device(stream, &device));
    TRY(weir_pool_meet_device(p, device));
    capture *c = malloc(sizeof *c);
    if (!c) {
        return FAIL_HOST_MEMORY();
    }
    *c = (capture){.next = p->captures, .id = id, .device = device, .references = 2};
    weir_status status = weir_driver.capture_watch(stream, graph_is_gone, c);
    if (status != WEIR_OK) {
        free(c);
        return status;
    }
    *found = p->captures = c;
    return WEIR_OK;
}

/* The handle only says which lane to try: a new branch may have that of a destroyed stream. */
weir_status weir_capture_owns(lane *l, const request *r, uint64_t id, bool *owns) {
    *owns = l->capture && l->capture->id == id && l->capture_stream == r->stream &&
            l->library == r->library &&
            (r->stream != WEIR_STREAM_PER_THREAD || pthread_equal(l->thread, pthread_self()));
    if (*owns) {
        TRY(weir_capture_point_advance(&l->last_call, r->stream, owns));
        l->capture_stream = *owns ? r->stream : NULL;
    }
    return WEIR_OK;
}

weir_status weir_capture_lane(pool *p, const request *r, uint64_t id, lane **found) {
    for (*found = p->lanes; *found; *found = (*found)->next) {
        bool owns = false;
        TRY(weir_capture_owns(*found, r, id, &owns));
        if (owns) {
            return WEIR_OK;
        }
    }
    capture *c = NULL;
    TRY(weir_capture_get(p, r->stream, id, &c));
    TRY(weir_lane_create(p, LANE_CAPTURE, found));
    (*found)->capture = c;
    (*found)->capture_stream = r->stream;
    (*found)->library = r->library;
    (*found)->thread = pthread_self();
    c->waiting++;
    return WEIR_OK;
}

void weir_captures_reap(pool *p) {
    for (lane *l = p->captures ? p->lanes : NULL; l; l = l->next) {
        capture *c = l->capture;
        if (c && c->gone && !l->visitors && weir_lane_retire(p, l)) {
            c->waiting--;
        }
    }
    for (capture **link = &p->captures; *link;) {
        capture *c = *link;
        if (c->gone && !c->waiting) {
            *link = c->next;
            drop(c);
        } else {
            link = &c->next;
        }
    }
}

void weir_captures_destroy_all(pool *p) {
    while (p->captures) {
        capture *c = p->captures;
        p->captures = c->next;
        drop(c);
    }
}
