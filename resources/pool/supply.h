/** The pool's two supplies, and what each can do beyond supply_ops. */
#ifndef WEIR_RESOURCES_POOL_SUPPLY_H
#define WEIR_RESOURCES_POOL_SUPPLY_H

#include "resources/ipc/share.h"
#include "resources/pool/pool.h"

/* pages.c: the pool's own pages, mapped into one reserved address range. */

#define PAGE_GRANULES ((uint32_t)(DRIVER_PAGE / GRANULE))

/** `devices` has a bit for each device that may reach the pages. */
weir_status weir_pages_create(pool *p, uint64_t devices);
bool weir_pages_contain(const pool *p, uint64_t offset);

/** Where the physical handle under a mapped offset starts. */
uint64_t weir_pages_unit_start(const pool *p, uint64_t offset);
/** The physical handles under a live range, in memory from malloc. */
weir_status weir_pages_list(const pool *p, heap_range range, share_unit **units, size_t *count);

/** Maps at least `size` granules from `offset` into the entered lane, if they are vacant. */
weir_status weir_pages_extend(pool *p, uint64_t offset, uint64_t size, bool *done);

/** Gives whole handles a second address, inside a new range with fresh pages around them. */
typedef struct pages_move {
    heap_range moved;
    uint32_t lead;  /**< Granules of the new range before the moved ones. */
    uint32_t size;  /**< Of the new range. */
    uint64_t start; /**< Of the new range. This and the rest are set by the beginning. */
    heap_range head, middle, tail;
} pages_move;

weir_status weir_pages_begin_move(pool *p, pages_move *move);

/**
 * On commit, returns the entered lane's free range that holds the new one. `moved` is then an
 * alias, for the supply's `give_back` to unmap. Otherwise the second address goes away.
 */
heap_block *weir_pages_end_move(pool *p, pages_move *move, bool commit);

/* chunks.c: whole blocks of the upstream. */

weir_status weir_chunks_create(pool *p);
bool weir_chunks_contain(const pool *p, uint64_t offset);

/** Tells compute-sanitizer that a block is live. */
void weir_chunks_show_block(const pool *p, void *ptr, size_t bytes);

#endif
