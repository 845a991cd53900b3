/*
 * What a lane does when it has no range that fits. In order: take other lanes' idle memory; grow;
 * take their busy memory behind a stream wait; move idle pages; wait, and try those again.
 * So streams stay independent while there is room. libraries.c has the one exception.
 */
#include "resources/pool/pool.h"

static weir_status refuse(pool *p, size_t bytes) {
    weir_stats stats = weir_pool_count(p).stats;
    size_t limit = p->max_bytes;
    const char *limit_name = "max_bytes";
    if (p->room_bytes < limit) {
        limit = p->room_bytes;
        limit_name = "what the device has left";
    }
    return FAIL(WEIR_OUT_OF_MEMORY,
                "the pool has no room for %zu bytes: %zu are live, %zu are held, the largest free "
                "block has %zu, and the limit is %zu (%s)%s",
                bytes, stats.live_bytes, stats.held_bytes, weir_pool_largest_free(p), limit,
                limit_name, p->base.upstream ? ", if the upstream allows" : "");
}

/* Whether a wait could still bring anything: memory from elsewhere, or enough to give back. */
static bool waiting_may_help(pool *p, const heap_block *anchors[2], size_t lack) {
    bool elsewhere = p->deferred != NULL;
    for (lane *l = p->lanes; l && !elsewhere; l = l->next) {
        lane_visit(p, l);
        elsewhere =
            l->resting || (l != p->entered && l->kind != LANE_CAPTURE && heap_has_free(&l->heap));
        lane_unvisit(p, l);
    }
    return elsewhere || weir_pool_returnable(p, UINT64_MAX, anchors, lack) >= lack;
}

typedef struct shortage {
    want want;
    bool supply_refused; /* So the room is less than it seems. */
    bool hopeless;       /* No wait would change anything. */
} shortage;

/* Gives idle units back to make room, and grows. */
static weir_status regrow(pool *p, shortage *s, heap_block **range) {
    size_t room = 0;
    TRY(p->supply->room(p, &room));
    const heap_block *anchors[2] = {0};
    size_t need = p->supply->need(p, s->want, anchors);
    size_t lack = s->supply_refused ? need : excess(need, room);
    /* For an upstream, any one chunk may make the difference. */
    bool give_all = p->base.upstream && s->supply_refused;
    size_t enough = give_all ? max_of(excess(need, room), 1) : lack;
    if (weir_pool_returnable(p, p->entered->passed, anchors, enough) < enough) {
        s->hopeless = !waiting_may_help(p, anchors, enough);
        return WEIR_OUT_OF_MEMORY;
    }
    weir_status status = weir_pool_evict(p, give_all ? SIZE_MAX : lack, anchors);
    weir_status grown = p->supply->grow(p, s->want, need, range);
    s->supply_refused |= grown == WEIR_OUT_OF_MEMORY;
    return status != WEIR_OK && grown != WEIR_OK ? status : grown;
}

static weir_status squeeze(pool *p, want w, const weir_stream *stream, bool supply_refused,
                           heap_block **range) {
    shortage s = {w, supply_refused, false};
    for (effort level = EFFORT_POLL; level < EFFORT_SPENT && !s.hopeless; level++) {
        TRY(weir_pool_settle(p, level));
        *range = weir_pool_gather(p, w, level == EFFORT_POLL ? stream : NULL);
        /* Busy memory that it took can pass on behind this fence, and its own pages can move. */
        if (stream && p->entered->heap.fresh_size) {
            weir_lane_fence(p->entered, *stream);
            weir_lane_poll(p->entered);
        }
        if (*range) {
            return WEIR_OK;
        }
        bool had_refused = s.supply_refused;
        weir_status status = regrow(p, &s, range);
        if (s.supply_refused != had_refused) {
            status = regrow(p, &s, range); /* A card's last free bytes cannot be had. */
        }
        if (status != WEIR_OUT_OF_MEMORY) {
            return status;
        }
    }
    return WEIR_OUT_OF_MEMORY;
}

weir_status weir_pool_provide(pool *p, want w, size_t bytes, const weir_stream *stream,
                              heap_block **range) {
    if (!w.size) {
        return refuse(p, bytes);
    }
    if (p->over_limit) {
        TRY(weir_pool_settle(p, EFFORT_POLL));
        TRY(weir_pool_evict(p, excess(p->held_bytes, p->max_bytes), NULL));
        weir_pool_note_excess(p);
        if (bytes > excess(p->max_bytes, weir_pool_count(p).stats.live_bytes)) {
            return refuse(p, bytes);
        }
    }
    weir_heap_flush(&p->entered->heap);
    if ((*range = weir_heap_find(&p->entered->heap, w.size, w.alignment, false))) {
        return WEIR_OK;
    }
    weir_pool_reap(p);
    weir_libraries_poll(p);
    pool_census census = weir_pool_count(p);
    if (bytes > excess(p->max_bytes, census.stats.live_bytes)) {
        return refuse(p, bytes);
    }
    if ((*range = weir_pool_gather_gently(p, w))) {
        return WEIR_OK;
    }
    bool reclaimed = false;
    TRY(weir_libraries_reclaim(p, &reclaimed));
    if (reclaimed && (*range = weir_pool_gather_gently(p, w))) {
        return WEIR_OK;
    }
    if (census.stranded_bytes > p->room_bytes / 4) {
        /* Growing on would fill the card with memory that nobody can use. */
        TRY(weir_pool_settle(p, EFFORT_DEVICES));
        if ((*range = weir_heap_find(&p->entered->heap, w.size, w.alignment, true))) {
            return WEIR_OK;
        }
    }

    size_t room = 0;
    TRY(p->supply->room(p, &room));
    if (bytes > excess(p->held_bytes + room, census.stats.live_bytes)) {
        return refuse(p, bytes);
    }
    const heap_block *anchors[2] = {0};
    size_t need = p->supply->need(p, w, anchors);
    bool has_room = need <= room;
    TRY(has_room ? weir_libraries_give_back(p, need, anchors) : WEIR_OK);
    weir_status status = has_room ? p->supply->grow(p, w, room, range) : WEIR_OUT_OF_MEMORY;
    if (status == WEIR_OUT_OF_MEMORY) {
        status = squeeze(p, w, stream, has_room, range);
    }
    return status == WEIR_OUT_OF_MEMORY ? refuse(p, bytes) : status;
}
