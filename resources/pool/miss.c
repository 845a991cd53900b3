/*
 * What a lane does when it has no range that fits. In order: take other lanes' idle memory; grow;
 * take their busy memory behind a stream wait; move idle pages; wait, and try those again.
 * So streams stay independent while there is room.
 */
#include "resources/pool/pool.h"

enum { QUICK_LOOKS = 64 };

typedef struct search {
    want want; /* Size 0 takes everything. */
    bool thorough;
    const weir_stream *waiter; /* If set, takes fenced memory too, and makes this stream wait. */
} search;

static heap_block *find(lane *l, want w, bool thorough) {
    return w.size ? weir_heap_find(&l->heap, w.size, w.alignment, thorough) : NULL;
}

/* Another thread's lane keeps half of a large range, or the two would rob each other without end.
 */
static heap_range half_of(heap_range part, want w) {
    uint64_t size = max_of((uint64_t)w.size + w.alignment - 1, part.size / 2);
    if (size < part.size) {
        part.start += part.size - size;
        part.size = (uint32_t)size;
    }
    return part;
}

static bool can_move(lane *to, lane *from, const search *s, bool *must_wait) {
    if (!heap_reserve(&from->heap) || !heap_reserve(&to->heap) ||
        (*must_wait &&
         weir_driver.stream_wait_event(*s->waiter, from->newer.event->handle) != WEIR_OK)) {
        return false;
    }
    *must_wait = false;
    return true;
}

/* From this thread's own lanes it takes all that is idle, so that they fit blocks as one heap. */
static heap_block *take_from(lane *to, lane *from, const search *s) {
    uint64_t until = s->waiter ? from->newer.epoch : from->passed;
    bool must_wait = s->waiter != NULL;
    bool sparing = s->want.size && (s->waiter || from->kind != LANE_STREAM ||
                                    !pthread_equal(from->thread, pthread_self()));
    size_t looks = s->thorough ? SIZE_MAX : QUICK_LOOKS;
    for (heap_block *range = weir_heap_next_down(&from->heap, NULL), *next = NULL;
         range && looks-- > 0; range = next) {
        next = weir_heap_next_down(&from->heap, range);
        heap_range part = weir_heap_part_until(range, until);
        part = sparing && from->kind == LANE_STREAM ? half_of(part, s->want) : part;
        if (!part.size) {
            continue;
        }
        if (!can_move(to, from, s, &must_wait)) {
            break;
        }
        weir_heap_remove(&from->heap, range, part);
        heap_block *merged = weir_heap_insert(&to->heap, part, s->waiter ? to->heap.epoch : 0);
        if (sparing && heap_fits(merged, s->want.size, s->want.alignment)) {
            return merged;
        }
    }
    return NULL;
}

/* Robbing a lane that is making calls this very moment only makes it miss next, unless it lives on
 * other lanes' blocks. */
static bool is_at_work(const lane *l) {
    return l->allocations + l->frees != l->calls_at_count && l->allocations >= l->frees;
}

static heap_block *gather_from(pool *p, lane *from, const search *s) {
    if (from == p->entered || from->kind == LANE_UNUSED || from->kind == LANE_CAPTURE) {
        return NULL;
    }
    heap_block *range = NULL;
    lane_visit(p, from);
    if (s->thorough || !is_at_work(from)) {
        weir_lane_make_wary(from);
        if (heap_has_free(&from->heap)) {
            weir_lane_poll(from);
        }
        if (!s->waiter || from->newer.epoch > from->passed) {
            range = take_from(p->entered, from, s);
        }
    }
    lane_unvisit(p, from);
    return range;
}

static heap_block *gather(pool *p, search s) {
    weir_heap_flush(&p->entered->heap);
    heap_block *range = find(p->entered, s.want, false);
    range = range ? range : gather_from(p, p->commons, &s);
    for (lane *from = p->lanes; from && !range; from = from->next) {
        range = from == p->commons ? NULL : gather_from(p, from, &s);
    }
    return range ? range : find(p->entered, s.want, true);
}

void weir_pool_gather_idle(pool *p) {
    gather(p, (search){.thorough = true});
    weir_lane_poll(p->entered);
}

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
        *range = gather(p, (search){w, true, level == EFFORT_POLL ? stream : NULL});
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
    if ((*range = find(p->entered, w, false))) {
        return WEIR_OK;
    }
    weir_pool_reap(p);
    pool_census census = weir_pool_count(p);
    if (bytes > excess(p->max_bytes, census.stats.live_bytes)) {
        return refuse(p, bytes);
    }
    if ((*range = gather(p, (search){.want = w}))) {
        return WEIR_OK;
    }
    if (census.stranded_bytes > p->room_bytes / 4) {
        /* Growing on would fill the card with memory that nobody can use. */
        TRY(weir_pool_settle(p, EFFORT_DEVICES));
        if ((*range = find(p->entered, w, true))) {
            return WEIR_OK;
        }
    }

    size_t room = 0;
    TRY(p->supply->room(p, &room));
    if (bytes > excess(p->held_bytes + room, census.stats.live_bytes)) {
        return refuse(p, bytes);
    }
    const heap_block *anchors[2] = {0};
    bool has_room = p->supply->need(p, w, anchors) <= room;
    weir_status status = has_room ? p->supply->grow(p, w, room, range) : WEIR_OUT_OF_MEMORY;
    if (status == WEIR_OUT_OF_MEMORY) {
        status = squeeze(p, w, stream, has_room, range);
    }
    return status == WEIR_OUT_OF_MEMORY ? refuse(p, bytes) : status;
}
