/* Finds a block by its address, or says why there is none. */
#include <weir/region.h>

#include "resources/pool/pool.h"

/* The lane that may have a block at this address, closed. */
static lane *lane_at(pool *p, const void *ptr) {
    lane *l = index_lane_at(&p->index, offset_of(ptr));
    if (!l || l->kind == LANE_UNUSED) {
        return NULL;
    }
    weir_pool_close_lane(p, l);
    return l;
}

block_place weir_pool_find_around(pool *p, const void *ptr) {
    lane *l = lane_at(p, ptr);
    return l ? weir_lane_find_around(l, offset_of(ptr), l->region->budget.held_bytes / GRANULE)
             : (block_place){};
}

static weir_status fail_not_live(pool *p, const request *r) {
    if (weir_pool_find_around(p, r->ptr).block) {
        return FAIL(WEIR_FOREIGN_POINTER, "%p points inside a block of this pool, not to its start",
                    r->ptr);
    }
    if (r->ptr == pointer_to(offset_of(r->ptr)) &&
        weir_backing_contains(region_of(p, r)->backing, offset_of(r->ptr))) {
        return FAIL(WEIR_DOUBLE_FREE, "%p is already free", r->ptr);
    }
    return FAIL(WEIR_FOREIGN_POINTER, "%p is not a live block of this pool", r->ptr);
}

weir_status weir_pool_find_block(pool *p, const request *r, block_place *at) {
    lane *l = lane_at(p, r->ptr);
    *at = l ? weir_lane_find(l, offset_of(r->ptr)) : (block_place){};
    if (!at->block || pointer_to(at->block->start) != r->ptr) {
        return fail_not_live(p, r);
    }
    struct heap_tenant tenant = at->block->tenant;
    return block_matches(tenant.owner, tenant.bytes, r)
               ? WEIR_OK
               : weir_fail_mismatch(tenant.owner, tenant.bytes, r);
}

weir_status weir_pool_is_pending(weir_resource *resource, const void *ptr, bool *pending) {
    REQUIRE_ARGUMENT(pending, "the place for the answer");
    *pending = false;
    pool *p = NULL;
    TRY(weir_pool_under(&resource, "say what is pending", &p));
    REQUIRE_NO_CALLBACK();
    weir_pool_lock(p);
    lane *l = lane_at(p, ptr);
    if (l && l->pending_blocks) {
        weir_pool_stop(p);
        weir_region_release_pending(l->region, false);
        weir_region_end_captures(l->region);
        for (int tier = 0; tier < TIERS; tier++) {
            const heap *h = lane_heap_of(l, tier);
            *pending = *pending || (h && weir_heap_is_pending(h, offset_of(ptr)));
        }
    }
    weir_pool_unlock(p);
    return WEIR_OK;
}

weir_status weir_pool_size(weir_resource *self, request *r) {
    pool *p = (pool *)self;
    block_place at;
    REQUIRE_NO_CALLBACK();
    weir_pool_lock(p);
    weir_status status = weir_pool_find_block(p, r, &at);
    if (status == WEIR_OK) {
        r->bytes = at.block->tenant.bytes;
        weir_pool_open_lane(p, at.lane);
    }
    weir_pool_unlock(p);
    return status;
}
