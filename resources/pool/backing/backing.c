#include "resources/pool/backing/backing.h"

#include <pthread.h>
#include <stdlib.h>

#include "resources/ipc/loans.h"
#include "resources/pool/backing/handles.h"
#include "src/radix.h"
#include "src/reclaim.h"

typedef struct unit {
    list node;
    heap_range range;
    driver_pages handle; /* 0 for a chunk. */
    bool is_alias;       /* Another unit owns the handle. */
    void *sanitizer_heap;
} unit;

struct backing {
    backing_options options;
    pthread_mutex_t lock; /* Guards what follows. */
    radix by_offset;
    list units;
    uint32_t least_unit;
    bool was_reset;
};

backing *weir_backing_create(backing_options options) {
    backing *b = calloc(1, sizeof *b);
    if (b) {
        b->options = options;
        b->least_unit = PAGE_GRANULES;
        pthread_mutex_init(&b->lock, NULL);
        list_init(&b->units);
    }
    return b;
}

/* The result stays valid for a caller who has the memory at that offset. */
static unit *unit_at(backing *b, uint64_t offset) {
    pthread_mutex_lock(&b->lock);
    unit *u = radix_get(&b->by_offset, offset);
    pthread_mutex_unlock(&b->lock);
    return u;
}

static bool has_zone(const unit *u, uint8_t zone) {
    return u && u->range.zone == zone;
}

/* False if host memory is short. */
static bool add_unit(backing *b, unit *u) {
    pthread_mutex_lock(&b->lock);
    bool added = weir_radix_reserve(&b->by_offset);
    if (added) {
        /* Neighbouring chunks get different zones: CUDA will not copy across two allocations. */
        const unit *below = radix_get(&b->by_offset, u->range.start - 1);
        const unit *above = radix_get(&b->by_offset, range_end(u->range));
        u->range.zone = zone_of_tier(tier_of_zone(u->range.zone));
        while (!u->handle && (has_zone(below, u->range.zone) || has_zone(above, u->range.zone))) {
            u->range.zone++;
        }
        weir_radix_set(&b->by_offset, u->range.start, u->range.size, u);
        list_append(&b->units, &u->node);
        b->least_unit = (uint32_t)min_of(b->least_unit, u->range.size);
    }
    pthread_mutex_unlock(&b->lock);
    return added;
}

static void remove_unit(backing *b, unit *u) {
    pthread_mutex_lock(&b->lock);
    weir_radix_set(&b->by_offset, u->range.start, u->range.size, NULL);
    list_remove(&u->node);
    u->sanitizer_heap = b->was_reset ? NULL : u->sanitizer_heap;
    pthread_mutex_unlock(&b->lock);
}

bool weir_backing_contains(backing *b, uint64_t offset) {
    return unit_at(b, offset) != NULL;
}

uint32_t weir_backing_least_unit(backing *b) {
    pthread_mutex_lock(&b->lock);
    uint32_t size = b->least_unit;
    pthread_mutex_unlock(&b->lock);
    return size;
}

uint32_t weir_backing_largest_unit(backing *b) {
    uint64_t largest = 0;
    pthread_mutex_lock(&b->lock);
    LIST_EACH(unit, u, &b->units, node) {
        largest = max_of(largest, u->range.size);
    }
    pthread_mutex_unlock(&b->lock);
    return (uint32_t)largest;
}

heap_range weir_backing_whole_units(backing *b, heap_range range, size_t bytes) {
    heap_range first = unit_at(b, range.start)->range;
    heap_range run = {first.start == range.start ? first.start : range_end(first), 0, range.zone};
    while (range_end(run) < range_end(range) && bytes_of(run) < bytes) {
        heap_range next = unit_at(b, range_end(run))->range;
        if (range_end(next) > range_end(range)) {
            break;
        }
        run.size += next.size;
    }
    return run;
}

uint64_t weir_backing_unit_start(backing *b, uint64_t offset) {
    return unit_at(b, offset)->range.start;
}

weir_status weir_backing_list_handles(backing *b, heap_range range, share_unit **handles,
                                      size_t *count) {
    uint64_t first = weir_backing_unit_start(b, range.start);
    *handles = malloc(divide_up(range_end(range) - first, PAGE_GRANULES) * sizeof **handles);
    if (!*handles) {
        return FAIL_HOST_MEMORY();
    }
    *count = 0;
    for (uint64_t offset = first; offset < range_end(range);) {
        const unit *u = unit_at(b, offset);
        (*handles)[(*count)++] =
            (share_unit){(offset - first) * GRANULE, bytes_of(u->range), u->handle};
        offset += u->range.size;
    }
    return WEIR_OK;
}

void weir_backing_show_block(backing *b, void *ptr, size_t bytes) {
    weir_driver.sanitizer_add_block(unit_at(b, offset_of(ptr))->sanitizer_heap, ptr, bytes);
}

void weir_backing_note_reset(backing *b) {
    pthread_mutex_lock(&b->lock);
    b->was_reset = true;
    pthread_mutex_unlock(&b->lock);
}

void weir_backing_swap_alias(backing *b, heap_range range, uint64_t alias_start) {
    for (uint32_t done = 0; done < range.size;) {
        unit *u = unit_at(b, range.start + done);
        u->is_alias = true;
        unit_at(b, alias_start + done)->is_alias = false;
        done += u->range.size;
    }
}

/* Physical handles. */

static void free_handle_unit(unit *u) {
    if (u->handle && !u->is_alias) {
        weir_loan_recall(u->handle);
        weir_driver.pages_release(u->handle);
    }
    free(u);
}

/* Maps a unit's handle, or a new one if it has none. After a failure the unit is freed. */
static weir_status map_unit(backing *b, unit *u) {
    handle_place at = {b->options.device, b->options.peer_access, u->range.start * GRANULE,
                       bytes_of(u->range)};
    driver_pages made = 0;
    weir_status status = u->handle ? weir_handle_map(at, u->handle) : weir_handle_create(at, &made);
    u->handle = status == WEIR_OK && made ? made : u->handle;
    if (status == WEIR_OK && !add_unit(b, u)) {
        weir_driver.unmap(at.address, at.bytes);
        status = FAIL_HOST_MEMORY();
    }
    if (status != WEIR_OK) {
        free_handle_unit(u);
    }
    return status;
}

weir_status weir_backing_map(backing *b, heap_range site, uint32_t handle_size, list *spares,
                             uint32_t *done) {
    for (*done = 0; *done < site.size;) {
        unit *u = LIST_POP(unit, spares, node);
        uint32_t size = u ? PAGE_GRANULES : (uint32_t)min_of(site.size - *done, handle_size);
        if (!u && !(u = calloc(1, sizeof *u))) {
            return FAIL_HOST_MEMORY();
        }
        u->range = (heap_range){site.start + *done, size, site.zone};
        TRY(map_unit(b, u));
        *done += size;
    }
    return WEIR_OK;
}

weir_status weir_backing_map_alias(backing *b, heap_range range, uint64_t alias_start,
                                   uint32_t *done) {
    for (*done = 0; *done < range.size;) {
        const unit *real = unit_at(b, range.start + *done);
        unit *u = malloc(sizeof *u);
        if (!u) {
            return FAIL_HOST_MEMORY();
        }
        *u = (unit){.range = {alias_start + *done, real->range.size, range.zone},
                    .handle = real->handle,
                    .is_alias = true};
        TRY(map_unit(b, u));
        *done += real->range.size;
    }
    return WEIR_OK;
}

static weir_status release_handle(backing *b, unit *u, list *spares) {
    TRY(weir_driver.unmap(u->range.start * GRANULE, bytes_of(u->range)));
    remove_unit(b, u);
    if (spares && !u->is_alias && u->range.size == PAGE_GRANULES) {
        list_append(spares, &u->node);
    } else {
        free_handle_unit(u);
    }
    return WEIR_OK;
}

void weir_backing_release_spares(list *spares) {
    for (unit *u = NULL; (u = LIST_POP(unit, spares, node));) {
        free_handle_unit(u);
    }
}

/* Chunks. */

static bool add_chunk(backing *b, unit *u) {
    bool added = add_unit(b, u);
    u->sanitizer_heap =
        added && b->options.sanitized
            ? weir_driver.sanitizer_add_heap(pointer_to(u->range.start), bytes_of(u->range))
            : NULL;
    return added;
}

weir_status weir_backing_take_chunk(backing *b, size_tier tier, block_shape shape,
                                    heap_range *chunk) {
    unit *u = calloc(1, sizeof *u);
    if (!u) {
        return FAIL_HOST_MEMORY();
    }
    void *ptr = NULL;
    weir_reclaim_nest(1);
    weir_status status = weir_alloc_aligned_sync(b->options.upstream, shape.size * GRANULE,
                                                 shape.alignment * GRANULE, &ptr);
    weir_reclaim_nest(-1);
    u->range = (heap_range){offset_of(ptr), shape.size, zone_of_tier(tier)};
    if (status == WEIR_OK && !add_chunk(b, u)) {
        weir_free_sync(b->options.upstream, ptr, bytes_of(u->range));
        status = FAIL_HOST_MEMORY();
    }
    if (status != WEIR_OK) {
        free(u);
        return status;
    }
    *chunk = u->range;
    return WEIR_OK;
}

/* The chunk leaves the books first, since the upstream may hand its address out again at once.
 * After a failure `*kept` is the chunk, or empty if there was no host memory to note it again. */
static weir_status release_chunk(backing *b, unit *u, heap_range *kept) {
    remove_unit(b, u);
    if (u->sanitizer_heap) {
        weir_driver.sanitizer_remove_heap(u->sanitizer_heap);
    }
    weir_status status =
        weir_free_sync(b->options.upstream, pointer_to(u->range.start), bytes_of(u->range));
    if (status != WEIR_OK && add_chunk(b, u)) {
        *kept = u->range;
        return status;
    }
    kept->size = 0;
    free(u);
    return status;
}

weir_status weir_backing_release(backing *b, heap_range *units, list *spares) {
    if (b->options.upstream) {
        return release_chunk(b, unit_at(b, units->start), units);
    }
    while (units->size > 0) {
        unit *u = unit_at(b, units->start);
        uint32_t size = u->range.size;
        TRY(release_handle(b, u, spares));
        units->start += size;
        units->size -= size;
    }
    return WEIR_OK;
}

weir_status weir_backing_destroy(backing *b) {
    LIST_EACH(unit, u, &b->units, node) {
        heap_range range = u->range;
        TRY(weir_backing_release(b, &range, NULL));
    }
    weir_radix_destroy(&b->by_offset);
    pthread_mutex_destroy(&b->lock);
    free(b);
    return WEIR_OK;
}
