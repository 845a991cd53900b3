/** What the heap's files share: records, the table by offset, and the size classes. */
#ifndef WEIR_SRC_HEAP_INTERNAL_H
#define WEIR_SRC_HEAP_INTERNAL_H

#include "src/heap/heap.h"

enum { HEAP_SLAB_RECORDS = 255 };

typedef struct heap_slab {
    heap_block records[HEAP_SLAB_RECORDS];
    struct heap_slab *next;
} heap_slab;

static inline heap_block *record_new(heap *h) {
    heap_block *block = h->spare;
    h->spare = block->next;
    h->spare_count--;
    return block;
}

static inline void record_drop(heap *h, heap_block *block) {
    block->next = h->spare;
    h->spare = block;
    h->spare_count++;
}

static inline size_t heap_bucket_count(const heap *h) {
    return (size_t)1 << (64 - h->bucket_shift);
}

static inline heap_block **bucket_of(const heap *h, uint64_t start) {
    return &h->buckets[(start * UINT64_C(0x9E3779B97F4A7C15)) >> h->bucket_shift];
}

static inline void table_add(heap *h, heap_block *block) {
    heap_block **bucket = bucket_of(h, block->start);
    block->next = *bucket;
    *bucket = block;
}

static inline void table_remove(heap *h, heap_block *block) {
    heap_block **link = bucket_of(h, block->start);
    while (*link != block) {
        link = &(*link)->next;
    }
    *link = block->next;
}

/* Sizes below two rows' worth have a class each. */
static inline unsigned class_of(uint32_t size) {
    unsigned shift = 31 - (unsigned)__builtin_clz(size | HEAP_ROW) - HEAP_CLASS_BITS;
    return (shift << HEAP_CLASS_BITS) + (size >> shift);
}

/* The first range of the lowest class that is not empty, from `index` up. */
static inline heap_block *class_from(const heap *h, unsigned index) {
    if (index >= HEAP_CLASSES) {
        return NULL;
    }
    unsigned row = index / HEAP_ROW;
    uint32_t map = h->class_map[row] & (UINT32_MAX << (index % HEAP_ROW));
    if (!map) {
        uint32_t rows = h->row_map & (UINT32_MAX << (row + 1));
        if (!rows) {
            return NULL;
        }
        row = (unsigned)__builtin_ctz(rows);
        map = h->class_map[row];
    }
    return h->classes[(row * HEAP_ROW) + (unsigned)__builtin_ctz(map)];
}

static inline uint32_t fresh_part(const heap *h, const heap_block *range) {
    return range->epoch == h->epoch ? range->size - range->old_head - range->old_tail : 0;
}

/* Files a range under its class. With `unlist`, the only place that counts free space. */
static inline void enlist(heap *h, heap_block *range) {
    unsigned index = class_of(range->size);
    heap_block *first = h->classes[index];
    range->state = HEAP_FREE;
    range->list = (uint16_t)index;
    range->prev = NULL;
    range->next = first;
    if (first) {
        first->prev = range;
    }
    h->classes[index] = range;
    h->class_map[index / HEAP_ROW] |= 1U << (index % HEAP_ROW);
    h->row_map |= 1U << (index / HEAP_ROW);
    h->free_size += range->size;
    h->fresh_size += fresh_part(h, range);
}

static inline void unlist(heap *h, heap_block *range) {
    unsigned index = range->list;
    h->free_size -= range->size;
    h->fresh_size -= fresh_part(h, range);
    if (range->next) {
        range->next->prev = range->prev;
    }
    if (range->prev) {
        range->prev->next = range->next;
        return;
    }
    h->classes[index] = range->next;
    if (!range->next) {
        h->class_map[index / HEAP_ROW] &= ~(1U << (index % HEAP_ROW));
        if (!h->class_map[index / HEAP_ROW]) {
            h->row_map &= ~(1U << (index / HEAP_ROW));
        }
    }
}

/* Cuts an unlisted range after `size` units and returns the second piece, with its epoch marks. */
static inline heap_block *split(heap *h, heap_block *range, uint32_t size) {
    heap_block *rest = record_new(h);
    rest->start = range->start + size;
    rest->size = range->size - size;
    rest->zone = range->zone;
    rest->left = range;
    rest->right = range->right;
    rest->right->left = rest;
    range->right = rest;
    range->size = size;

    bool all_old = rest->size <= range->old_tail;
    rest->epoch = range->epoch - all_old;
    rest->old_head = range->old_head > size ? range->old_head - size : 0;
    rest->old_tail = all_old ? 0 : range->old_tail;
    return rest;
}

/* Lists the first `skip` units of an unlisted range as free, and returns the rest, unlisted. */
heap_block *weir_heap_skip(heap *h, heap_block *range, uint32_t skip);

/* Merges a block that is in no list or bucket with its free neighbours, and lists the result. */
heap_block *weir_heap_merge(heap *h, heap_block *block, uint64_t epoch);

#endif
