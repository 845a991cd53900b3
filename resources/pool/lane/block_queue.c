#include "resources/pool/lane/block_queue.h"

#include <stdlib.h>
#include <string.h>

#include "src/numbers.h"

bool weir_queue_grow(block_queue *q, size_t count) {
    size_t used = q->end - q->first;
    if (2 * (used + count) > q->capacity) {
        size_t capacity = (2 * (used + count)) + 14;
        queued_block *items = realloc(q->items, capacity * sizeof *items);
        if (!items) {
            return false;
        }
        q->items = items;
        q->capacity = capacity;
    }
    memmove(q->items, q->items + q->first, used * sizeof *q->items);
    q->examined = excess(q->examined, q->first);
    q->first = 0;
    q->end = used;
    return true;
}

void weir_queue_destroy(block_queue *q) {
    free(q->items);
    *q = (block_queue){};
}
