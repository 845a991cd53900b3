/* The supply of a pool with an upstream: whole chunks, taken and returned through `_sync` calls. */
#include <stdlib.h>
#include <string.h>

#include "resources/pool/supply.h"

#define LEAST_CHUNK_BYTES (2 * MIB)
#define MOST_SPARE_BYTES GIB

typedef struct chunk {
    /* Neighbouring chunks get different zones: CUDA will not copy across two allocations. */
    heap_range range;
    void *sanitizer_heap;
} chunk;

typedef struct chunks {
    chunk *sorted;
    size_t count, capacity;
    size_t leaving;        /* Their places are kept, in case the upstream refuses them. */
    size_t promised_bytes; /* Being taken from the upstream by threads outside the locks. */
} chunks;

/* The index of the first chunk that ends above `offset`. */
static size_t position(const chunks *c, uint64_t offset) {
    size_t low = 0;
    for (size_t high = c->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (c->sorted[middle].range.start + c->sorted[middle].range.size <= offset) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static chunk *chunk_at(const pool *p, uint64_t offset) {
    const chunks *c = p->supply_state;
    size_t i = position(c, offset);
    return i < c->count && c->sorted[i].range.start <= offset ? &c->sorted[i] : NULL;
}

bool weir_chunks_contain(const pool *p, uint64_t offset) {
    return chunk_at(p, offset) != NULL;
}

void weir_chunks_show_block(const pool *p, void *ptr, size_t bytes) {
    weir_driver.sanitizer_add_block(chunk_at(p, (uintptr_t)ptr / GRANULE)->sanitizer_heap, ptr,
                                    bytes);
}

static bool make_place(chunks *c) {
    if (c->count + c->leaving == c->capacity) {
        size_t capacity = (2 * c->capacity) + 16;
        chunk *sorted = realloc(c->sorted, capacity * sizeof *sorted);
        if (!sorted) {
            return false;
        }
        c->sorted = sorted;
        c->capacity = capacity;
    }
    return true;
}

static heap_range add_chunk(pool *p, void *ptr, size_t bytes) {
    chunks *c = p->supply_state;
    chunk made = {.range = {(uintptr_t)ptr / GRANULE, (uint32_t)(bytes / GRANULE), 0}};
    size_t i = position(c, made.range.start);
    while ((i > 0 && c->sorted[i - 1].range.zone == made.range.zone) ||
           (i < c->count && c->sorted[i].range.zone == made.range.zone)) {
        made.range.zone++;
    }
    made.sanitizer_heap = p->red_zone ? weir_driver.sanitizer_add_heap(ptr, bytes) : NULL;
    memmove(&c->sorted[i + 1], &c->sorted[i], (c->count++ - i) * sizeof made);
    c->sorted[i] = made;
    p->smallest_unit = (uint32_t)min_of(p->smallest_unit, made.range.size);
    weir_pool_add_held(p, bytes);
    return made.range;
}

/* Takes the chunk off the books first: the upstream may hand its address out again at once. */
static void remove_chunk(pool *p, chunk *gone) {
    chunks *c = p->supply_state;
    if (gone->sanitizer_heap && !p->lost) {
        weir_driver.sanitizer_remove_heap(gone->sanitizer_heap);
    }
    p->held_bytes -= gone->range.size * GRANULE;
    memmove(gone, gone + 1, (size_t)(c->sorted + --c->count - gone) * sizeof *gone);
}

static weir_status chunks_room(pool *p, size_t *bytes) {
    const chunks *c = p->supply_state;
    bool on_device = !pool_is_host_visible(p);
    p->room_bytes = min_of(p->max_bytes,
                           on_device ? weir_driver_facts[p->base.device].total_bytes : PTRDIFF_MAX);
    *bytes = excess(p->room_bytes, p->held_bytes + c->promised_bytes);
    return WEIR_OK;
}

static size_t chunks_need(pool *p, want w, const heap_block *anchors[2]) {
    (void)p, (void)anchors;
    return w.size * GRANULE;
}

static weir_status ask_upstream(pool *p, size_t bytes, want w, void **ptr) {
    chunks *c = p->supply_state;
    size_t room = 0;
    chunks_room(p, &room);
    if (bytes > room) {
        return WEIR_OUT_OF_MEMORY;
    }
    c->promised_bytes += bytes;
    lane *entered = weir_pool_step_out(p);
    weir_status status =
        weir_alloc_aligned_sync(p->base.upstream, bytes, w.alignment * GRANULE, ptr);
    weir_pool_step_in(p, entered);
    c->promised_bytes -= bytes;
    return status;
}

static weir_status return_upstream(pool *p, void *ptr, size_t bytes) {
    chunks *c = p->supply_state;
    c->promised_bytes += bytes;
    lane *entered = weir_pool_step_out(p);
    weir_status status = weir_free_sync(p->base.upstream, ptr, bytes);
    weir_pool_step_in(p, entered);
    c->promised_bytes -= bytes;
    return status;
}

static weir_status chunks_grow(pool *p, want w, size_t room, heap_block **range) {
    size_t need = w.size * GRANULE;
    size_t bytes =
        round_up(max_of(need, min_of(p->held_bytes / 4, MOST_SPARE_BYTES)), LEAST_CHUNK_BYTES);
    bytes = max_of(need, min_of(bytes, room / GRANULE * GRANULE));
    void *ptr = NULL;
    weir_status status = ask_upstream(p, bytes, w, &ptr);
    if (status == WEIR_OUT_OF_MEMORY && bytes > need) {
        bytes = need;
        status = ask_upstream(p, bytes, w, &ptr);
    }
    TRY(status);
    if (!make_place(p->supply_state) || !heap_reserve(&p->entered->heap)) {
        return_upstream(p, ptr, bytes);
        return FAIL_HOST_MEMORY();
    }
    *range = weir_heap_insert(&p->entered->heap, add_chunk(p, ptr, bytes), 0);
    return WEIR_OK;
}

static heap_range chunks_units(pool *p, heap_range part, size_t bytes) {
    (void)bytes;
    part.size = part.size && chunk_at(p, part.start)->range.size == part.size ? part.size : 0;
    return part;
}

static weir_status chunks_give_back(pool *p, heap_range *units, bool about_to_grow) {
    (void)about_to_grow;
    void *ptr = pointer_to(units->start);
    size_t bytes = units->size * GRANULE;
    remove_chunk(p, chunk_at(p, units->start));
    chunks *c = p->supply_state;
    c->leaving++;
    weir_status status = return_upstream(p, ptr, bytes);
    c->leaving--;
    if (status != WEIR_OK) {
        *units = add_chunk(p, ptr, bytes);
    }
    return status;
}

static weir_status chunks_destroy(pool *p) {
    chunks *c = p->supply_state;
    while (c->count > 0) {
        TRY(chunks_give_back(p,
                             &(heap_range){c->sorted[c->count - 1].range.start,
                                           c->sorted[c->count - 1].range.size, 0},
                             false));
    }
    free(c->sorted);
    free(c);
    return WEIR_OK;
}

weir_status weir_chunks_create(pool *p) {
    static const supply_ops ops = {chunks_room,  chunks_need,      chunks_grow,
                                   chunks_units, chunks_give_back, chunks_destroy};
    p->supply_state = calloc(1, sizeof(chunks));
    if (!p->supply_state) {
        return FAIL_HOST_MEMORY();
    }
    p->supply = &ops;
    p->smallest_unit = HEAP_MAX_SIZE;
    size_t room = 0;
    return chunks_room(p, &room);
}
