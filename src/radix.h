/**
 * A radix tree from ranges of keys to pointers. Like a page table with huge pages, it keeps a range
 * with one value in few slots, so neither call takes longer for a long range or for many ranges.
 * All zeros is an empty tree.
 *
 * Locks: writers need one of the caller's. A reader needs none, but then may get any value that the
 * tree has ever held, and must check it. For such readers, nodes are reused and never freed.
 */
#ifndef WEIR_SRC_RADIX_H
#define WEIR_SRC_RADIX_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { RADIX_LEVEL_BITS = 6, RADIX_SLOTS = 1 << RADIX_LEVEL_BITS, RADIX_KEY_BITS = 60 };

/** A value, or a child node with bit 0 set. */
typedef _Atomic uintptr_t radix_slot;

typedef struct radix_node {
    radix_slot slots[RADIX_SLOTS];
    uint64_t children; /**< A bit for each slot that has a child. Only writers use it. */
    struct radix_node *next_spare;
} radix_node;

typedef struct radix {
    radix_slot root;
    radix_node *spare;
    size_t spare_count;
} radix;

/** Makes sure that the next weir_radix_set() has its nodes. False if host memory is short. */
bool weir_radix_reserve(radix *tree);

/**
 * Gives `count` keys from `first` a value, which is NULL or aligned. It needs no reserve where the
 * range is exactly one that was set before, and neither neighbour has that value.
 */
void weir_radix_set(radix *tree, uint64_t first, uint64_t count, void *value);

void weir_radix_destroy(radix *tree);

static inline void *radix_get(const radix *tree, uint64_t key) {
    uintptr_t slot = atomic_load_explicit(&tree->root, memory_order_acquire);
    for (int bits = RADIX_KEY_BITS - RADIX_LEVEL_BITS; (slot & 1) && bits >= 0;
         bits -= RADIX_LEVEL_BITS) {
        const radix_node *node = (const radix_node *)(slot - 1);
        slot =
            atomic_load_explicit(&node->slots[(key >> bits) % RADIX_SLOTS], memory_order_acquire);
    }
    return slot & 1 ? NULL : (void *)slot;
}

#endif
