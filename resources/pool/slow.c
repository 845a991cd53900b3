/* The calls on blocks that the fast path cannot serve. */
#include "resources/pool/supply.h"

/* A request without a stream handle counts as one on a stream that cannot be used. */
static weir_status identify(const request *r, stream_identity *who) {
    *who = (stream_identity){.mode = STREAM_UNUSABLE};
    return r->order == ORDER_STREAM ? weir_driver.identify(r->stream, who) : WEIR_OK;
}

static weir_status take_block(pool *p, want w, const request *r, const weir_stream *stream,
                              heap_block **block) {
    heap_block *range = NULL;
    TRY(weir_pool_provide(p, w, r->bytes, stream, &range));
    TRY(lane_reserve(p->entered));
    *block = weir_heap_take(&p->entered->heap, range, w.size, w.alignment);
    return WEIR_OK;
}

/* The search runs in the commons, so that only the block itself is tied to the graph. */
static weir_status take_captured_block(pool *p, want w, const request *r, uint64_t capture_id,
                                       heap_block **block) {
    lane *l = NULL;
    TRY(weir_capture_lane(p, r, capture_id, &l));
    weir_pool_enter_lane(p, l);
    TRY(lane_reserve(l));
    weir_heap_flush(&l->heap);
    if (w.size && (*block = weir_heap_alloc(&l->heap, w.size, w.alignment))) {
        return WEIR_OK;
    }
    weir_pool_enter_lane(p, p->commons);
    l->visitors++;
    weir_status status = take_block(p, w, r, NULL, block);
    l->visitors--;
    TRY(status);
    if (!heap_reserve(&p->commons->heap)) {
        weir_heap_release(&p->commons->heap, *block, 0);
        return FAIL_HOST_MEMORY();
    }
    heap_range range = weir_heap_remove_live(&p->commons->heap, *block);
    weir_pool_enter_lane(p, l);
    *block = weir_heap_insert_live(&l->heap, range);
    return WEIR_OK;
}

static weir_status allocate(pool *p, request *r, stream_identity who) {
    if (p->lost) {
        return FAIL(WEIR_DEVICE_RESET, "cudaDeviceReset freed the memory that this pool had from "
                                       "its upstream; create a new pool");
    }
    TRY(weir_pool_meet_device(p, p->base.device));
    want w = want_of(divide_up(r->bytes, GRANULE) + p->red_zone, r->alignment);

    heap_block *block = NULL;
    if (who.mode == STREAM_PLAIN) {
        TRY(weir_lane_enter_stream(p, r, who.id));
        if (p->entered->resting && !p->entered->fast) {
            weir_lane_look(p->entered, r->stream);
        }
        /* A library's new block may be used on any stream, so a wait on this one would not do. */
        TRY(take_block(p, w, r, r->library ? NULL : &r->stream, &block));
    } else if (who.mode == STREAM_CAPTURING) {
        TRY(take_captured_block(p, w, r, who.id, &block));
    } else {
        weir_pool_enter_lane(p, p->commons);
        TRY(take_block(p, w, r, NULL, &block));
    }
    lane_hand_out(p->entered, block, r);
    if (p->red_zone) {
        weir_chunks_show_block(p, r->ptr, r->bytes);
    }
    return WEIR_OK;
}

weir_status weir_pool_allocate_slowly(pool *p, request *r) {
    stream_identity who;
    REQUIRE_NO_CALLBACK();
    TRY(identify(r, &who));
    if (r->library && !atomic_exchange(&p->has_libraries, true)) {
        weir_driver.prepare_waits(p->base.device);
    }
    weir_status status = WEIR_OK;
    do {
        weir_pool_enter(p);
        status = allocate(p, r, who);
        weir_pool_leave(p);
    } while (status == WEIR_OUT_OF_MEMORY && weir_pools_finish_lingering());
    return status;
}

/* Enters the lane that a plain block would be freed into. */
static weir_status enter_destination(pool *p, const request *r, stream_identity who) {
    if (who.mode == STREAM_PLAIN) {
        return weir_lane_enter_stream(p, r, who.id);
    }
    weir_pool_enter_lane(p, r->order == ORDER_SYNC ? p->commons : pool_home(p, r->stream_id));
    return WEIR_OK;
}

static weir_status free_into_lane(pool *p, request *r, lane *from, heap_block *block) {
    lane *to = p->entered;
    TRY(lane_reserve(to));
    lane_take_back(from, block, r);
    heap_range range = weir_heap_remove_live(&from->heap, block);
    if (lane_rests_blocks(p, to) && to->kind == LANE_STREAM) {
        weir_lane_rest(p, to, weir_heap_insert_live(&to->heap, range), r->stream);
        return WEIR_OK;
    }
    weir_heap_insert(&to->heap, range, to == p->commons ? 0 : to->heap.epoch);
    if (p->red_zone) {
        weir_driver.sanitizer_remove_block(r->ptr);
    }
    if (to->kind == LANE_STREAM && r->order == ORDER_STREAM) {
        lane_end_free(p, to, r->stream);
    } else {
        to->frees++;
        lane_note_abandoned(to, range.size);
    }
    return WEIR_OK;
}

/* Whether work from before the block's allocation may still run in its lane. */
static bool follows_earlier_work(lane *from, const heap_block *block) {
    if (from->capture || block_came_idle(from, block)) {
        return false;
    }
    if (heap_epoch_before(&from->heap, block) > from->newer.epoch) {
        weir_lane_ask_for_fence(from); /* So that its later blocks need not come this way. */
    }
    weir_lane_poll(from);
    return !block_came_idle(from, block);
}

static weir_status may_reuse_in_capture(const pool *p, const request *r, stream_identity who,
                                        lane *from, const heap_block *block, bool *reuses) {
    /* Inside a graph the CPU fills all its blocks before any of the work runs. */
    *reuses = who.mode == STREAM_CAPTURING && r->order == ORDER_STREAM && !block->tenant.uses &&
              !p->red_zone && !lane_rests_blocks(p, from);
    return *reuses ? weir_capture_owns(from, r, who.id, reuses) : WEIR_OK;
}

static weir_status free_block(pool *p, request *r, stream_identity who, lane *from,
                              heap_block *block) {
    TRY(lane_reserve(from));
    stream_use *uses = block->tenant.uses;
    bool leaves_busy_lane =
        who.mode == STREAM_PLAIN && from != p->entered && follows_earlier_work(from, block);
    if (!uses && who.mode != STREAM_CAPTURING && !from->capture && !leaves_busy_lane) {
        return free_into_lane(p, r, from, block);
    }
    deferred *d = NULL;
    bool reuses = false;
    TRY(may_reuse_in_capture(p, r, who, from, block, &reuses));
    TRY(reuses ? WEIR_OK : weir_deferred_create(p, r, who, from, uses, &d));
    if (d && r->library) {
        weir_deferred_send_home(d, from, from->heap.epoch);
    } else if (d && leaves_busy_lane) {
        weir_deferred_send_home(d, from, heap_epoch_before(&from->heap, block));
    }
    lane_take_back(from, block, r);
    from->frees++;
    weir_uses_free(uses);
    if (d) {
        weir_deferred_add(p, d, weir_heap_remove_live(&from->heap, block), false);
    } else {
        weir_heap_free(&from->heap, block);
    }
    return WEIR_OK;
}

/* In a capture only the handle could say so. Libraries' own allocators go by it too. */
static bool is_on_origin(const request *r, stream_identity who, const lane *from) {
    if (who.mode == STREAM_CAPTURING) {
        return r->library && from->capture;
    }
    return who.mode == STREAM_PLAIN && from->id == lane_id(who.id, r->library);
}

/* Turns a free that names no stream of its own into one behind the block's lane, where that is
 * needed. A block stands in the lane that allocated it, until that lane retires. */
static weir_status aim_at_origin(pool *p, request *r, stream_identity *who) {
    lane *from = NULL;
    heap_block *block = NULL;
    TRY(weir_pool_find_block(p, r, &from, &block));
    if (r->on_origin ? !is_on_origin(r, *who, from) : follows_earlier_work(from, block)) {
        r->order = ORDER_DETACHED;
        r->stream_id = home_id_of(from);
        who->mode = who->mode == STREAM_CAPTURING ? STREAM_CAPTURING : STREAM_UNUSABLE;
    }
    lane_unvisit(p, from);
    return WEIR_OK;
}

weir_status weir_pool_free_slowly(pool *p, request *r) {
    stream_identity who;
    REQUIRE_NO_CALLBACK();
    if (identify(r, &who) != WEIR_OK) {
        /* As after a kernel's fault. The block then waits for the whole device. */
        who.mode = STREAM_UNUSABLE;
    }
    lane *from = NULL;
    heap_block *block = NULL;
    weir_pool_enter(p);
    weir_status status =
        r->on_origin || r->order == ORDER_SYNC ? aim_at_origin(p, r, &who) : WEIR_OK;
    status = status == WEIR_OK ? enter_destination(p, r, who) : status;
    status = status == WEIR_OK ? weir_pool_find_block(p, r, &from, &block) : status;
    if (status == WEIR_OK) {
        status = free_block(p, r, who, from, block);
        lane_unvisit(p, from);
        if (p->deferred_count > p->reap_at) {
            weir_pool_reap(p);
        }
    }
    weir_pool_leave(p);
    return status;
}

weir_status weir_pool_size(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    lane *l = NULL;
    heap_block *block = NULL;
    REQUIRE_NO_CALLBACK();
    weir_pool_enter(p);
    weir_status status = weir_pool_find_block(p, r, &l, &block);
    if (status == WEIR_OK) {
        r->bytes = block->tenant.bytes;
        lane_unvisit(p, l);
    }
    weir_pool_leave(p);
    return status;
}

static weir_status record_use(pool *p, const request *r, stream_use *use) {
    TRY(weir_pool_meet_device(p, use->device));
    if (use->identity.mode == STREAM_CAPTURING) {
        capture *c = NULL;
        TRY(weir_capture_get(p, r->stream, use->identity.id, &c));
    }
    lane *l = NULL;
    heap_block *block = NULL;
    TRY(weir_pool_find_block(p, r, &l, &block));
    stream_use *uses = block->tenant.uses;
    weir_uses_add(&uses, use);
    block->tenant.uses = uses;
    lane_unvisit(p, l);
    return WEIR_OK;
}

weir_status weir_pool_record_stream(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    stream_use *use = NULL;
    TRY(weir_use_create(r->stream, &use));
    weir_pool_enter(p);
    weir_status status = record_use(p, r, use);
    weir_pool_leave(p);
    if (status != WEIR_OK) {
        weir_uses_free(use);
    }
    return status;
}
