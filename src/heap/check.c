/* The heap's invariants. */
#include "src/heap/internal.h"
#include "src/rules.h"

typedef struct sums {
    uint64_t size, fresh_size;
    size_t records, free_ranges, cached_blocks;
} sums;

static bool is_in_table(const heap *h, const heap_block *block) {
    const heap_block *found = *bucket_of(h, block->start);
    while (found && found != block) {
        found = found->next;
    }
    return found != NULL;
}

static const char *check_block(const heap *h, const heap_block *block, sums *sum) {
    sum->records++;
    sum->size += block->size;
    RULE(block->left->right == block && block->zone == block->left->zone);
    RULE(block->left->start + block->left->size == block->start);
    RULE((block->size == 0) == (block->state == HEAP_CLOSES));
    if (block->state == HEAP_FREE) {
        sum->free_ranges++;
        sum->fresh_size += fresh_part(h, block);
        RULE(block->left->state != HEAP_FREE);
        RULE(block->list == class_of(block->size) && block->epoch <= h->epoch);
        RULE((uint64_t)block->old_head + block->old_tail < block->size);
        return NULL;
    }
    sum->cached_blocks += block->state == HEAP_CACHED;
    sum->fresh_size += block->state == HEAP_CACHED ? block->size : 0;
    RULE(block->state != HEAP_OPENS && is_in_table(h, block));
    return NULL;
}

static const char *check_lists(const heap *h, sums sum) {
    for (unsigned i = 0; i < HEAP_CLASSES; i++) {
        RULE((h->classes[i] != NULL) == (h->class_map[i / HEAP_ROW] >> (i % HEAP_ROW) & 1));
        RULE((h->class_map[i / HEAP_ROW] != 0) == (h->row_map >> (i / HEAP_ROW) & 1));
        for (const heap_block *range = h->classes[i]; range; range = range->next) {
            RULE(range->state == HEAP_FREE && range->list == i);
            RULE(!range->next || range->next->prev == range);
            sum.free_ranges--;
        }
    }
    for (unsigned slot = 0; slot < HEAP_CACHE_SLOTS; slot++) {
        for (const heap_block *block = h->cache[slot]; block; block = block->prev) {
            RULE(block->state == HEAP_CACHED && (h->cache_map >> slot & 1));
            sum.cached_blocks--;
        }
    }
    RULE(sum.free_ranges == 0 && sum.cached_blocks == 0);
    return NULL;
}

const char *weir_heap_check(const heap *h) {
    sums sum = {};
    for (const heap_block *span = NULL; (span = weir_heap_next(h, HEAP_OPENS, span));) {
        sum.records++;
        RULE(span->right->state != HEAP_CLOSES);
        RULE(!weir_heap_span_ends_at(h, span->start, span->zone));
        for (const heap_block *block = span; block->state != HEAP_CLOSES; block = block->right) {
            RULES(check_block(h, block->right, &sum));
        }
    }
    RULE(sum.size == h->size && sum.fresh_size == h->fresh_size);
    RULE(sum.records + h->spare_count == h->record_count);
    return check_lists(h, sum);
}
