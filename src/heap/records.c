/* The heap's own host memory: slabs of records, and a table that grows with them. */
#include <stdlib.h>
#include <string.h>

#include "src/heap/internal.h"

static_assert(sizeof(heap_block) == 64, "a record is one cache line");

/* Slabs start small, since a program may have thousands of heaps with a few blocks each. */
enum { FIRST_BUCKET_BITS = 6, LEAST_SLAB_RECORDS = 31, MOST_SLAB_RECORDS = 255 };

/* Two to four buckets a record keep chains short, at 16 to 32 bytes a block. */
static bool grow_table(heap *h, size_t records) {
    size_t count = h->buckets ? heap_bucket_count(h) : 0;
    if (count >= 2 * records) {
        return true;
    }
    uint8_t shift = (uint8_t)(count ? h->bucket_shift - 1 : 64 - FIRST_BUCKET_BITS);
    heap_block **old = h->buckets;
    heap_block **buckets = (heap_block **)calloc((size_t)1 << (64 - shift), sizeof *buckets);
    if (!buckets) {
        return false;
    }
    h->buckets = buckets;
    h->bucket_shift = shift;
    for (size_t i = 0; i < count; i++) {
        for (heap_block *block = old[i], *next = NULL; block; block = next) {
            next = block->next;
            table_add(h, block);
        }
    }
    free((void *)old);
    return true;
}

static bool add_records(heap *h) {
    size_t count = min_of(max_of(h->record_count, LEAST_SLAB_RECORDS), MOST_SLAB_RECORDS);
    if (!grow_table(h, h->record_count + count)) {
        return false;
    }
    heap_slab *slab =
        aligned_alloc(sizeof(heap_block), sizeof *slab + (count * sizeof(heap_block)));
    if (!slab) {
        return false;
    }
    slab->next = h->slabs;
    h->slabs = slab;
    h->record_count += count;
    for (size_t i = count; i-- > 0;) {
        record_drop(h, &slab->records[i]);
    }
    return true;
}

bool weir_heap_reserve_for(heap *h, size_t operations) {
    while (h->spare_count < operations * HEAP_RESERVE) {
        if (!add_records(h)) {
            return false;
        }
    }
    return true;
}

bool weir_heap_init(heap *h, uint32_t usual_size) {
    memset(h, 0, sizeof *h);
    h->epoch = 1;
    h->cell_shift = (uint8_t)__builtin_ctz(usual_size);
    if (!add_records(h)) {
        weir_heap_destroy(h);
        return false;
    }
    return true;
}

void weir_heap_destroy(heap *h) {
    while (h->slabs) {
        heap_slab *slab = h->slabs;
        h->slabs = slab->next;
        free(slab);
    }
    free((void *)h->buckets);
    h->buckets = NULL;
}
