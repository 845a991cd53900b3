/*
 * The frees that the fast path cannot serve.
 *
 * A block stays in its *home* lane, the one that it was cut from, whose epochs cover the work of
 * that lane's stream. For each other thing that may still use it, it is pending in that thing's
 * queue: another stream's, a graph's, that of exports, or the unordered lane's for work that has no
 * stream to name.
 */
#include <stdlib.h>

#include "resources/pool/pool.h"

/* The free itself, and each recorded use, may wait for two graphs and a lane. */
enum { MOST_WAITS_EACH = 3, WAITS_ON_STACK = 12 };

/* One of `lane`, `graph` and `share` is set. */
typedef struct wait {
    lane *lane;
    capture *graph;
    share *share;
    bool records; /* A recorded stream, which may be gone after this call. It is fenced at once. */
    weir_stream stream;
} wait;

typedef struct freeing {
    pool *pool;
    request *request;
    stream_identity who;
    block_place at;
    region *region;
    bool behind_home; /* The free follows all that is queued on the home lane's stream. */
    lane *own_lane;   /* That of the freeing stream, if it has to do with the block. */
    wait *waits;
    size_t count;
} freeing;

static block_queue *queue_of(const freeing *f, wait w) {
    if (w.share) {
        return &f->region->exported;
    }
    return w.lane ? &w.lane->waiting : &w.graph->waiting;
}

/* Notes a wait, and makes sure that its queue has room. Nothing changes for the block yet. */
static weir_status add_wait(freeing *f, wait w) {
    if (w.lane) {
        weir_pool_close_lane(f->pool, w.lane);
    }
    f->waits[f->count++] = w;
    return queue_reserve(queue_of(f, w), f->count) ? WEIR_OK : FAIL_HOST_MEMORY();
}

static weir_status wait_for_device(freeing *f) {
    return add_wait(f, (wait){.lane = f->region->unordered_lane});
}

/* Work from before the capture may be on that stream too, unless the block is the graph's own. */
static weir_status wait_for_capture(freeing *f, weir_stream stream, uint64_t id, bool is_covered) {
    capture *c = NULL;
    TRY(weir_region_get_capture(f->region, stream, id, &c));
    if (c == f->at.lane->capture) {
        return WEIR_OK;
    }
    TRY(add_wait(f, (wait){.graph = c}));
    return is_covered ? WEIR_OK : wait_for_device(f);
}

static weir_status wait_for_use(freeing *f, const stream_use *use) {
    if (use->share) {
        return add_wait(f, (wait){.share = use->share});
    }
    capture *c = use->identity.mode == STREAM_CAPTURING
                     ? weir_region_find_capture(f->region, use->identity.id)
                     : NULL;
    TRY(c ? add_wait(f, (wait){.graph = c}) : WEIR_OK);
    stream_identity now;
    lane *l = NULL;
    if (f->request->late || weir_driver.identify(use->stream, &now) != WEIR_OK) {
        return wait_for_device(f);
    }
    if (now.mode == STREAM_CAPTURING) {
        return wait_for_capture(f, use->stream, now.id, false);
    }
    if (now.mode != STREAM_PLAIN || !weir_use_is_same_stream(use, now) ||
        weir_region_stream_lane(f->region, use->stream, now.id, 0, &l) != WEIR_OK) {
        return wait_for_device(f);
    }
    return add_wait(f, (wait){.lane = l, .records = true, .stream = use->stream});
}

/* The wait for the stream that the free itself names. */
static weir_status wait_for_freeing_stream(freeing *f) {
    const request *r = f->request;
    lane *home = f->at.lane;
    if (f->who.mode == STREAM_CAPTURING) {
        return wait_for_capture(f, r->stream, f->who.id, f->behind_home);
    }
    if (f->behind_home) {
        return home->serves_cpu ? add_wait(f, (wait){.lane = home}) : WEIR_OK;
    }
    if (r->order == ORDER_SYNC) {
        return WEIR_OK;
    }
    lane *l = f->own_lane;
    if (!l && r->order == ORDER_DETACHED && r->stream_id) {
        l = region_find_lane(f->region, lane_id(r->stream_id, 0));
    }
    return l ? add_wait(f, (wait){.lane = l}) : wait_for_device(f);
}

/* In a capture, only a later call on the block's own branch may reuse it. */
static weir_status is_reusable_in_capture(const freeing *f, bool *reusable) {
    const request *r = f->request;
    /* The handle alone cannot say that this is the block's origin. Libraries go by it anyway. */
    *reusable = f->who.mode == STREAM_CAPTURING && (!r->on_origin || r->library) &&
                !f->at.block->tenant.uses && !f->pool->red_zone && !f->at.lane->serves_cpu;
    return *reusable ? weir_capture_lane_serves(f->at.lane, r, f->who.id, reusable) : WEIR_OK;
}

static weir_status list_waits(freeing *f) {
    bool reusable = false;
    TRY(is_reusable_in_capture(f, &reusable));
    if (reusable) {
        f->behind_home = true;
        return WEIR_OK;
    }
    capture *own_graph = f->at.lane->capture;
    TRY(own_graph ? add_wait(f, (wait){.graph = own_graph}) : WEIR_OK);
    TRY(wait_for_freeing_stream(f));
    for (const stream_use *use = f->at.block->tenant.uses; use; use = use->next) {
        TRY(wait_for_use(f, use));
    }
    return WEIR_OK;
}

static void start_wait(const freeing *f, wait w) {
    heap_block *block = f->at.block;
    if (!w.lane) {
        queue_push(queue_of(f, w), (queued_block){block, {.share = w.share}});
    } else {
        lane_add_waiting(w.lane, block);
    }
    if (w.share) {
        weir_share_revoke(w.share);
    } else if (w.records) {
        weir_lane_record(w.lane, w.stream);
    } else if (w.lane && w.lane != f->own_lane) {
        w.lane->abandoned_size += block->size;
    }
    /* The sanitizer must know a block for as long as a graph may be launched on it. */
    block->pending.sanitized |= w.graph && f->pool->red_zone;
}

/* Nothing can fail from here on. */
static void commit(freeing *f) {
    lane *home = f->at.lane;
    heap_block *block = f->at.block;
    uint32_t size = block->size;
    stream_use *uses = block->tenant.uses;
    lane_take_back(home, block, f->request);
    if (f->count > 0) {
        home->pending_size += f->behind_home && !home->serves_cpu ? size : 0;
        lane_hold(f->at, f->behind_home ? home->epoch : last_use_at_home(f->at),
                  (uint32_t)f->count);
        for (size_t i = 0; i < f->count; i++) {
            start_wait(f, f->waits[i]);
        }
    } else if (f->behind_home) {
        weir_heap_free(f->at.heap, block);
    } else {
        weir_heap_release(f->at.heap, block, last_use_at_home(f->at));
    }
    if (f->pool->red_zone && !(f->count > 0 && block->pending.sanitized)) {
        weir_driver.sanitizer_remove_block(f->request->ptr);
    }
    weir_uses_free(uses);
    if (f->own_lane) {
        lane_end_free(f->own_lane, weir_lane_unfenced(f->own_lane), f->request->stream);
    } else {
        home->frees++;
        home->abandoned_size += f->behind_home ? size : 0;
    }
}

/* Works out what the free follows, and enters the freeing stream's lane if that matters. */
static weir_status place_free(freeing *f) {
    const request *r = f->request;
    lane *home = f->at.lane;
    bool is_plain = f->who.mode == STREAM_PLAIN;
    bool is_at_home = is_plain && home->id == lane_id(f->who.id, r->library);
    bool names_home = r->order == ORDER_DETACHED && r->stream_id && home->id == r->stream_id;
    f->behind_home = home->kind == LANE_STREAM && (r->on_origin || is_at_home || names_home);
    if (!is_plain || (r->on_origin && !(is_at_home && f->behind_home))) {
        return WEIR_OK;
    }
    /* With no room even for an event, the block waits for the device. */
    weir_status status = weir_pool_enter_lane(f->pool, f->region, r, f->who.id, &f->own_lane);
    return status == WEIR_OUT_OF_MEMORY ? WEIR_OK : status;
}

static weir_status free_block(freeing *f) {
    weir_pool_sweep(f->pool, region_of(f->pool, f->request));
    TRY(weir_pool_find_block(f->pool, f->request, &f->at));
    f->region = f->at.lane->region;
    TRY(place_free(f));

    size_t most = MOST_WAITS_EACH;
    for (const stream_use *use = f->at.block->tenant.uses; use; use = use->next) {
        most += MOST_WAITS_EACH;
    }
    wait on_stack[WAITS_ON_STACK];
    f->waits = most <= WAITS_ON_STACK ? on_stack : malloc(most * sizeof(wait));
    weir_status status = f->waits ? list_waits(f) : FAIL_HOST_MEMORY();
    if (status == WEIR_OK) {
        commit(f);
    }
    if (f->waits != on_stack) {
        free(f->waits);
    }
    f->waits = NULL;
    weir_pool_open_lane(f->pool, f->at.lane);
    if (f->own_lane) {
        weir_pool_open_lane(f->pool, f->own_lane);
    }
    return status;
}

__attribute__((noinline)) weir_status weir_pool_free_slowly(pool *p, request *r) {
    freeing f = {.pool = p, .request = r};
    REQUIRE_NO_CALLBACK();
    if (identify_request(r, &f.who) != WEIR_OK) {
        /* As after a kernel's fault. The block then waits for the whole device. */
        f.who.mode = STREAM_UNUSABLE;
    }
    weir_pool_lock(p);
    weir_status status = free_block(&f);
    weir_pool_unlock(p);
    return status;
}

static weir_status record_use(pool *p, const request *r, stream_use *use) {
    block_place at;
    TRY(weir_events_watch(&p->events, use->device));
    TRY(weir_pool_find_block(p, r, &at));
    if (use->identity.mode == STREAM_CAPTURING) {
        capture *c = NULL;
        TRY(weir_region_get_capture(at.lane->region, r->stream, use->identity.id, &c));
    }
    stream_use *uses = at.block->tenant.uses;
    weir_uses_add(&uses, use);
    at.block->tenant.uses = uses;
    weir_pool_open_lane(p, at.lane);
    return WEIR_OK;
}

weir_status weir_pool_record_stream(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    stream_use *use = NULL;
    TRY(weir_use_create(r->stream, &use));
    weir_pool_lock(p);
    weir_status status = record_use(p, r, use);
    weir_pool_unlock(p);
    if (status != WEIR_OK) {
        weir_uses_free(use);
    }
    return status;
}
