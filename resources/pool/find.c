/* Finds a live block among all lanes, or says why there is none. */
#include "resources/pool/supply.h"

static heap_block *visit_block(pool *p, lane *l, const void *ptr) {
    if (!l || l->kind == LANE_UNUSED) {
        return NULL;
    }
    lane_visit(p, l);
    heap_block *block = weir_heap_lookup(&l->heap, (uintptr_t)ptr / GRANULE);
    if (!block || block_rests(block) || pointer_to(block->start) != ptr) {
        lane_unvisit(p, l);
        return NULL;
    }
    return block;
}

static heap_block *visit_any(pool *p, const void *ptr, lane **l) {
    *l = p->entered;
    heap_block *block = visit_block(p, *l, ptr);
    for (lane *next = p->lanes; next && !block; next = next->next) {
        *l = next;
        block = visit_block(p, next, ptr);
    }
    return block;
}

heap_block *weir_pool_block_around(pool *p, const void *ptr, lane **found) {
    heap_block *block = visit_any(p, ptr, found);
    for (lane *l = p->lanes; l && !block; l = l->next) {
        if (l->kind == LANE_UNUSED) {
            continue;
        }
        lane_visit(p, l);
        do {
            block = weir_heap_next_live(&l->heap, block);
        } while (block &&
                 (block_rests(block) || ((uintptr_t)ptr / GRANULE) - block->start >= block->size));
        *found = l;
        if (!block) {
            lane_unvisit(p, l);
        }
    }
    return block;
}

static weir_status fail_not_live(pool *p, void *ptr) {
    uint64_t offset = (uintptr_t)ptr / GRANULE;
    bool ours = p->base.upstream ? weir_chunks_contain(p, offset) : weir_pages_contain(p, offset);
    lane *l = NULL;
    if (ours && weir_pool_block_around(p, ptr, &l)) {
        lane_unvisit(p, l);
        return FAIL(WEIR_FOREIGN_POINTER, "%p points inside a block of this pool, not to its start",
                    ptr);
    }
    if (ours && ptr == pointer_to(offset)) {
        return FAIL(WEIR_DOUBLE_FREE, "%p is already free", ptr);
    }
    return FAIL(WEIR_FOREIGN_POINTER, "%p is not a live block of this pool", ptr);
}

weir_status weir_pool_find_block(pool *p, const request *r, lane **l, heap_block **block) {
    *block = visit_any(p, r->ptr, l);
    if (!*block) {
        return fail_not_live(p, r->ptr);
    }
    struct heap_tenant tenant = (*block)->tenant;
    if (!block_matches(tenant.owner, tenant.bytes, r)) {
        lane_unvisit(p, *l);
        return weir_fail_mismatch(tenant.owner, tenant.bytes, r);
    }
    return WEIR_OK;
}
