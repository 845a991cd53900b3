/* The walk over regions and blocks. It copies them first, so that its callbacks hold no lock. */
#include <stdlib.h>
#include <string.h>

#include <weir/region.h>

#include "resources/pool/pool.h"

typedef struct region_copy {
    list node;
    size_t max_bytes;
    weir_stats stats;
    char name[WEIR_MAX_REGION_NAME + 1];
    size_t count;
    weir_block_info blocks[];
} region_copy;

/* `l` is NULL for an idle heap. */
static weir_block_state state_of(const lane *l, const heap_block *block) {
    if (block->state != HEAP_FREE) {
        return block->state == HEAP_LIVE ? WEIR_BLOCK_LIVE : WEIR_BLOCK_PENDING;
    }
    return !l || block->epoch <= l->fences.passed ? WEIR_BLOCK_IDLE : WEIR_BLOCK_BUSY;
}

/* Counts the blocks, and adds them to the copy if there is one. */
static size_t copy_heap(const lane *l, heap *h, region_copy *copy) {
    size_t count = 0;
    weir_heap_flush(h);
    for (const heap_block *span = NULL; (span = weir_heap_next(h, HEAP_OPENS, span));) {
        for (const heap_block *b = span->right; b->state != HEAP_CLOSES; b = b->right, count++) {
            if (copy) {
                copy->blocks[copy->count++] = (weir_block_info){
                    .ptr = pointer_to(b->start),
                    .bytes = b->size * GRANULE,
                    .requested_bytes = b->state == HEAP_LIVE ? b->tenant.bytes : 0,
                    .stream_id = l ? stream_id_of(l) : 0,
                    .state = state_of(l, b),
                    .library = l ? l->library : 0};
            }
        }
    }
    return count;
}

static size_t copy_blocks(region *g, region_copy *copy) {
    size_t count = 0;
    for (int tier = 0; tier < TIERS; tier++) {
        count += copy_heap(NULL, &g->idle[tier], copy);
        LIST_EACH(lane, l, &g->lanes, in_region) {
            count += l->heaps[tier] ? copy_heap(l, lane_heap_of(l, tier), copy) : 0;
        }
    }
    return count;
}

static weir_status copy_region(pool *p, region *g, bool with_blocks, list *copies) {
    weir_region_release_pending(g, true);
    weir_region_end_captures(g);
    LIST_EACH(lane, l, &g->lanes, in_region) {
        weir_fences_poll(&l->fences);
    }
    size_t count = with_blocks ? copy_blocks(g, NULL) : 0;
    region_copy *copy = calloc(1, sizeof *copy + (count * sizeof *copy->blocks));
    if (!copy) {
        return FAIL_HOST_MEMORY();
    }
    list_append(copies, &copy->node);
    copy->max_bytes = g->budget.max_bytes < pool_limit_from(p, 0) ? g->budget.max_bytes : 0;
    copy->stats = weir_pool_read_stats(p, g);
    memcpy(copy->name, g->name, strlen(g->name));
    if (with_blocks) {
        copy_blocks(g, copy);
    }
    return WEIR_OK;
}

static int compare_addresses(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const weir_block_info *)a)->ptr;
    uintptr_t second = (uintptr_t)((const weir_block_info *)b)->ptr;
    return (first > second) - (first < second);
}

weir_status weir_pool_walk(weir_resource *resource,
                           void (*on_region)(void *state, const weir_region_info *region),
                           void (*on_block)(void *state, const weir_block_info *block),
                           void *state) {
    pool *p = NULL;
    TRY(weir_pool_under(&resource, "be walked", &p));
    const region *only = weir_region_under(resource);
    list copies;
    list_init(&copies);
    weir_status status = WEIR_OK;
    weir_pool_lock_and_stop(p);
    LIST_EACH(region, g, &p->regions, in_pool) {
        if (status == WEIR_OK && (!only || g == only)) {
            status = copy_region(p, g, on_block != NULL, &copies);
        }
    }
    weir_pool_unlock(p);

    for (region_copy *copy = NULL; (copy = LIST_POP(region_copy, &copies, node)); free(copy)) {
        if (status == WEIR_OK && on_region) {
            on_region(state, &(weir_region_info){copy->name, copy->max_bytes, &copy->stats});
        }
        qsort(copy->blocks, copy->count, sizeof *copy->blocks, compare_addresses);
        for (size_t i = 0; status == WEIR_OK && on_block && i < copy->count; i++) {
            on_block(state, &copy->blocks[i]);
        }
    }
    return status;
}
