/**
 * Takes memory from the driver or an upstream, and gives it back. A *unit* is what comes and goes
 * as a whole: one physical handle, or one chunk of the upstream.
 *
 * Locks: a backing has its own, which it never holds across the driver. The calls under "Slow" go
 * to the driver or the upstream, so their callers hold no lock of the pool.
 */
#ifndef WEIR_POOL_BACKING_H
#define WEIR_POOL_BACKING_H

#include "resources/ipc/share.h"
#include "resources/pool/sizes.h"
#include "src/list.h"

typedef struct backing backing;

typedef struct backing_options {
    weir_resource *upstream; /**< Borrowed. NULL means physical handles. */
    int device;
    bool peer_access;
    bool sanitized; /**< compute-sanitizer is to be told about chunks and blocks. */
} backing_options;

/** NULL if host memory is short. */
backing *weir_backing_create(backing_options options);

/* Quick. */

bool weir_backing_contains(backing *b, uint64_t offset);

/** No unit has been smaller than this. */
uint32_t weir_backing_least_unit(backing *b);

/** The size of the largest unit that it has now. It looks at all of them. */
uint32_t weir_backing_largest_unit(backing *b);

/** The whole units at the start of a range, up to the first that makes them `bytes` long. */
heap_range weir_backing_whole_units(backing *b, heap_range range, size_t bytes);

/** Where the unit that holds an offset starts. */
uint64_t weir_backing_unit_start(backing *b, uint64_t offset);

/** The physical handles under a range, in memory from malloc. */
weir_status weir_backing_list_handles(backing *b, heap_range range, share_unit **handles,
                                      size_t *count);

/** Tells compute-sanitizer that a block is live. */
void weir_backing_show_block(backing *b, void *ptr, size_t bytes);

/** Notes that a device reset has freed the chunks. */
void weir_backing_note_reset(backing *b);

/** Makes the alias of `range` at `alias_start` the real thing, and `range` its alias. */
void weir_backing_swap_alias(backing *b, heap_range range, uint64_t alias_start);

/* Slow. `spares` is the caller's list of one-page handles on their way to new addresses. */

/** Backs reserved addresses with handles of up to `handle_size`. `*done` counts what it mapped. */
weir_status weir_backing_map(backing *b, heap_range site, uint32_t handle_size, list *spares,
                             uint32_t *done);

/** Maps the handles under `range` a second time, from `alias_start` on. */
weir_status weir_backing_map_alias(backing *b, heap_range range, uint64_t alias_start,
                                   uint32_t *done);

weir_status weir_backing_take_chunk(backing *b, size_tier tier, block_shape shape,
                                    heap_range *chunk);

/**
 * Gives back idle units, or unmaps an alias. After a failure `*units` is what remains.
 * `spares` may be NULL.
 */
weir_status weir_backing_release(backing *b, heap_range *units, list *spares);

void weir_backing_release_spares(list *spares);

/** Gives back everything, which must be idle, and frees `b`. After a failure it can be repeated. */
weir_status weir_backing_destroy(backing *b);

#endif
