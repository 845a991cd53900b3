/* The heap's own host memory: slabs of records, and a table that grows with them. */
#include <stdlib.h>
#include <string.h>

#include "src/heap/internal.h"

_Static_assert(sizeof(heap_block) == 64, "a record is one cache line");

enum { FIRST_BUCKET_BITS = 9, SLAB_BYTES = (HEAP_SLAB_RECORDS + 1) * sizeof(heap_block) };

/* Two to four buckets a record keep chains short, at 16 to 32 bytes a block. */
static bool grow_table(heap *h) {
    size_t count = h->buckets ? heap_bucket_count(h) : 0;
    if (count >= 2 * (h->record_count + HEAP_SLAB_RECORDS)) {
        return true;
    }
    unsigned shift = count ? h->bucket_shift - 1 : 64 - FIRST_BUCKET_BITS;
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
    if (!grow_table(h)) {
        return false;
    }
    heap_slab *slab = aligned_alloc(sizeof(heap_block), SLAB_BYTES);
    if (!slab) {
        return false;
    }
    slab->next = h->slabs;
    h->slabs = slab;
    h->record_count += HEAP_SLAB_RECORDS;
    for (size_t i = HEAP_SLAB_RECORDS; i-- > 0;) {
        record_drop(h, &slab->records[i]);
    }
    return true;
}

bool weir_heap_reserve_for(heap *h, size_t operations) {
    return h->spare_count >= operations * HEAP_RESERVE || add_records(h);
}

bool weir_heap_init(heap *h) {
    memset(h, 0, sizeof *h);
    h->epoch = 1;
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
