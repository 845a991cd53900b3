/* weir_realloc() without a copy: into free neighbours, into vacant addresses, or by moving pages.
 */
#include "resources/pool/supply.h"

/* Mapping a page takes longer than copying it, so it has to save a good deal of memory. */
#define LEAST_MOVE_BYTES (8 * MIB)

static void set_bytes(lane *l, heap_block *block, size_t bytes) {
    lane_count_bytes(l, bytes, block->tenant.bytes);
    block->tenant.bytes = bytes;
}

static weir_status resize_in_place(pool *p, heap_block *block, uint32_t size, bool *done) {
    lane *l = p->entered;
    weir_heap_flush(&l->heap);
    TRY(lane_reserve(l));
    *done = weir_heap_resize(&l->heap, block, size);
    return WEIR_OK;
}

static weir_status extend(pool *p, heap_block *block, uint32_t size, bool *done) {
    weir_heap_flush(&p->entered->heap);
    uint64_t reach =
        block->start + block->size + (block->right->state == HEAP_FREE ? block->right->size : 0);
    bool mapped = reach >= block->start + size;
    if (!mapped) {
        TRY(weir_pages_extend(p, reach, block->start + size - reach, &mapped));
    }
    return mapped ? resize_in_place(p, block, size, done) : WEIR_OK;
}

static weir_status copy_part(uint64_t to, uint64_t from, uint64_t size, weir_stream stream) {
    return size ? weir_driver.copy(pointer_to(to), pointer_to(from), size * GRANULE, stream)
                : WEIR_OK;
}

/* The block's whole handles get a second address, and only its ragged ends are copied. Work that
 * is already queued still finds the first address, which is unmapped once that work is done. */
static weir_status move_pages(pool *p, const request *r, stream_identity who, heap_block **block,
                              uint32_t size, bool *done) {
    lane *l = p->entered;
    heap_range old = heap_range_of(*block);
    heap_range moved = p->supply->units(p, old, SIZE_MAX);
    if (moved.size * GRANULE < LEAST_MOVE_BYTES || r->alignment > DRIVER_PAGE) {
        return WEIR_OK;
    }
    heap_range head = {old.start, (uint32_t)(moved.start - old.start), 0};
    heap_range tail = {moved.start + moved.size, old.size - head.size - moved.size, 0};
    pages_move move = {.moved = moved, .lead = head.size, .size = size};
    TRY(weir_pages_begin_move(p, &move));

    deferred *alias = NULL;
    weir_status status = copy_part(move.start, head.start, head.size, r->stream);
    status = status == WEIR_OK
                 ? copy_part(move.start + head.size + moved.size, tail.start, tail.size, r->stream)
                 : status;
    status = status == WEIR_OK ? weir_deferred_create(p, r, who, l, NULL, &alias) : status;
    if (status == WEIR_OK && !weir_heap_reserve_for(&l->heap, 8)) {
        weir_deferred_cancel(p, alias);
        status = FAIL_HOST_MEMORY();
    }
    heap_block *range = weir_pages_end_move(p, &move, status == WEIR_OK);
    TRY(status);

    struct heap_tenant tenant = (*block)->tenant;
    heap_range target = {move.start, size, 0};
    weir_heap_remove(&l->heap, range, target);
    weir_heap_remove_live(&l->heap, *block);
    *block = weir_heap_insert_live(&l->heap, target);
    (*block)->tenant = tenant;
    weir_deferred_add(p, alias, moved, true);
    for (int i = 0; i < 2; i++) {
        heap_range end = i ? tail : head;
        if (end.size) {
            weir_heap_insert(&l->heap, end, l->heap.epoch);
        }
    }
    *done = true;
    return WEIR_OK;
}

static weir_status grow_by_pages(pool *p, const request *r, stream_identity who, heap_block **block,
                                 uint32_t size, bool *done) {
    weir_pool_reap(p);
    size_t room = 0;
    TRY(p->supply->room(p, &room));
    size_t added = (size_t)(size - (*block)->size) * GRANULE;
    size_t ends =
        ((size_t)(*block)->size - p->supply->units(p, heap_range_of(*block), SIZE_MAX).size) *
        GRANULE;
    size_t need = added + ends + (2 * DRIVER_PAGE);
    if (need > room && added <= excess(p->held_bytes + room, weir_pool_count(p).stats.live_bytes)) {
        weir_lane_fence(p->entered, r->stream);
        TRY(weir_pool_shrink(p, excess(p->held_bytes, need - room)));
    }
    TRY(extend(p, *block, size, done));
    return *done ? WEIR_OK : move_pages(p, r, who, block, size, done);
}

static weir_status resize(pool *p, request *r, stream_identity who, size_t new_bytes, bool *done) {
    if (who.mode == STREAM_PLAIN) {
        TRY(weir_lane_enter_stream(p, r, who.id));
    }
    lane *l = p->entered;
    lane *from = NULL;
    heap_block *block = NULL;
    TRY(weir_pool_find_block(p, r, &from, &block));
    r->bytes = block->tenant.bytes;
    uint64_t size = divide_up(new_bytes, GRANULE);
    /* What a free would defer, and what a sanitizer watches, is copied instead. */
    bool tail_must_rest = pool_is_host_visible(p) && size < block->size;
    bool plain = l && l->fast && !tail_must_rest && !from->capture && !block->tenant.uses &&
                 size < POOL_MAX_GRANULES && heap_reserve(&from->heap) && heap_reserve(&l->heap);
    if (plain && from != l) {
        block = weir_lane_adopt(l, from, block);
    }
    lane_unvisit(p, from);
    if (!plain) {
        return WEIR_OK;
    }

    TRY(resize_in_place(p, block, (uint32_t)size, done));
    if (!*done && !p->base.upstream && new_bytes >= LEAST_MOVE_BYTES) {
        weir_status status = grow_by_pages(p, r, who, &block, (uint32_t)size, done);
        TRY(status == WEIR_OUT_OF_MEMORY ? WEIR_OK : status); /* The copy may yet find a range. */
    }
    if (*done) {
        set_bytes(l, block, new_bytes);
        r->ptr = pointer_to(block->start);
        if (l->heap.fresh_size > l->share) {
            weir_lane_ration(p, l, r->stream);
        }
    }
    return WEIR_OK;
}

weir_status weir_pool_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    pool *p = (pool *)self;
    stream_identity who;
    TRY(weir_driver.identify(r->stream, &who));
    weir_pool_enter(p);
    weir_status status = resize(p, r, who, new_bytes, done);
    weir_pool_leave(p);
    return status;
}
