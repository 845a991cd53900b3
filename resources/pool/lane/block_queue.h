/** Pending blocks that wait for one thing, oldest first. All zeros is an empty queue. No lock. */
#ifndef WEIR_POOL_BLOCK_QUEUE_H
#define WEIR_POOL_BLOCK_QUEUE_H

#include "src/heap/heap.h"

typedef struct queued_block {
    heap_block *block;
    union {
        uint64_t epoch;      /**< In a lane's queue: the one that must pass. */
        struct share *share; /**< In a queue of exported blocks. */
    };
} queued_block;

typedef struct block_queue {
    queued_block *items;
    size_t first, end, capacity;
    size_t examined; /**< A cursor for the owner. It stays on its item when the items move. */
} block_queue;

/** Makes room for `count` more. False if host memory is short. */
bool weir_queue_grow(block_queue *q, size_t count);

void weir_queue_destroy(block_queue *q);

static inline bool queue_reserve(block_queue *q, size_t count) {
    return q->end + count <= q->capacity || weir_queue_grow(q, count);
}

static inline bool queue_is_empty(const block_queue *q) {
    return q->first == q->end;
}

/** The queue must have room. */
static inline void queue_push(block_queue *q, queued_block item) {
    q->items[q->end++] = item;
}

/** The oldest item, or NULL. */
static inline const queued_block *queue_peek(const block_queue *q) {
    return queue_is_empty(q) ? NULL : &q->items[q->first];
}

static inline queued_block queue_pop(block_queue *q) {
    return q->items[q->first++];
}

#endif
