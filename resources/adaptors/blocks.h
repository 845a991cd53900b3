/**
 * An adaptor's own notes on live blocks, by address. A note goes into the allocating thread's
 * shard. It leaves before the block is freed, and comes back if that fails: so the address can be
 * handed out again, and the adaptor released, the moment that the free succeeds.
 */
#ifndef WEIR_RESOURCES_BLOCKS_H
#define WEIR_RESOURCES_BLOCKS_H

#include "resources/adaptors/adaptor.h"
#include "resources/adaptors/shards.h"
#include "src/map.h"

typedef struct block_note {
    void *ptr;
    size_t bytes;
    weir_stream stream;
    const void *origin; /**< The adaptor's to use. */
} block_note;

typedef struct block_shard {
    alignas(CACHE_LINES_APART) spin_lock lock;
    atomic_bool has_notes; /**< Lets a search pass it without the lock. */
    map notes;
} block_shard;

/** Valid when zeroed. */
typedef struct block_table {
    shard_set used;
    block_shard shards[SHARDS];
} block_table;

/** Allocates from `from`, and notes the block. */
weir_status weir_blocks_allocate(block_table *t, weir_resource *from, request *r,
                                 const void *origin);

/** These go to `noted` for a block in the table, and to `other` for any other pointer. */
weir_status weir_blocks_free(block_table *t, weir_resource *noted, weir_resource *other,
                             request *r);
weir_status weir_blocks_resize(block_table *t, weir_resource *noted, weir_resource *other,
                               request *r, size_t new_bytes, bool *done);

bool weir_blocks_contain(block_table *t, const void *ptr);

/** A copy of all notes, which the caller frees. */
weir_status weir_blocks_copy(block_table *t, block_note **notes, size_t *count);

void weir_blocks_destroy(block_table *t);

#endif
