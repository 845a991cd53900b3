/** What the heap's files share: records, the table by offset, and the size classes. */
#ifndef WEIR_SRC_HEAP_INTERNAL_H
#define WEIR_SRC_HEAP_INTERNAL_H

#include "src/heap/heap.h"
#include "src/numbers.h"

typedef struct heap_slab {
    struct heap_slab *next;
    alignas(sizeof(heap_block)) heap_block records[];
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
    return &h->buckets[((start >> h->cell_shift) * UINT64_C(0x9E3779B97F4A7C15)) >>
                       h->bucket_shift];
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

static inline void link_class(heap *h, heap_block *range, unsigned index) {
    heap_block *first = h->classes[index];
    range->list = (uint16_t)index;
    range->prev = NULL;
    range->next = first;
    h->classes[index] = range;
    if (first) {
        first->prev = range;
    } else {
        h->class_map[index / HEAP_ROW] |= 1U << (index % HEAP_ROW);
        h->row_map |= 1U << (index / HEAP_ROW);
    }
}

static inline void unlink_class(heap *h, const heap_block *range) {
    unsigned index = range->list;
    heap_block *next = range->next;
    heap_block *prev = range->prev;
    *(prev ? &prev->next : &h->classes[index]) = next;
    if (next) {
        next->prev = prev;
    } else if (!prev && !(h->class_map[index / HEAP_ROW] ^= 1U << (index % HEAP_ROW))) {
        h->row_map ^= 1U << (index / HEAP_ROW);
    }
}

/* For a listed range whose size has changed. A small change to a large one costs nothing. */
static inline void relink_class(heap *h, heap_block *range) {
    unsigned index = class_of(range->size);
    if (index != range->list) {
        unlink_class(h, range);
        link_class(h, range, index);
    }
}

static inline void enlist(heap *h, heap_block *range) {
    range->state = HEAP_FREE;
    link_class(h, range, class_of(range->size));
    h->fresh_size += fresh_part(h, range);
}

static inline void unlist(heap *h, const heap_block *range) {
    unlink_class(h, range);
    h->fresh_size -= fresh_part(h, range);
}

static inline void link_blocks(heap_block *left, heap_block *right) {
    left->right = right;
    right->left = left;
}

/* Cuts `size` units from the front of a listed range, as a block that is in no list or bucket. */
static inline heap_block *cut_front(heap *h, heap_block *range, uint32_t size) {
    if (size == range->size) {
        unlist(h, range);
        return range;
    }
    heap_block *front = record_new(h);
    front->start = range->start;
    front->size = size;
    front->zone = range->zone;
    link_blocks(range->left, front);
    link_blocks(front, range);

    if (size <= range->old_head) {
        range->old_head -= size;
    } else {
        uint32_t newer = range->size - range->old_head - range->old_tail;
        uint32_t taken = size - range->old_head;
        h->fresh_size -= range->epoch == h->epoch ? min_of(taken, newer) : 0;
        range->old_head = 0;
        if (taken >= newer) {
            range->epoch--;
            range->old_tail = 0;
        }
    }
    range->start += size;
    range->size -= size;
    relink_class(h, range);
    return front;
}

/* The same, `skip` units into the range. Those stay free. */
heap_block *weir_heap_cut(heap *h, heap_block *range, uint32_t skip, uint32_t size);

/* Merges a block that is in no list or bucket with its free neighbours, and lists the result. */
heap_block *weir_heap_merge(heap *h, heap_block *block, uint64_t epoch);

#endif
