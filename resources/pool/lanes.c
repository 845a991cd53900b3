/* Makes lanes, and retires those whose streams have fallen silent. */
#include <stdlib.h>
#include <string.h>

#include "resources/pool/pool.h"

enum { MAX_LANE_BUDGET = 4096, MAX_PATIENCE = 1 << 20 };

static weir_status unused_lane(pool *p, lane **found) {
    for (*found = p->lanes; *found; *found = (*found)->next) {
        if ((*found)->kind == LANE_UNUSED) {
            return WEIR_OK;
        }
    }
    lane *l = aligned_alloc(_Alignof(lane), sizeof *l);
    if (!l) {
        return FAIL_HOST_MEMORY();
    }
    memset(l, 0, sizeof *l);
    l->id = NO_STREAM_ID;
    l->next = p->lanes;
    p->lanes = l;
    *found = l;
    return WEIR_OK;
}

static bool fast_path_is_safe(const pool *p) {
    return !p->red_zone && !p->lost;
}

static void set_fast(const pool *p, lane *l, bool safe) {
    l->fast = safe && !p->over_limit;
    l->paused = safe && p->over_limit;
}

void weir_pool_note_excess(pool *p) {
    p->over_limit = p->held_bytes > p->max_bytes;
    for (lane *l = p->lanes; l; l = l->next) {
        lane_visit(p, l);
        set_fast(p, l, (l->fast || l->paused) && fast_path_is_safe(p));
        lane_unvisit(p, l);
    }
}

weir_status weir_lane_create(pool *p, lane_kind kind, lane **created) {
    lane *l = NULL;
    TRY(unused_lane(p, &l));
    lane_visit(p, l);
    memset(&l->share, 0, sizeof *l - offsetof(lane, share));
    bool ready = weir_heap_init(&l->heap);
    if (ready) {
        l->kind = kind;
        l->serial = ++p->lanes_made;
        set_fast(p, l, kind == LANE_COMMONS && fast_path_is_safe(p));
        l->patience = p->patience;
        l->abandoned = kind == LANE_LIMBO ? UINT64_MAX : 0;
        *created = l;
    }
    lane_unvisit(p, l);
    return ready ? WEIR_OK : FAIL_HOST_MEMORY();
}

heap_block *weir_lane_adopt(lane *to, lane *from, heap_block *block) {
    struct heap_tenant tenant = block->tenant;
    block = weir_heap_insert_live(&to->heap, weir_heap_remove_live(&from->heap, block));
    block->tenant = tenant;
    from->live_bytes -= tenant.bytes;
    lane_count_bytes(to, tenant.bytes, 0);
    return block;
}

static bool move_live_blocks(pool *p, lane *from) {
    /* Adding records reorders the walk, so one pass may not be enough. */
    for (heap_block *block = NULL; (block = weir_heap_next_live(&from->heap, NULL));) {
        while (block) {
            lane *to = block_came_idle(from, block) ? p->commons : p->limbo;
            if (!heap_reserve(&from->heap) || !heap_reserve(&to->heap)) {
                return false;
            }
            heap_block *next = weir_heap_next_live(&from->heap, block);
            weir_lane_adopt(to, from, block);
            block = next;
        }
    }
    return true;
}

static bool move_free_ranges(pool *p, lane *from) {
    bool stranded = false;
    weir_heap_flush(&from->heap);
    for (heap_block *range = NULL; (range = weir_heap_next_down(&from->heap, NULL));) {
        heap_range part = weir_heap_part_until(range, from->passed);
        lane *to = part.size ? p->commons : p->limbo;
        if (!heap_reserve(&from->heap) || !heap_reserve(&to->heap)) {
            return false;
        }
        part = part.size ? part : heap_range_of(range);
        weir_heap_remove(&from->heap, range, part);
        weir_heap_insert(&to->heap, part, to == p->limbo ? to->heap.epoch : 0);
        stranded = stranded || (to == p->limbo && !from->library);
    }
    /* Streams that end with unfenced memory make later ones fence for longer, so limbo levels off.
     */
    p->patience = min_of(p->patience + (stranded ? p->patience / 4 : 0), MAX_PATIENCE);
    return true;
}

static void recycle(pool *p, lane *l) {
    if (l->id != NO_STREAM_ID) {
        lane *_Atomic *link = &p->by_id[l->id % LANE_BUCKETS];
        while (*link != l) {
            link = &(*link)->chain;
        }
        *link = l->chain;
        p->newest_retired_id = max_of(p->newest_retired_id, stream_id_of(l->id));
        p->stream_lanes--;
        l->id = NO_STREAM_ID;
    }
    p->commons->allocations += l->allocations;
    p->commons->frees += l->frees;
    weir_pool_return_event(p, l->older.event);
    weir_pool_return_event(p, l->newer.event);
    weir_heap_destroy(&l->heap);
    weir_capture_point_destroy(&l->last_call);
    memset(&l->share, 0, sizeof *l - offsetof(lane, share));
    l->kind = LANE_UNUSED;
    set_fast(p, l, false);
}

bool weir_lane_retire(pool *p, lane *l) {
    weir_pool_count(p); /* Its blocks must not count in two lanes' peaks. */
    lane_visit(p, l);
    lane_visit(p, p->commons);
    lane_visit(p, p->limbo);
    if (l->kind == LANE_CAPTURE && !l->library) {
        l->passed = weir_heap_end_epoch(&l->heap);
    }
    bool emptied =
        weir_lane_strand_resting(p, l) && move_live_blocks(p, l) && move_free_ranges(p, l);
    if (emptied) {
        recycle(p, l);
    }
    lane_unvisit(p, p->limbo);
    lane_unvisit(p, p->commons);
    lane_unvisit(p, l);
    return emptied;
}

static bool is_silent(pool *p, lane *l) {
    lane_visit(p, l);
    uint64_t calls = l->allocations + l->frees;
    bool silent = calls == l->calls_at_sweep && !l->visitors;
    l->calls_at_sweep = calls;
    if (silent) {
        weir_lane_poll(l);
        silent = l->newer.epoch <= l->passed;
    }
    lane_unvisit(p, l);
    return silent;
}

static void sweep(pool *p) {
    for (lane *l = p->lanes; l; l = l->next) {
        if (l->kind == LANE_STREAM && is_silent(p, l)) {
            weir_lane_retire(p, l);
        }
    }
    /* A stream that is first used late raises the budget too, which would add up over time. */
    p->lane_budget -= p->lane_budget > LEAST_LANE_BUDGET;
    p->sweep_at = p->stream_lanes + (p->lane_budget / 4);
}

/* Neither the pool's events nor its waits would cover a stream of another context. */
static weir_status check_context(const pool_event *event, weir_stream stream) {
    weir_status status = weir_driver.event_record(event->handle, stream);
    return status == WEIR_OK
               ? status
               : weir_fail(status, "%s; is stream %p of its device's primary context?",
                           weir_last_error(), (void *)stream);
}

static weir_status create_stream_lane(pool *p, weir_stream stream, uint64_t id, uint8_t library) {
    int device = 0;
    TRY(weir_driver.stream_device(stream, &device));
    /* Ids rise, so an old one is a stream that was retired too soon: the program keeps many. */
    if (stream_id_of(id) <= p->newest_retired_id && p->lane_budget < MAX_LANE_BUDGET) {
        p->lane_budget += 2;
    }
    if (p->stream_lanes >= max_of(p->lane_budget, p->sweep_at)) {
        sweep(p);
    }
    pool_event *older = NULL;
    pool_event *newer = NULL;
    lane *l = NULL;
    weir_status status = weir_pool_take_event(p, device, &older);
    status = status == WEIR_OK ? weir_pool_take_event(p, device, &newer) : status;
    status = status == WEIR_OK ? check_context(older, stream) : status;
    status = status == WEIR_OK ? weir_lane_create(p, LANE_STREAM, &l) : status;
    if (status != WEIR_OK) {
        weir_pool_return_event(p, older);
        weir_pool_return_event(p, newer);
        return status;
    }
    weir_pool_enter_lane(p, l);
    l->library = library;
    l->older.event = older;
    l->newer.event = newer;
    /* A stream of another device outlives a reset that takes the upstream's memory. */
    set_fast(p, l, fast_path_is_safe(p) && (device == p->base.device || !p->base.upstream));
    l->id = id;
    l->chain = p->by_id[id % LANE_BUCKETS];
    p->by_id[id % LANE_BUCKETS] = l;
    p->stream_lanes++;
    return WEIR_OK;
}

weir_status weir_lane_enter_stream(pool *p, const request *r, uint64_t stream_id) {
    uint64_t id = lane_id(stream_id, r->library);
    lane *l = pool_lane_by_id(p, id);
    weir_pool_enter_lane(p, l);
    if (!l) {
        TRY(create_stream_lane(p, r->stream, id, r->library));
    }
    l = p->entered;
    l->thread = pthread_self();
    if (l->paused && !p->over_limit) {
        weir_lane_fence(l, r->stream);
        set_fast(p, l, fast_path_is_safe(p));
    }
    return WEIR_OK;
}

void weir_lane_ask_for_fence(lane *l) {
    l->paused = l->paused || l->fast;
    l->fast = false;
}

void weir_lanes_destroy(pool *p) {
    for (lane *l = p->lanes, *next = NULL; l; l = next) {
        next = l->next;
        weir_pool_return_event(p, l->older.event);
        weir_pool_return_event(p, l->newer.event);
        weir_heap_destroy(&l->heap);
        weir_capture_point_destroy(&l->last_call);
        free(l);
    }
}
