/**
 * A heap fits blocks into free ranges. It sees only offsets and sizes, in units of the caller's
 * choice, keeps its records in host memory, and has no lock.
 *
 * Fitting is a two-level segregated fit: 32 size classes for each power of two, found through
 * bitmaps, so a call costs the same however many holes there are. Small freed blocks first rest
 * unmerged in a cache by exact size.
 *
 * A heap owns any set of spans, and ranges move between heaps. Each span is a list of blocks in
 * address order between two edge records. The table that finds live blocks by offset finds edges
 * too, so a range that arrives next to a span joins it.
 *
 * Every free range carries the epoch in which it was freed; 0 means "long ago". A merged range
 * has the newest epoch of its parts, but remembers how much of its head and tail is older. Without
 * that, one small free would make a large range look new.
 */
#ifndef WEIR_SRC_HEAP_H
#define WEIR_SRC_HEAP_H

#include <stddef.h>
#include <stdint.h>

enum {
    HEAP_CLASS_BITS = 5,
    HEAP_ROW = 1 << HEAP_CLASS_BITS,
    HEAP_ROWS = 32 - HEAP_CLASS_BITS + 1,
    HEAP_CLASSES = HEAP_ROWS * HEAP_ROW,
    HEAP_CACHE_SLOTS = 64,
    HEAP_CACHE_DEPTH = 16,
    HEAP_CACHE_MAX_SIZE = 4096,
    HEAP_MEDIUM_MAX_SIZE = 20 * HEAP_CACHE_MAX_SIZE,
    HEAP_VAST_SIZE = 256 * HEAP_CACHE_MAX_SIZE,
    /** In this zone, medium blocks are cut from the end of a range. */
    HEAP_FAR_END_ZONE = 12,
    /** The most records that one operation, or one move out of a heap or into it, can use. */
    HEAP_RESERVE = 8,
};

/** Sizes are 32 bits, so a run of adjacent spans of one zone must be no longer than this. */
#define HEAP_MAX_SIZE UINT32_MAX

typedef enum heap_state {
    HEAP_FREE,
    HEAP_LIVE,
    HEAP_CACHED,
    HEAP_PENDING, /**< Set by the caller on a live block: no longer live, and not yet free. */
    HEAP_OPENS,   /**< The edge record before a span. */
    HEAP_CLOSES   /**< The one behind it. */
} heap_state;

/** Adjacent ranges merge only if their zones are equal. */
typedef struct heap_range {
    uint64_t start;
    uint32_t size;
    uint8_t zone;
} heap_range;

/** One cache line. */
typedef struct heap_block {
    uint64_t start;
    uint32_t size;
    uint8_t state;
    uint8_t zone;
    uint16_t list; /**< A free block's class; a cached block's depth; see heap_epoch_before(). */
    struct heap_block *left, *right;
    struct heap_block *next; /**< In a free block's class; else in the table's bucket. */
    union {
        struct {
            struct heap_block *prev; /**< In a free block's class; below a cached block. */
            uint64_t epoch;
            uint32_t old_head, old_tail; /**< These parts are from before `epoch`. */
        };
        struct heap_tenant { /* The caller's notes on a live block. */
            uintptr_t owner;
            size_t bytes;
            void *uses;
        } tenant;
        struct heap_pending { /* The caller's notes on a pending block. */
            struct heap *heap;
            uint64_t epoch;
            uint32_t waits;
            bool sanitized;
        } pending;
    };
} heap_block;

typedef struct heap {
    uint64_t epoch;      /**< Stamps frees. Starts at 1. */
    uint64_t fresh_size; /**< Free, and of the current epoch. */
    heap_block **buckets;
    uint8_t bucket_shift;
    bool groups; /**< The caller's choice: keep medium blocks together, at the price of gaps. */
    bool merges_at_once; /**< Also the caller's: no freed block rests in the cache. */
    uint8_t cell_shift;  /**< Blocks that start in one cell of 2^cell_shift units share a bucket. */
    uint32_t row_map;
    heap_block *spare;
    size_t spare_count;
    size_t record_count;
    uint64_t cache_map;
    uint64_t size; /**< Of all its spans. */
    struct heap_slab *slabs;
    heap_block *cache[HEAP_CACHE_SLOTS];
    uint32_t class_map[HEAP_ROWS];
    heap_block *classes[HEAP_CLASSES];
} heap;

/**
 * Makes an empty heap with records in reserve. False if host memory is short.
 * `usual_size` is a power of two that few blocks will be smaller than.
 */
bool weir_heap_init(heap *h, uint32_t usual_size);
void weir_heap_destroy(heap *h);

/** Makes sure of the records for this many operations. */
bool weir_heap_reserve_for(heap *h, size_t operations);

/** Must succeed before any call that takes, moves or resizes. Frees need no records. */
static inline bool heap_reserve(heap *h) {
    return h->spare_count >= HEAP_RESERVE || weir_heap_reserve_for(h, 1);
}

/** Makes a live block, or returns NULL if no range is quickly found. `alignment` is at least 1. */
heap_block *weir_heap_alloc(heap *h, uint32_t size, uint32_t alignment);

/** Frees a live block in the current epoch. */
void weir_heap_free(heap *h, heap_block *block);

/** The live block at `start`, or NULL. */
heap_block *weir_heap_lookup(const heap *h, uint64_t start);

/** Whether a pending block starts there. */
bool weir_heap_is_pending(const heap *h, uint64_t start);

/**
 * The live block that holds `offset` and starts at most `reach` before it, or NULL. It takes one
 * step for each `usual_size` back to the nearest block or edge.
 */
heap_block *weir_heap_block_around(const heap *h, uint64_t offset, uint64_t reach);

/** Merges the cached blocks. Everything below sees merged ranges only. */
void weir_heap_flush(heap *h);

/** Flushes and starts a new epoch. Returns the one that ended. */
uint64_t weir_heap_end_epoch(heap *h);

/** A free range that fits. A thorough search also reads all of the request's own class. */
heap_block *weir_heap_find(const heap *h, uint32_t size, uint32_t alignment, bool thorough);

/** Cuts a live block from a free range that fits. */
heap_block *weir_heap_take(heap *h, heap_block *range, uint32_t size, uint32_t alignment);

/** Frees a live block in the given epoch, and returns the merged range. */
heap_block *weir_heap_release(heap *h, heap_block *block, uint64_t epoch);

/** Resizes a live block where it stands. False if too little is free behind it. */
bool weir_heap_resize(heap *h, heap_block *block, uint32_t size);

/** Adds a free range to the heap, and returns it as merged with its neighbours. */
heap_block *weir_heap_insert(heap *h, heap_range range, uint64_t epoch);

/** Adds a range to the heap as a live block, whose memory counts as freed in this epoch. */
heap_block *weir_heap_insert_live(heap *h, heap_range range);

/** Takes a part of a free range out of the heap. */
void weir_heap_remove(heap *h, heap_block *range, heap_range part);

/** Takes a live block out of the heap. */
heap_range weir_heap_remove_live(heap *h, heap_block *block);

/** The largest part of a free range that is known to be from `epoch` or before. May be empty. */
heap_range weir_heap_part_until(const heap_block *range, uint64_t epoch);

/** The free range at the end (HEAP_CLOSES) or start (HEAP_OPENS) of a span at `offset`. */
heap_block *weir_heap_free_at_edge(const heap *h, uint64_t offset, heap_state edge, uint8_t zone);

/** Whether a span ends at `offset`, with any kind of block. */
bool weir_heap_span_ends_at(const heap *h, uint64_t offset, uint8_t zone);

/** Walks free ranges by rising class, from that of `size`. */
heap_block *weir_heap_first_from(const heap *h, uint32_t size);
heap_block *weir_heap_next_up(const heap *h, const heap_block *range);

/** Walks free ranges by falling class. Pass NULL for the first. */
heap_block *weir_heap_next_down(const heap *h, const heap_block *range);

/**
 * Walks the live blocks, or with HEAP_OPENS the spans, in no order. Pass NULL for the first.
 * Adding records starts a new order.
 */
heap_block *weir_heap_next(const heap *h, heap_state state, const heap_block *after);

/** Checks all that the heap relies on. Returns the first rule that is broken, or NULL. */
const char *weir_heap_check(const heap *h);

/** The largest free range that a flush would leave, to within 3%. */
uint32_t weir_heap_largest(const heap *h);

static inline bool heap_is_medium(uint32_t size) {
    return size >= HEAP_CACHE_MAX_SIZE && size <= HEAP_MEDIUM_MAX_SIZE;
}

/** The units to skip at the start of a block for this alignment. */
static inline uint32_t heap_padding(const heap_block *block, uint32_t alignment) {
    return (uint32_t)-block->start & (alignment - 1);
}

static inline bool heap_fits(const heap_block *range, uint32_t size, uint32_t alignment) {
    return range->size >= (uint64_t)size + heap_padding(range, alignment);
}

/**
 * An epoch no earlier than that in which a live block's memory was last freed. The block keeps its
 * low 16 bits.
 */
static inline uint64_t heap_epoch_before(const heap *h, const heap_block *live) {
    return h->epoch - (uint16_t)(h->epoch - live->list);
}

/** Cached blocks count: they are all fresh. */
static inline bool heap_has_free(const heap *h) {
    return h->row_map || h->fresh_size;
}

static inline heap_range heap_range_of(const heap_block *block) {
    return (heap_range){block->start, block->size, block->zone};
}

static inline uint64_t range_end(heap_range range) {
    return range.start + range.size;
}

#endif
