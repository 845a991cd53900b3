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

__attribute__((noinline)) heap_block *weir_heap_cut(heap *h, heap_block *range, uint32_t skip,
                                                    uint32_t size) {
    if (skip == 0) {
        return cut_front(h, range, size);
    }
    heap_block marks = *range;
    heap_block *skipped = cut_front(h, range, skip);
    heap_block *block = cut_front(h, range, size);
    bool all_old = skip <= marks.old_head;
    uint32_t behind = marks.size - skip;
    skipped->epoch = marks.epoch - all_old;
    skipped->old_head = all_old ? 0 : marks.old_head;
    skipped->old_tail = marks.old_tail > behind ? marks.old_tail - behind : 0;
    enlist(h, skipped);
    return block;
}

static inline heap_block *take(heap *h, heap_block *range, uint32_t skip, uint32_t size) {
    uint16_t epoch = (uint16_t)range->epoch;
    heap_block *block = skip ? weir_heap_cut(h, range, skip, size) : cut_front(h, range, size);
    block->state = HEAP_LIVE;
    block->list = epoch;
    table_add(h, block);
    return block;
}

heap_block *weir_heap_take(heap *h, heap_block *range, uint32_t size, uint32_t alignment) {
    return take(h, range, heap_padding(range, alignment), size);
}

/* Makes `left` cover `right` too. Both are unlisted. */
static void absorb(heap *h, heap_block *left, heap_block *right) {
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
    link_blocks(left, right->right);
    record_drop(h, right);
}

static heap_block *merge_older(heap *h, heap_block *block, uint64_t epoch) {
    block->epoch = epoch;
    block->old_head = 0;
    block->old_tail = 0;
    if (block->right->state == HEAP_FREE) {
        unlist(h, block->right);
        absorb(h, block, block->right);
    }
    if (block->left->state == HEAP_FREE) {
        block = block->left;
        unlist(h, block);
        absorb(h, block, block->right);
    }
    enlist(h, block);
    return block;
}

/* A block of the current epoch is the newest part of what it joins, which makes for less work. */
static inline heap_block *merge_fresh(heap *h, heap_block *block) {
    heap_block *left = block->left;
    heap_block *right = block->right;
    heap_block *merged = NULL;
    uint64_t start = block->start;
    uint32_t size = block->size;
    uint32_t fresh = size;
    uint32_t old_head = 0;
    uint32_t old_tail = 0;
    if (right->state == HEAP_FREE) {
        bool is_fresh = right->epoch == h->epoch;
        old_tail = is_fresh ? right->old_tail : right->size;
        fresh += is_fresh ? right->old_head : 0;
        size += right->size;
        merged = right;
        right = right->right;
    }
    if (left->state == HEAP_FREE) {
        bool is_fresh = left->epoch == h->epoch;
        old_head = is_fresh ? left->old_head : left->size;
        fresh += is_fresh ? left->old_tail : 0;
        size += left->size;
        if (merged) {
            unlink_class(h, merged);
            record_drop(h, merged);
        }
        merged = left;
        link_blocks(left, right);
    } else if (merged) {
        merged->start = start;
        link_blocks(left, merged);
    }
    if (merged) {
        merged->size = size;
        relink_class(h, merged);
        record_drop(h, block);
    } else {
        merged = block;
        merged->state = HEAP_FREE;
        link_class(h, merged, class_of(size));
    }
    merged->epoch = h->epoch;
    merged->old_head = old_head;
    merged->old_tail = old_tail;
    h->fresh_size += fresh;
    return merged;
}

heap_block *weir_heap_merge(heap *h, heap_block *block, uint64_t epoch) {
    return epoch == h->epoch ? merge_fresh(h, block) : merge_older(h, block, epoch);
}

heap_block *weir_heap_release(heap *h, heap_block *block, uint64_t epoch) {
    table_remove(h, block);
    return weir_heap_merge(h, block, epoch);
}

static inline void release_fresh(heap *h, heap_block *block) {
    table_remove(h, block);
    merge_fresh(h, block);
}

static inline unsigned cache_slot(uint32_t size) {
    static_assert(HEAP_CACHE_SLOTS == 64, "a slot is 6 bits, and a bit of cache_map");
    return (size * 0x9E3779B1U) >> 26;
}

/*
 * Keeps medium blocks together, and not one each between far larger blocks. In the far-end zone
 * they fill a range from its end. Elsewhere that would keep the range from growing, so one in a
 * vast range leaves a gap before itself, which is the best fit for the next few of its kind.
 */
static inline uint32_t gap_before(const heap *h, const heap_block *range, uint32_t size,
                                  uint32_t alignment) {
    enum { COMPANIONS = 3 };
    if (!heap_is_medium(size) || alignment > 1) {
        return heap_padding(range, alignment);
    }
    if (range->zone == HEAP_FAR_END_ZONE) {
        return range->size - size;
    }
    return h->groups && range->size >= HEAP_VAST_SIZE ? COMPANIONS * size : 0;
}

heap_block *weir_heap_alloc(heap *h, uint32_t size, uint32_t alignment) {
    unsigned slot = cache_slot(size);
    heap_block *block = h->cache[slot];
    if (block && block->size == size && heap_padding(block, alignment) == 0) {
        h->cache[slot] = block->prev;
        h->fresh_size -= size;
        block->state = HEAP_LIVE;
        block->list = (uint16_t)h->epoch;
        return block;
    }
    /* A cached block may split the range that would fit a large request best. */
    if (size > HEAP_CACHE_MAX_SIZE && h->cache_map) {
        weir_heap_flush(h);
    }
    block = find_quickly(h, size, alignment);
    return block ? take(h, block, gap_before(h, block, size, alignment), size) : NULL;
}

void weir_heap_free(heap *h, heap_block *block) {
    if (block->size <= HEAP_CACHE_MAX_SIZE && !h->merges_at_once) {
        unsigned slot = cache_slot(block->size);
        heap_block *top = h->cache[slot];
        if (!top || (top->size == block->size && top->list < HEAP_CACHE_DEPTH)) {
            block->state = HEAP_CACHED;
            block->list = top ? top->list + 1 : 1;
            block->prev = top;
            h->cache[slot] = block;
            h->cache_map |= UINT64_C(1) << slot;
            h->fresh_size += block->size;
            return;
        }
    }
    release_fresh(h, block);
}

__attribute__((noinline)) void weir_heap_flush(heap *h) {
    for (; h->cache_map; h->cache_map &= h->cache_map - 1) {
        heap_block **slot = &h->cache[__builtin_ctzll(h->cache_map)];
        while (*slot) {
            heap_block *block = *slot;
            *slot = block->prev;
            h->fresh_size -= block->size;
            release_fresh(h, block);
        }
    }
}

uint64_t weir_heap_end_epoch(heap *h) {
    weir_heap_flush(h);
    h->fresh_size = 0;
    return h->epoch++;
}

static inline heap_block *lookup(const heap *h, uint64_t start, heap_state state) {
    heap_block *block = *bucket_of(h, start);
    while (block && (block->start != start || block->state != state)) {
        block = block->next;
    }
    return block;
}

heap_block *weir_heap_lookup(const heap *h, uint64_t start) {
    return lookup(h, start, HEAP_LIVE);
}

bool weir_heap_is_pending(const heap *h, uint64_t start) {
    return lookup(h, start, HEAP_PENDING) != NULL;
}

bool weir_heap_resize(heap *h, heap_block *block, uint32_t size) {
    heap_block *right = block->right;
    if (size < block->size) {
        heap_block *rest = record_new(h);
        *rest = (heap_block){
            .start = block->start + size, .size = block->size - size, .zone = block->zone};
        link_blocks(block, rest);
        link_blocks(rest, right);
        weir_heap_merge(h, rest, h->epoch);
    } else if (size > block->size) {
        if (right->state != HEAP_FREE || right->size < size - block->size) {
            return false;
        }
        heap_block *more = cut_front(h, right, size - block->size);
        link_blocks(block, more->right);
        record_drop(h, more);
        block->list = (uint16_t)h->epoch;
    }
    block->size = size;
    return true;
}
