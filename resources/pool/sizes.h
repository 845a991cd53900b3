/** How the pool measures memory. An *offset* is an address divided by GRANULE. */
#ifndef WEIR_POOL_SIZES_H
#define WEIR_POOL_SIZES_H

#include "src/heap/heap.h"
#include "src/numbers.h"
#include "src/resource.h"

/** Heaps count in granules. A `size` is in granules, and `bytes` are bytes. */
#define GRANULE WEIR_DEFAULT_ALIGNMENT
#define PAGE_GRANULES ((uint32_t)(DRIVER_PAGE / GRANULE))

/** The largest block and address range. It is below the heap's limit by room for any alignment. */
#define MOST_GRANULES (HEAP_MAX_SIZE - (2 * WEIR_MAX_ALIGNMENT / GRANULE))

/**
 * Blocks of very different sizes lie on different physical handles, so that a small block which
 * lives on does not keep the memory of large ones from going back to the driver.
 */
typedef enum size_tier { TIER_TINY, TIER_SMALL, TIER_LARGE, TIER_HUGE, TIERS } size_tier;

enum {
    SMALL_FROM = (32 << 10) / GRANULE,
    LARGE_FROM = MIB / GRANULE,
    HUGE_FROM = 512 * MIB / GRANULE,
    /** A range's zone says which tier it was acquired for. Neighbouring chunks need three. */
    ZONES_PER_TIER = 4,
};

static_assert((TIER_HUGE * ZONES_PER_TIER) == HEAP_FAR_END_ZONE,
              "medium blocks must stay together on huge handles");

static inline size_tier tier_of_size(uint64_t size) {
    return (size_tier)((size >= SMALL_FROM) + (size >= LARGE_FROM) + (size >= HUGE_FROM));
}

static inline uint32_t tier_least_size(size_tier tier) {
    static const uint32_t sizes[TIERS] = {1, SMALL_FROM, LARGE_FROM, HUGE_FROM};
    return sizes[tier];
}

static inline size_tier tier_of_zone(uint8_t zone) {
    return (size_tier)(zone / ZONES_PER_TIER);
}

static inline uint8_t zone_of_tier(size_tier tier) {
    return (uint8_t)(tier * ZONES_PER_TIER);
}

/** The block that a request needs, in granules. Size 0 stands for one that is too large. */
typedef struct block_shape {
    uint32_t size, alignment;
} block_shape;

static inline block_shape shape_of(uint64_t size, size_t alignment_bytes) {
    return (block_shape){size < MOST_GRANULES ? (uint32_t)size : 0,
                         (uint32_t)(alignment_bytes / GRANULE)};
}

/** A huge block may lie on smaller handles too, so only growth has to be of its own tier. */
static inline size_tier usual_tier(block_shape shape) {
    return (size_tier)min_of(tier_of_size(shape.size), TIER_LARGE);
}

static inline void *pointer_to(uint64_t offset) {
    return (void *)(offset * GRANULE);
}

static inline uint64_t offset_of(const void *ptr) {
    return (uintptr_t)ptr / GRANULE;
}

static inline size_t bytes_of(heap_range range) {
    return range.size * GRANULE;
}

#endif
