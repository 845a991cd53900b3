/* Finding, splitting and merging: the code that every allocation and free runs. */
#include "src/heap/internal.h"

static inline heap_block *if_fits(heap_block *range, uint32_t size, uint32_t alignment) {
    return range && heap_fits(range, size, alignment) ? range : NULL;
}

static inline heap_block *find_quickly(const heap *h, uint32_t size, uint32_t alignment) {
    /* The request's own class comes first: programs ask again for the sizes that they freed. */
    unsigned index = class_of(size);
    heap_block *range = if_fits(h->classes[index], size, alignment);
    if (!range) {
        range = if_fits(class_from(h, index + 1), size, alignment);
    }
    /* The end of a span comes last. It can grow, and how large it is now is an accident. */
    if (range && size > HEAP_CACHE_MAX_SIZE && range->right->state == HEAP_CLOSES) {
        heap_block *inner =
            if_fits(range->next ? range->next : class_from(h, range->list + 1U), size, alignment);
        range = inner ? inner : range;
    }
    if (!range && alignment > 1 && size <= HEAP_MAX_SIZE - alignment) {
        range = class_from(h, class_of(size + alignment - 1) + 1);
    }
    return range;
}

heap_block *weir_heap_find(const heap *h, uint32_t size, uint32_t alignment, bool thorough) {
    heap_block *range = find_quickly(h, size, alignment);
    if (!range && thorough) {
        range = weir_heap_first_from(h, size);
        while (range && !heap_fits(range, size, alignment)) {
            range = weir_heap_next_up(h, range);
        }
    }
    return range;
}

heap_block *weir_heap_skip(heap *h, heap_block *range, uint32_t skip) {
    if (skip == 0) {
        return range;
    }
    heap_block *rest = split(h, range, skip);
    if (skip <= range->old_head) {
        range->epoch--;
        range->old_head = 0;
        range->old_tail = 0;
    } else {
        range->old_tail = range->old_tail > rest->size ? range->old_tail - rest->size : 0;
    }
    enlist(h, range);
    return rest;
}

static inline heap_block *take(heap *h, heap_block *range, uint32_t size, uint32_t alignment) {
    unlist(h, range);
    if (alignment > 1) {
        range = weir_heap_skip(h, range, heap_padding(range, alignment));
    }
    if (range->size > size) {
        enlist(h, split(h, range, size));
    }
    range->state = HEAP_LIVE;
    table_add(h, range);
    return range;
}

heap_block *weir_heap_take(heap *h, heap_block *range, uint32_t size, uint32_t alignment) {
    return take(h, range, size, alignment);
}

/* Makes `left` cover `right` too. Both are unlisted. */
static inline void absorb(heap *h, heap_block *left, heap_block *right) {
    if (left->epoch > right->epoch) {
        left->old_tail += right->size;
    } else {
        if (left->epoch < right->epoch) {
            left->epoch = right->epoch;
            left->old_head = left->size + right->old_head;
        }
        left->old_tail = right->old_tail;
    }
    left->size += right->size;
    left->right = right->right;
    left->right->left = left;
    record_drop(h, right);
}

static inline heap_block *merge(heap *h, heap_block *block, uint64_t epoch) {
    block->epoch = epoch;
    block->old_head = 0;
    block->old_tail = 0;
    heap_block *left = block->left;
    heap_block *right = block->right;
    if (right->state == HEAP_FREE) {
        unlist(h, right);
        absorb(h, block, right);
    }
    if (left->state == HEAP_FREE) {
        unlist(h, left);
        absorb(h, left, block);
        block = left;
    }
    enlist(h, block);
    return block;
}

heap_block *weir_heap_merge(heap *h, heap_block *block, uint64_t epoch) {
    return merge(h, block, epoch);
}

heap_block *weir_heap_release(heap *h, heap_block *block, uint64_t epoch) {
    table_remove(h, block);
    return merge(h, block, epoch);
}

static inline unsigned cache_slot(uint32_t size) {
    _Static_assert(HEAP_CACHE_SLOTS == 64, "a slot is 6 bits, and a bit of cache_map");
    return (size * 0x9E3779B1U) >> 26;
}

heap_block *weir_heap_alloc(heap *h, uint32_t size, uint32_t alignment) {
    unsigned slot = cache_slot(size);
    heap_block *block = h->cache[slot];
    if (block && block->size == size && heap_padding(block, alignment) == 0) {
        h->cache[slot] = block->prev;
        h->free_size -= size;
        h->fresh_size -= size;
        block->state = HEAP_LIVE;
        return block;
    }
    /* A cached block may split the range that would fit a large request best. */
    if (size > HEAP_CACHE_MAX_SIZE && h->cache_map) {
        weir_heap_flush(h);
    }
    block = find_quickly(h, size, alignment);
    return block ? take(h, block, size, alignment) : NULL;
}

void weir_heap_free(heap *h, heap_block *block) {
    if (block->size <= HEAP_CACHE_MAX_SIZE) {
        unsigned slot = cache_slot(block->size);
        heap_block *top = h->cache[slot];
        if (!top || (top->size == block->size && top->list < HEAP_CACHE_DEPTH)) {
            block->state = HEAP_CACHED;
            block->list = top ? top->list + 1 : 1;
            block->prev = top;
            h->cache[slot] = block;
            h->cache_map |= UINT64_C(1) << slot;
            h->free_size += block->size;
            h->fresh_size += block->size;
            return;
        }
    }
    weir_heap_release(h, block, h->epoch);
}

void weir_heap_flush(heap *h) {
    for (; h->cache_map; h->cache_map &= h->cache_map - 1) {
        heap_block **slot = &h->cache[__builtin_ctzll(h->cache_map)];
        while (*slot) {
            heap_block *block = *slot;
            *slot = block->prev;
            h->free_size -= block->size;
            h->fresh_size -= block->size;
            weir_heap_release(h, block, h->epoch);
        }
    }
}

uint64_t weir_heap_end_epoch(heap *h) {
    weir_heap_flush(h);
    h->fresh_size = 0;
    return h->epoch++;
}

heap_block *weir_heap_lookup(const heap *h, uint64_t start) {
    heap_block *block = *bucket_of(h, start);
    while (block && (block->start != start || block->state != HEAP_LIVE)) {
        block = block->next;
    }
    return block;
}

bool weir_heap_resize(heap *h, heap_block *block, uint32_t size) {
    if (size < block->size) {
        weir_heap_merge(h, split(h, block, size), h->epoch);
    } else if (size > block->size) {
        heap_block *right = block->right;
        uint32_t more = size - block->size;
        if (right->state != HEAP_FREE || right->size < more) {
            return false;
        }
        unlist(h, right);
        if (right->size > more) {
            enlist(h, split(h, right, more));
        }
        block->size = size;
        block->right = right->right;
        block->right->left = block;
        record_drop(h, right);
    }
    return true;
}
