/* The allocations that the fast path cannot serve. */
#include "resources/pool/pool.h"

static weir_status provide(pool *p, lane *l, block_shape shape, const request *r,
                           const weir_stream *stream, heap_block **block) {
    weir_pool_close_lane(p, l);
    l->pins++;
    weir_status status = weir_pool_provide(p, l, shape, r, stream, block);
    l->pins--;
    return status;
}

static weir_status cut_on_stream(pool *p, const request *r, block_shape shape, uint64_t stream_id,
                                 block_place *at) {
    region *g = region_of(p, r);
    TRY(weir_pool_enter_lane(p, g, r, stream_id, &at->lane));
    at->lane->is_cramped = excess(region_room_left(p, g) + g->budget.held_bytes,
                                  g->budget.live_bytes) < 2 * QUERY_BATCH_BYTES;
    if (lane_should_query(at->lane, shape)) {
        weir_lane_query(at->lane, r->stream);
    }
    /* A library's new block may be used on any stream, so a wait on this one would not do. */
    return provide(p, at->lane, shape, r, r->library ? NULL : &r->stream, &at->block);
}

/* The search runs in the lane without a stream, so that only the block is tied to the graph. */
static weir_status cut_in_capture(pool *p, const request *r, block_shape shape, uint64_t capture_id,
                                  block_place *at) {
    region *g = region_of(p, r);
    lane *l = NULL;
    TRY(weir_region_capture_lane(g, r, capture_id, &l));
    *at = (block_place){l, NULL, shape.size ? weir_lane_cut(l, shape) : NULL};
    if (at->block) {
        return WEIR_OK;
    }
    l->pins++;
    weir_status status = provide(p, g->sync_lane, shape, r, NULL, &at->block);
    l->pins--;
    TRY(status);
    *at = weir_lane_find(g->sync_lane, at->block->start);
    at->block->tenant = (struct heap_tenant){};
    if (!weir_region_give_block(g, at, l)) {
        weir_heap_release(at->heap, at->block, 0);
        return FAIL_HOST_MEMORY();
    }
    return WEIR_OK;
}

static weir_status allocate(pool *p, request *r, stream_identity who) {
    if (p->lost) {
        return FAIL(WEIR_DEVICE_RESET, "cudaDeviceReset freed the memory that this pool had from "
                                       "its upstream; create a new pool");
    }
    region *g = region_of(p, r);
    TRY(weir_events_watch(&p->events, p->base.device));
    weir_pool_sweep(p, g);
    block_shape shape = shape_of(divide_up(r->bytes, GRANULE) + p->red_zone, r->alignment);
    block_place at = {.lane = g->sync_lane};
    if (who.mode == STREAM_PLAIN) {
        TRY(cut_on_stream(p, r, shape, who.id, &at));
    } else if (who.mode == STREAM_CAPTURING) {
        TRY(cut_in_capture(p, r, shape, who.id, &at));
    } else {
        TRY(provide(p, at.lane, shape, r, NULL, &at.block));
    }
    lane_hand_out(at.lane, at.block, r);
    if (p->red_zone) {
        weir_backing_show_block(g->backing, r->ptr, r->bytes);
    }
    weir_pool_open_lane(p, at.lane);
    return WEIR_OK;
}

__attribute__((noinline)) weir_status weir_pool_allocate_slowly(pool *p, request *r) {
    stream_identity who;
    REQUIRE_NO_CALLBACK();
    TRY(identify_request(r, &who));
    if (r->library && !atomic_exchange(&p->has_libraries, true)) {
        weir_driver.prepare_waits(p->base.device);
    }
    weir_status status = WEIR_OK;
    do {
        weir_pool_lock(p);
        status = allocate(p, r, who);
        weir_pool_unlock(p);
    } while (status == WEIR_OUT_OF_MEMORY && weir_pools_finish_lingering());
    return status;
}
