/* Ways to read a heap without changing it. */
#include "src/heap/internal.h"

heap_range weir_heap_part_until(const heap_block *range, uint64_t epoch) {
    heap_range part = heap_range_of(range);
    if (range->epoch <= epoch) {
        return part;
    }
    if (range->epoch - 1 > epoch) {
        part.size = 0;
    } else if (range->old_head >= range->old_tail) {
        part.size = range->old_head;
    } else {
        part.start += range->size - range->old_tail;
        part.size = range->old_tail;
    }
    return part;
}

heap_block *weir_heap_first_from(const heap *h, uint32_t size) {
    return class_from(h, class_of(size));
}

heap_block *weir_heap_next_up(const heap *h, const heap_block *range) {
    return range->next ? range->next : class_from(h, range->list + 1U);
}

heap_block *weir_heap_next_down(const heap *h, const heap_block *range) {
    if (range && range->next) {
        return range->next;
    }
    unsigned end = range ? range->list : HEAP_CLASSES;
    unsigned row = end / HEAP_ROW;
    uint32_t map = row < HEAP_ROWS ? h->class_map[row] & ((1U << (end % HEAP_ROW)) - 1) : 0;
    if (!map) {
        uint32_t rows = h->row_map & ((1U << row) - 1);
        if (!rows) {
            return NULL;
        }
        row = 31 - (unsigned)__builtin_clz(rows);
        map = h->class_map[row];
    }
    return h->classes[(row * HEAP_ROW) + 31 - (unsigned)__builtin_clz(map)];
}

heap_block *weir_heap_next(const heap *h, heap_state state, const heap_block *after) {
    size_t bucket = after ? (size_t)(bucket_of(h, after->start) - h->buckets) : 0;
    heap_block *block = after ? after->next : h->buckets[0];
    for (;;) {
        for (; block; block = block->next) {
            if (block->state == state) {
                return block;
            }
        }
        if (++bucket == heap_bucket_count(h)) {
            return NULL;
        }
        block = h->buckets[bucket];
    }
}

heap_block *weir_heap_block_around(const heap *h, uint64_t offset, uint64_t reach) {
    uint64_t last_cell = excess(offset, reach) >> h->cell_shift;
    for (uint64_t cell = offset >> h->cell_shift;; cell--) {
        bool met_a_record = false;
        for (heap_block *b = *bucket_of(h, cell << h->cell_shift); b; b = b->next) {
            if (b->state == HEAP_LIVE && offset - b->start < b->size) {
                return b;
            }
            met_a_record |= b->start >> h->cell_shift == cell && b->start <= offset;
        }
        if (met_a_record || cell == last_cell) {
            return NULL;
        }
    }
}

static bool is_unused(const heap_block *block) {
    return block->state == HEAP_FREE || block->state == HEAP_CACHED;
}

/* The size of what a cached block would merge into, or 0 if an earlier one is part of that too. */
static uint32_t merged_size(const heap_block *block) {
    const heap_block *left = block->left;
    uint32_t size = left->state == HEAP_FREE ? left->size : 0;
    if ((size ? left->left : left)->state == HEAP_CACHED) {
        return 0;
    }
    for (; is_unused(block); block = block->right) {
        size += block->size;
    }
    return size;
}

uint32_t weir_heap_largest(const heap *h) {
    enum { LOOKS = 64 }; /* Sizes in one class differ by 3% at most. */
    uint32_t largest = 0;
    const heap_block *range = weir_heap_next_down(h, NULL);
    for (int i = 0; range && i < LOOKS; range = range->next, i++) {
        largest = range->size > largest ? range->size : largest;
    }
    for (int slot = 0; slot < HEAP_CACHE_SLOTS; slot++) {
        for (const heap_block *block = h->cache[slot]; block; block = block->prev) {
            uint32_t size = merged_size(block);
            largest = size > largest ? size : largest;
        }
    }
    return largest;
}
