/* weir_realloc() without a copy: into free neighbours, into a hole, or by moving handles. */
#include <stdlib.h>

#include "resources/pool/pool.h"

/* Mapping a page takes longer than copying it, so it has to save a good deal of memory. */
#define LEAST_MOVE_BYTES (8 * MIB)

typedef struct resizing {
    pool *pool;
    const request *request;
    block_place at; /* In the lane of the request's stream, which is pinned. */
    uint32_t size;
    bool done;
} resizing;

/* Where the free memory behind the block ends, after taking any idle range that continues it. */
static uint64_t gather_behind(const resizing *z) {
    region *g = z->at.lane->region;
    const heap_block *block = z->at.block;
    weir_heap_flush(z->at.heap);
    for (;;) {
        uint64_t reach =
            block->right->start + (block->right->state == HEAP_FREE ? block->right->size : 0);
        heap *idle = &g->idle[tier_of_zone(block->zone)];
        heap_block *range = weir_heap_free_at_edge(idle, reach, HEAP_OPENS, block->zone);
        if (reach >= block->start + z->size || !range ||
            !weir_region_give_range(g, idle, range, heap_range_of(range), z->at.lane,
                                    lane_tier_of(z->at.heap), 0)) {
            return reach;
        }
    }
}

static weir_status resize_in_place(resizing *z) {
    gather_behind(z);
    if (!heap_reserve(z->at.heap)) {
        return FAIL_HOST_MEMORY();
    }
    z->done = weir_heap_resize(z->at.heap, z->at.block, z->size);
    return WEIR_OK;
}

/* Backs claimed addresses, and leaves the memory loose. After a failure the rest is vacant again.
 */
static weir_status back(pool *p, loose_range *site) {
    region *g = site->region;
    size_t bytes = bytes_of(site->range);
    if (bytes > region_room_left(p, g)) {
        weir_addresses_vacate(&g->addresses, site->range);
        site->range.size = 0;
        return WEIR_OUT_OF_MEMORY;
    }
    list no_victims;
    list_init(&no_victims);
    acquisition gain = {.loose = site,
                        .handle_size = weir_pool_handle_size(region_room_left(p, g),
                                                             tier_of_zone(site->range.zone), bytes),
                        .alignment = 1};
    return bytes ? weir_pool_exchange(p, &no_victims, &gain) : WEIR_OK;
}

static weir_status extend_into_hole(resizing *z) {
    region *g = z->at.lane->region;
    const heap_block *block = z->at.block;
    uint64_t reach = gather_behind(z);
    heap_range site = {reach,
                       (uint32_t)round_up(excess(block->start + z->size, reach), PAGE_GRANULES),
                       block->zone};
    heap_block *hole = weir_heap_free_at_edge(&g->addresses.holes, reach, HEAP_OPENS, block->zone);
    if (site.size && hole && site.size <= hole->size) {
        loose_range *loose = weir_loose_range(g, (heap_range){});
        weir_status status =
            loose ? weir_addresses_claim(&g->addresses, hole, site) : FAIL_HOST_MEMORY();
        if (status == WEIR_OK) {
            loose->range = site;
            status = back(z->pool, loose);
        }
        if (loose) {
            weir_region_absorb(g, loose);
        }
        TRY(status);
    }
    return resize_in_place(z);
}

/*
 * A move gives the block's whole handles a second address, with fresh pages on both sides, and
 * copies only its ragged ends. Work that is already queued still finds the first address, which is
 * unmapped once that work is done.
 */
typedef struct move {
    heap_range handles;       /* At the old address. */
    heap_range target;        /* The block's new place. */
    loose_range *head, *tail; /* The fresh pages. */
    loose_range *alias;       /* The handles' new address, and after the move their old one. */
} move;

static weir_status claim_target(const resizing *z, move *m) {
    region *g = z->at.lane->region;
    uint8_t zone = m->handles.zone;
    uint64_t lead = m->handles.start - z->at.block->start;
    uint32_t head = (uint32_t)round_up(lead, PAGE_GRANULES);
    uint32_t tail = (uint32_t)round_up(z->size - lead - m->handles.size, PAGE_GRANULES);
    uint32_t size = head + m->handles.size + tail;
    heap_block *hole = weir_addresses_find(&g->addresses, tier_of_zone(zone), size);
    if (!hole) {
        TRY(weir_addresses_reserve(&g->addresses, tier_of_zone(zone), size, UINT64_C(8) * size));
        hole = weir_addresses_find(&g->addresses, tier_of_zone(zone), size);
    }
    uint64_t start = hole->start;
    TRY(weir_addresses_claim(&g->addresses, hole, (heap_range){start, size, zone}));
    m->head->range = (heap_range){start, head, zone};
    m->alias->range = (heap_range){start + head, m->handles.size, zone};
    m->tail->range = (heap_range){range_end(m->alias->range), tail, zone};
    m->target = (heap_range){start + head - lead, z->size, zone};
    return WEIR_OK;
}

/* Afterwards the three loose ranges are what has been mapped. */
static weir_status map_target(const resizing *z, move *m) {
    pool *p = z->pool;
    region *g = z->at.lane->region;
    weir_status head = back(p, m->head);
    weir_status status = back(p, m->tail);
    status = head == WEIR_OK ? status : head;
    uint32_t done = 0;
    if (status == WEIR_OK) {
        weir_pool_unlock(p);
        status = weir_backing_map_alias(g->backing, m->handles, m->alias->range.start, &done);
        weir_pool_lock_and_stop(p);
    }
    weir_addresses_vacate(&g->addresses, (heap_range){m->alias->range.start + done,
                                                      m->handles.size - done, m->handles.zone});
    m->alias->range.size = done;
    return status;
}

static weir_status copy_part(uint64_t to, heap_range from, weir_stream stream) {
    return from.size
               ? weir_driver.copy(pointer_to(to), pointer_to(from.start), bytes_of(from), stream)
               : WEIR_OK;
}

static void add_busy(heap *h, heap_range range) {
    if (range.size) {
        weir_heap_insert(h, range, h->epoch);
    }
}

/* The heap has its records, and the index knows the new range. */
static void switch_to_target(resizing *z, move *m, const heap_range ends[2]) {
    heap *h = z->at.heap;
    struct heap_tenant tenant = z->at.block->tenant;
    weir_backing_swap_alias(z->at.lane->region->backing, m->handles, m->alias->range.start);
    weir_heap_remove_live(h, z->at.block);
    z->at.block = weir_heap_insert_live(h, m->target);
    z->at.block->tenant = tenant;
    m->head->range.size = (uint32_t)(m->target.start - m->head->range.start);
    m->tail->range =
        (heap_range){range_end(m->target),
                     (uint32_t)(range_end(m->tail->range) - range_end(m->target)), m->target.zone};
    m->alias->range = m->handles;
    add_busy(h, ends[0]);
    add_busy(h, ends[1]);
    z->done = true;
}

static weir_status copy_and_switch(resizing *z, move *m) {
    heap_range old = heap_range_of(z->at.block);
    const heap_range ends[2] = {
        {old.start, (uint32_t)(m->handles.start - old.start), old.zone},
        {range_end(m->handles), (uint32_t)(range_end(old) - range_end(m->handles)), old.zone}};
    heap_range all = {m->head->range.start,
                      (uint32_t)(range_end(m->tail->range) - m->head->range.start), old.zone};
    if (!weir_heap_reserve_for(z->at.heap, 6) ||
        !weir_index_assign(&z->pool->index, all, z->at.lane)) {
        return FAIL_HOST_MEMORY();
    }
    weir_stream stream = z->request->stream;
    weir_status status = copy_part(m->target.start, ends[0], stream);
    status = status == WEIR_OK ? copy_part(m->tail->range.start, ends[1], stream) : status;
    status = status == WEIR_OK ? weir_fences_record(&m->alias->last_use, stream, 1) : status;
    if (status == WEIR_OK) {
        switch_to_target(z, m, ends);
    }
    /* Also a move that is given up may have queued its copies. */
    add_busy(z->at.heap, m->head->range);
    add_busy(z->at.heap, m->tail->range);
    m->head->range.size = m->tail->range.size = 0;
    return status;
}

static weir_status move_handles(resizing *z, heap_range handles) {
    region *g = z->at.lane->region;
    move m = {.handles = handles,
              .head = weir_loose_range(g, (heap_range){}),
              .tail = weir_loose_range(g, (heap_range){}),
              .alias = weir_loose_range(g, (heap_range){})};
    weir_status status = m.head && m.tail && m.alias ? claim_target(z, &m) : FAIL_HOST_MEMORY();
    if (status != WEIR_OK) {
        free(m.head), free(m.tail), free(m.alias);
        return status;
    }
    m.alias->is_alias = true;
    m.alias->last_use =
        (fence_queue){.cache = &z->pool->events, .device = z->at.lane->fences.device};
    g->exchanges++; /* The fresh pages are loose for longer than their own exchanges. */
    status = map_target(z, &m);
    g->exchanges--;
    status = status == WEIR_OK ? copy_and_switch(z, &m) : status;
    weir_region_absorb(g, m.head);
    weir_region_absorb(g, m.tail);
    list_append(&z->pool->aliases, &m.alias->node);
    return status;
}

static weir_status grow_by_pages(resizing *z) {
    pool *p = z->pool;
    region *g = z->at.lane->region;
    weir_pool_stop(p);
    TRY(weir_pool_measure_room(p));
    heap_range handles = weir_backing_whole_units(g->backing, heap_range_of(z->at.block), SIZE_MAX);
    size_t added = (size_t)(z->size - z->at.block->size) * GRANULE;
    size_t need = ((size_t)(z->size - handles.size) * GRANULE) + (2 * DRIVER_PAGE);
    if (need > region_room_left(p, g) && added <= excess(p->room_bytes, p->budget.live_bytes)) {
        weir_lane_record(z->at.lane, z->request->stream);
        size_t region_lacks = excess(need, budget_left(&g->budget));
        TRY(weir_pool_shrink(p, g, excess(g->budget.held_bytes, region_lacks), EFFORT_DEVICES));
        TRY(weir_pool_shrink(p, NULL, excess(p->budget.held_bytes, excess(need, pool_room_left(p))),
                             EFFORT_DEVICES));
    }
    TRY(extend_into_hole(z));
    bool is_worth_a_move =
        bytes_of(handles) >= LEAST_MOVE_BYTES && z->request->alignment <= DRIVER_PAGE;
    return !z->done && is_worth_a_move ? move_handles(z, handles) : WEIR_OK;
}

/* What a free would hold back, what a sanitizer watches, and what changes tiers is copied. */
static bool may_stay(const pool *p, block_place at, uint64_t size) {
    const region *g = at.lane->region;
    size_tier tier = lane_tier_of(at.heap);
    bool suits_tier = tier == tier_of_size(size) || (tier == TIER_LARGE && size >= HUGE_FROM);
    return suits_tier && size < MOST_GRANULES && !at.lane->capture && !at.block->tenant.uses &&
           !(g->setup.host_visible && size < at.block->size) && !p->red_zone && !p->lost &&
           !p->budget.is_over_limit && !g->budget.is_over_limit;
}

static weir_status resize_in_lane(resizing *z, size_t new_bytes) {
    TRY(resize_in_place(z));
    if (!z->done && !z->pool->base.upstream && new_bytes >= LEAST_MOVE_BYTES) {
        weir_status status = grow_by_pages(z);
        TRY(status == WEIR_OUT_OF_MEMORY ? WEIR_OK : status); /* The copy may yet find a range. */
    }
    return WEIR_OK;
}

static weir_status resize(pool *p, request *r, stream_identity who, size_t new_bytes, bool *done) {
    block_place at;
    lane *l = NULL;
    TRY(weir_pool_find_block(p, r, &at));
    r->bytes = at.block->tenant.bytes;
    uint64_t size = divide_up(new_bytes, GRANULE);
    if (who.mode != STREAM_PLAIN || !may_stay(p, at, size)) {
        return WEIR_OK;
    }
    TRY(weir_pool_enter_lane(p, at.lane->region, r, who.id, &l));
    if (at.lane != l && (at.lane->library || !weir_region_give_block(l->region, &at, l))) {
        return WEIR_OK;
    }
    resizing z = {p, r, at, (uint32_t)size, false};
    l->pins++;
    weir_status status = resize_in_lane(&z, new_bytes);
    l->pins--;
    if ((*done = z.done)) {
        lane_count_bytes(l, new_bytes, r->bytes);
        z.at.block->tenant.bytes = new_bytes;
        r->ptr = pointer_to(z.at.block->start);
        if (z.at.heap->fresh_size > l->policy.threshold) {
            weir_lane_maybe_record(l, r->stream);
        }
    }
    weir_pool_open_lane(p, l);
    return status;
}

weir_status weir_pool_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    pool *p = (pool *)self;
    stream_identity who;
    TRY(weir_driver.identify(r->stream, &who));
    weir_pool_lock(p);
    weir_status status = resize(p, r, who, new_bytes, done);
    weir_pool_unlock(p);
    return status;
}
