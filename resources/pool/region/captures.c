/*
 * A graph uses its addresses at every launch. So each branch of a capture gets a lane of its own,
 * which takes only idle memory and gives none away until the graph is gone.
 */
#include <stdlib.h>

#include "resources/pool/region/region.h"

/* The newest come last, and are the ones that are asked for. */
capture *weir_region_find_capture(region *g, uint64_t id) {
    for (list *node = g->captures.previous; node != &g->captures; node = node->previous) {
        capture *c = CONTAINER_OF(node, capture, node);
        if (c->id == id) {
            return c;
        }
    }
    return NULL;
}

weir_status weir_region_get_capture(region *g, weir_stream stream, uint64_t id, capture **found) {
    *found = weir_region_find_capture(g, id);
    if (*found) {
        return WEIR_OK;
    }
    capture made = {.id = id};
    TRY(weir_driver.stream_device(stream, &made.device));
    TRY(weir_events_watch(g->setup.events, made.device));
    TRY(weir_graph_watch(stream, &made.watch));
    capture *c = malloc(sizeof *c);
    if (!c) {
        weir_graph_unwatch(made.watch);
        return FAIL_HOST_MEMORY();
    }
    *c = made;
    list_init(&c->lanes);
    list_append(&g->captures, &c->node);
    *found = c;
    return WEIR_OK;
}

/* The handle only says which lane to try: a new branch may have that of a destroyed stream. */
weir_status weir_capture_lane_serves(lane *l, const request *r, uint64_t id, bool *serves) {
    *serves = l->capture && l->capture->id == id && l->capture_stream == r->stream &&
              l->library == r->library &&
              (r->stream != WEIR_STREAM_PER_THREAD || pthread_equal(l->thread, pthread_self()));
    if (*serves) {
        TRY(weir_capture_point_advance(&l->last_call, r->stream, serves));
        l->capture_stream = *serves ? r->stream : NULL;
    }
    return WEIR_OK;
}

weir_status weir_region_capture_lane(region *g, const request *r, uint64_t id, lane **found) {
    capture *c = NULL;
    TRY(weir_region_get_capture(g, r->stream, id, &c));
    LIST_EACH(lane, l, &c->lanes, in_capture) {
        bool serves = false;
        TRY(weir_capture_lane_serves(l, r, id, &serves));
        if (serves) {
            *found = l;
            return WEIR_OK;
        }
    }
    lane *l = NULL;
    TRY(weir_region_add_lane(g, LANE_CAPTURE, &l));
    l->capture = c;
    l->capture_stream = r->stream;
    l->library = r->library;
    /* Inside a graph the CPU fills all its blocks before any of the work runs. */
    l->serves_cpu = g->setup.host_visible && !r->library;
    list_append(&c->lanes, &l->in_capture);
    *found = l;
    return WEIR_OK;
}

void weir_capture_delete(capture *c) {
    weir_graph_unwatch(c->watch);
    weir_queue_destroy(&c->waiting);
    list_remove(&c->node);
    free(c);
}

/* Returns whether nothing of the capture is left. */
static bool end_capture(region *g, capture *c) {
    while (!queue_is_empty(&c->waiting)) {
        weir_region_offer_lane(g, weir_lane_end_wait(queue_pop(&c->waiting).block));
    }
    LIST_EACH(lane, l, &c->lanes, in_capture) {
        /* Other streams may still read what a library's graph has written. */
        if (!l->library) {
            weir_fences_pass(&l->fences, weir_lane_end_epoch(l));
        }
        if (!l->pins) {
            weir_region_retire_lane(g, l);
        }
    }
    return list_is_empty(&c->lanes);
}

void weir_region_end_captures(region *g) {
    uint64_t gone = weir_graphs_gone();
    if (gone == g->graphs_gone) {
        return;
    }
    bool complete = true;
    LIST_EACH(capture, c, &g->captures, node) {
        if (!weir_graph_is_gone(c->watch)) {
            continue;
        }
        if (end_capture(g, c)) {
            weir_capture_delete(c);
        } else {
            complete = false;
        }
    }
    g->graphs_gone = complete ? gone : g->graphs_gone;
}

bool weir_region_has_graphs(const region *g) {
    LIST_EACH(capture, c, &g->captures, node) {
        if (!weir_graph_is_gone(c->watch)) {
            return true;
        }
    }
    return false;
}
