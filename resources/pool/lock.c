/*
 * The way into the slow path.
 *
 * A lane's first call after a census comes through the mutex, which lists the lane as touched and
 * opens it. So a census has only those lanes to visit, however many streams there are, and after it
 * the holder of the mutex has all lanes to itself.
 */
#include "resources/pool/pool.h"
#include "src/clock.h"

/*
 * Lanes share no counter, so the true peak of their sum is not known. The sum of their own peaks
 * since the last census bounds it, and there is a census whenever memory may move between lanes.
 */
static void raise_peak(budget *b, size_t rise) {
    b->live_bound += rise;
    b->peak_live_bytes = max_of(b->peak_live_bytes, min_of(b->live_bound, b->peak_held_bytes));
}

static void count_live(budget *b, size_t now, size_t before) {
    b->live_bytes += now - before;
    b->live_bound = b->live_bytes;
}

void weir_pool_stop(pool *p) {
    uint64_t now = list_is_empty(&p->touched) ? 0 : now_ns();
    LIST_EACH(lane, l, &p->touched, in_touched) {
        weir_lane_close(l);
        raise_peak(&p->budget, l->high_bytes - l->counted.live_bytes);
        raise_peak(&l->region->budget, l->high_bytes - l->counted.live_bytes);
    }
    for (lane *l = NULL; (l = LIST_POP(lane, &p->touched, in_touched));) {
        region *g = l->region;
        count_live(&p->budget, l->live_bytes, l->counted.live_bytes);
        count_live(&g->budget, l->live_bytes, l->counted.live_bytes);
        l->used_at = g->used_at = now;
        weir_region_count_lane(g, l);
        weir_region_offer_lane(g, l);
    }
}

static void touch(pool *p, lane *l) {
    if (!l->in_touched.next) {
        list_append(&p->touched, &l->in_touched);
    }
}

void weir_pool_close_lane(pool *p, lane *l) {
    weir_lane_close(l);
    touch(p, l);
}

void weir_pool_open_lane(pool *p, lane *l) {
    /* A stream of another device outlives a reset that takes the upstream's memory. */
    bool sees_resets = l->fences.device == p->base.device || !p->base.upstream;
    touch(p, l);
    if (l->kind != LANE_CAPTURE && sees_resets && !p->red_zone && !p->lost &&
        !p->budget.is_over_limit && !l->region->budget.is_over_limit) {
        weir_lane_open(l);
    }
}

weir_status weir_pool_enter_lane(pool *p, region *g, const request *r, uint64_t stream_id,
                                 lane **l) {
    TRY(weir_region_stream_lane(g, r->stream, stream_id, r->library, l));
    weir_pool_close_lane(p, *l);
    (*l)->thread = pthread_self();
    weir_region_tune_lane(g, *l, min_of(p->room_bytes, g->budget.max_bytes));
    return WEIR_OK;
}

void weir_pool_sweep(pool *p, region *g) {
    if (unlikely(region_needs_sweep(g))) {
        weir_pool_stop(p);
        weir_region_sweep(g);
    }
}

/* A reset ends all work, and destroys streams, events and cudaMalloc memory. Own pages survive. */
static void forget_devices(pool *p, region *g, uint64_t devices) {
    if ((devices >> p->base.device & 1) && p->base.upstream && g->budget.held_bytes) {
        p->lost = true;
        weir_backing_note_reset(g->backing);
    }
    LIST_EACH(lane, l, &g->lanes, in_region) {
        if (l->kind == LANE_STREAM ? devices >> l->fences.device & 1
                                   : l->kind == LANE_UNORDERED && !p->events.devices) {
            weir_region_pass_epoch(g, l, weir_lane_end_epoch(l));
        }
    }
    LIST_EACH(capture, c, &g->captures, node) {
        if (devices >> c->device & 1) {
            weir_graph_declare_gone(c->watch);
        }
    }
}

void weir_pool_lock(pool *p) {
    pthread_mutex_lock(&p->mutex);
    uint64_t devices = weir_events_find_resets(&p->events);
    if (unlikely(devices)) {
        weir_pool_stop(p);
        LIST_EACH(region, g, &p->regions, in_pool) {
            forget_devices(p, g, devices);
        }
        p->chosen.marked_devices = 0;
    }
}

void weir_pool_unlock(pool *p) {
    pthread_mutex_unlock(&p->mutex);
}

void weir_pool_lock_and_stop(pool *p) {
    weir_pool_lock(p);
    weir_pool_stop(p);
}
