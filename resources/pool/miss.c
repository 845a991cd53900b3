/*
 * What a lane does when it has no range that fits. In order: take idle memory; grow; take other
 * lanes' busy memory behind a stream wait; move idle pages; wait, and try those again.
 * So streams stay independent while there is room. The exceptions are in libraries.c, and in
 * take_after_backlog().
 */
#include "resources/pool/pool.h"
#include "src/clock.h"

#define LEAST_BACKLOG_BYTES (1024 * MIB)
#define BACKLOG_PATIENCE_NS (4 * SECOND_NS)
#define BACKLOG_POLL_NS (MILLISECOND_NS / 10)

typedef struct miss {
    lane *lane;
    block_shape shape;
    size_t bytes;
    const weir_stream *stream;
    size_t *allowance;
    heap_block *block; /* The result. Each step does nothing once there is one. */
} miss;

static weir_status refuse(pool *p, const miss *m) {
    region *g = m->lane->region;
    bool region_binds = g != p->main_region && excess(g->budget.max_bytes, g->budget.live_bytes) <=
                                                   excess(p->room_bytes, p->budget.live_bytes);
    const budget *b = region_binds ? &g->budget : &p->budget;
    size_t limit = min_of(b->max_bytes, p->room_bytes);
    if (limit < b->max_bytes && m->bytes <= excess(b->max_bytes, b->live_bytes) &&
        !p->base.upstream) {
        weir_note_own_shortage(&p->reclaimer, excess(m->bytes + b->live_bytes, limit));
    }
    return FAIL(WEIR_OUT_OF_MEMORY,
                "the %s%.64s%s has no room for %zu bytes: %zu are live, %zu are held, the largest "
                "free block has %zu, and the limit is %zu (%s)%s",
                region_binds ? "region \"" : "pool", region_binds ? g->name : "",
                region_binds ? "\"" : "", m->bytes, b->live_bytes, b->held_bytes,
                weir_region_largest_free(g), limit,
                limit < b->max_bytes ? "what the device has left" : "max_bytes",
                p->base.upstream ? ", if the upstream allows" : "");
}

/* Whether the block would not fit under a limit of the pool even if all else were given back. */
static bool is_hopeless(const pool *p, const miss *m, size_t pool_limit) {
    const budget *own = &m->lane->region->budget;
    return !m->shape.size || m->bytes > excess(pool_limit, p->budget.live_bytes) ||
           m->bytes > excess(own->max_bytes, own->live_bytes);
}

/* After a limit was lowered below what is held. */
static weir_status shed_excess(pool *p, region *g) {
    TRY(weir_pool_shrink(p, g, g->budget.max_bytes, EFFORT_POLL));
    TRY(weir_pool_shrink(p, NULL, p->budget.max_bytes, EFFORT_POLL));
    weir_pool_note_excess(p, g);
    return WEIR_OK;
}

static void take_idle(miss *m) {
    region *g = m->lane->region;
    weir_region_release_pending(g, false);
    weir_region_end_captures(g);
    weir_region_adopt_pending(g, m->lane, false);
    m->block = weir_region_take_idle(g, m->lane, m->shape);
}

/* Takes what only a wait for the device can make idle, where growing instead would cost much. */
static weir_status take_after_device_wait(pool *p, miss *m) {
    region *g = m->lane->region;
    size_tier tier = usual_tier(m->shape);
    bool passed = tier == TIER_LARGE || g->tier_bytes[tier] >= LEAST_STAKE_BYTES;
    /* Marks from an earlier miss do not cover the latest frees, so it may take a second round. */
    for (int round = 0; round < 2 && passed && !m->block; round++) {
        TRY(weir_libraries_wait(p, m->lane, &passed));
        if (passed) {
            take_idle(m);
        }
    }
    /* Growing on would fill the card with memory that nobody can use. */
    if (!m->block && g->totals.abandoned_bytes > min_of(p->room_bytes, g->budget.max_bytes) / 4) {
        TRY(weir_pool_wait(p, g, EFFORT_DEVICES));
        m->block = weir_region_take_any(g, m->lane, m->shape, false, NULL);
    }
    return WEIR_OK;
}

/* Memory that the CPU may write is reused only once its stream has passed it. A host that runs
 * ahead of its stream would fill the machine with such blocks, so it waits for the stream. That
 * stream may be waiting for this very thread: then the next try comes when the pool has doubled. */
static void take_after_backlog(pool *p, miss *m) {
    region *g = m->lane->region;
    const budget *b = &g->budget;
    g->held_at_stall = b->held_bytes < g->held_at_stall ? 0 : g->held_at_stall; /* After a trim. */
    if (!m->lane->serves_cpu || b->held_bytes < 2 * g->held_at_stall ||
        excess(b->held_bytes, b->live_bytes) < max_of(LEAST_BACKLOG_BYTES, b->live_bytes)) {
        return;
    }
    uint64_t deadline = now_ns() + BACKLOG_PATIENCE_NS;
    while (!m->block && !list_is_empty(&g->waiting_lanes)) {
        if (now_ns() > deadline) {
            g->held_at_stall = b->held_bytes;
            return;
        }
        weir_pool_unlock(p);
        sleep_ns(BACKLOG_POLL_NS);
        weir_pool_lock_and_stop(p);
        take_idle(m);
    }
}

static weir_status grow(pool *p, miss *m, growth *plan) {
    region *g = m->lane->region;
    if (region_shares_tiers(g)) {
        m->block = weir_region_take_any(g, m->lane, m->shape, true, NULL);
    }
    plan->tier = weir_huge_choose_tier(p, plan);
    if (!m->block && plan->tier == TIER_LARGE) {
        TRY(weir_huge_convert(p, plan, m->stream, &m->block));
    }
    if (m->block) {
        return WEIR_OK;
    }
    weir_region_note_growth(g, m->lane);
    return weir_pool_grow(p, plan, &m->block);
}

static void take_any(miss *m, bool any_tier, bool may_wait) {
    lane *l = m->lane;
    m->block = weir_region_take_any(l->region, l, m->shape, any_tier, may_wait ? m->stream : NULL);
    /* Busy memory that it took can pass on behind this fence, and its own pages can move. */
    if (m->stream && weir_lane_unfenced(l)) {
        weir_lane_record(l, *m->stream);
        weir_fences_poll(&l->fences);
        weir_region_count_lane(l->region, l);
    }
}

static weir_status squeeze_once(pool *p, miss *m, growth *plan, effort level) {
    TRY(weir_pool_wait(p, NULL, level));
    TRY(plan->lacks_addresses ? weir_pool_shrink(p, NULL, 0, EFFORT_POLL) : WEIR_OK);
    TRY(level == EFFORT_POLL ? WEIR_OK : weir_pool_measure_room(p));
    take_any(m, false, level == EFFORT_POLL);
    bool was_refused = plan->was_refused;
    weir_status status = m->block ? WEIR_OK : weir_pool_grow(p, plan, &m->block);
    if (status == WEIR_OUT_OF_MEMORY && plan->was_refused != was_refused) {
        take_any(m, false, false); /* A card's last free bytes cannot be had. */
        status = m->block ? WEIR_OK : weir_pool_grow(p, plan, &m->block);
    }
    if (status == WEIR_OUT_OF_MEMORY) {
        take_any(m, true, level == EFFORT_POLL);
    }
    return m->block ? WEIR_OK : status;
}

/* For when the region cannot simply grow. */
static weir_status squeeze(pool *p, miss *m, growth *plan) {
    enum { MOST_RETRIES = 64 };
    plan->tier = usual_tier(m->shape);
    plan->may_evict = true;
    weir_status status = WEIR_OUT_OF_MEMORY;
    for (effort level = EFFORT_POLL; level < EFFORT_SPENT && status == WEIR_OUT_OF_MEMORY;
         level++) {
        status = squeeze_once(p, m, plan, level);
    }
    /* What other threads are mapping or unmapping is in no heap. An upstream may be this thread. */
    for (int i = 0;
         i < MOST_RETRIES && status == WEIR_OUT_OF_MEMORY && p->exchanges > 0 && !p->base.upstream;
         i++) {
        pthread_cond_wait(&p->exchange_ended, &p->mutex);
        weir_pool_stop(p);
        plan->was_refused = false;
        status = squeeze_once(p, m, plan, EFFORT_DEVICES);
    }
    return status;
}

static weir_status serve(pool *p, miss *m) {
    region *g = m->lane->region;
    if (p->budget.is_over_limit || g->budget.is_over_limit) {
        TRY(shed_excess(p, g));
    }
    if (is_hopeless(p, m, p->budget.max_bytes)) {
        return WEIR_OUT_OF_MEMORY;
    }
    weir_libraries_poll(p);
    take_idle(m);
    take_after_backlog(p, m);
    TRY(take_after_device_wait(p, m));
    if (m->block) {
        return WEIR_OK;
    }
    TRY(weir_pool_measure_room(p));
    if (is_hopeless(p, m, p->room_bytes)) {
        return WEIR_OUT_OF_MEMORY;
    }
    growth plan = {.lane = m->lane, .shape = m->shape, .allowance = *m->allowance};
    weir_status status = grow(p, m, &plan);
    status = status == WEIR_OUT_OF_MEMORY ? squeeze(p, m, &plan) : status;
    *m->allowance = plan.allowance;
    return status;
}

weir_status weir_pool_provide(pool *p, lane *l, block_shape shape, const request *r,
                              const weir_stream *stream, heap_block **block) {
    bool is_over_limit = p->budget.is_over_limit || l->region->budget.is_over_limit;
    if (shape.size && !is_over_limit && (*block = weir_lane_cut(l, shape))) {
        return WEIR_OK;
    }
    weir_pool_stop(p);
    size_t no_limit = PTRDIFF_MAX;
    miss m = {l, shape, r->bytes, stream, r->allowance ? r->allowance : &no_limit, NULL};
    weir_status status = serve(p, &m);
    *block = m.block;
    status = status == WEIR_OUT_OF_MEMORY ? refuse(p, &m) : status;
    weir_pool_close_lane(p, l);
    return status;
}
