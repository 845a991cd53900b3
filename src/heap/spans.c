/* Ranges that enter and leave a heap, and the edge records that this makes and removes. */
#include "src/heap/internal.h"

static heap_block *edge_at(const heap *h, uint64_t offset, heap_state kind, uint8_t zone) {
    heap_block *edge = *bucket_of(h, offset);
    while (edge && (edge->start != offset || edge->state != kind || edge->zone != zone)) {
        edge = edge->next;
    }
    return edge;
}

static heap_block *edge_new(heap *h, uint64_t offset, heap_state kind, uint8_t zone) {
    heap_block *edge = record_new(h);
    *edge = (heap_block){.start = offset, .state = (uint8_t)kind, .zone = zone};
    table_add(h, edge);
    return edge;
}

static void edge_drop(heap *h, heap_block *edge) {
    table_remove(h, edge);
    record_drop(h, edge);
}

static heap_block *attach(heap *h, heap_range range) {
    uint64_t end = range.start + range.size;
    heap_block *block = record_new(h);
    *block = (heap_block){.start = range.start, .size = range.size, .zone = range.zone};
    h->size += range.size;

    heap_block *edge = edge_at(h, range.start, HEAP_CLOSES, range.zone);
    if (edge) {
        link_blocks(edge->left, block);
        edge_drop(h, edge);
    } else {
        link_blocks(edge_new(h, range.start, HEAP_OPENS, range.zone), block);
    }
    edge = edge_at(h, end, HEAP_OPENS, range.zone);
    if (edge) {
        link_blocks(block, edge->right);
        edge_drop(h, edge);
    } else {
        link_blocks(block, edge_new(h, end, HEAP_CLOSES, range.zone));
    }
    return block;
}

static void detach(heap *h, heap_block *block) {
    h->size -= block->size;
    if (block->left->state == HEAP_OPENS) {
        edge_drop(h, block->left);
    } else {
        link_blocks(block->left, edge_new(h, block->start, HEAP_CLOSES, block->zone));
    }
    if (block->right->state == HEAP_CLOSES) {
        edge_drop(h, block->right);
    } else {
        link_blocks(edge_new(h, block->start + block->size, HEAP_OPENS, block->zone), block->right);
    }
    record_drop(h, block);
}

heap_block *weir_heap_insert(heap *h, heap_range range, uint64_t epoch) {
    return weir_heap_merge(h, attach(h, range), epoch);
}

heap_block *weir_heap_insert_live(heap *h, heap_range range) {
    heap_block *block = attach(h, range);
    block->state = HEAP_LIVE;
    block->list = (uint16_t)h->epoch;
    table_add(h, block);
    return block;
}

void weir_heap_remove(heap *h, heap_block *range, heap_range part) {
    detach(h, weir_heap_cut(h, range, (uint32_t)(part.start - range->start), part.size));
}

heap_range weir_heap_remove_live(heap *h, heap_block *block) {
    heap_range range = heap_range_of(block);
    table_remove(h, block);
    detach(h, block);
    return range;
}

heap_block *weir_heap_free_at_edge(const heap *h, uint64_t offset, heap_state edge, uint8_t zone) {
    heap_block *found = edge_at(h, offset, edge, zone);
    if (!found) {
        return NULL;
    }
    heap_block *inner = edge == HEAP_CLOSES ? found->left : found->right;
    return inner->state == HEAP_FREE ? inner : NULL;
}

bool weir_heap_span_ends_at(const heap *h, uint64_t offset, uint8_t zone) {
    return edge_at(h, offset, HEAP_CLOSES, zone) != NULL;
}
