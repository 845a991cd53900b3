#include "src/radix.h"

#include <stdlib.h>

#include "src/numbers.h"

/* Each end of a range may split one node on each level. */
enum { NODES_PER_SET = 2 * RADIX_KEY_BITS / RADIX_LEVEL_BITS };

static inline uintptr_t load(const radix_slot *slot) {
    return atomic_load_explicit(slot, memory_order_relaxed);
}

static inline void store(radix_slot *slot, uintptr_t value) {
    atomic_store_explicit(slot, value, memory_order_release);
}

static void keep_node(radix *tree, radix_node *node) {
    node->next_spare = tree->spare;
    tree->spare = node;
    tree->spare_count++;
}

bool weir_radix_reserve(radix *tree) {
    while (tree->spare_count < NODES_PER_SET) {
        radix_node *node = calloc(1, sizeof *node);
        if (!node) {
            return false;
        }
        keep_node(tree, node);
    }
    return true;
}

// NOLINTBEGIN(misc-no-recursion): the tree has ten levels.

/* Keeps the nodes under the slots that have a bit in `slots`, which no longer lead to them. */
static void drop_children(radix *tree, radix_node *node, uint64_t slots) {
    for (uint64_t left = node->children & slots; left; left &= left - 1) {
        radix_node *child = (radix_node *)(load(&node->slots[__builtin_ctzll(left)]) - 1);
        drop_children(tree, child, UINT64_MAX);
        keep_node(tree, child);
    }
    node->children &= ~slots;
}

static void fill(radix *tree, radix_node *node, uint64_t first, uint64_t end, uintptr_t value) {
    if (first < end) {
        drop_children(tree, node, UINT64_MAX >> (RADIX_SLOTS - (end - first)) << first);
    }
#pragma GCC unroll 8
    for (uint64_t i = first; i < end; i++) {
        store(&node->slots[i], value);
    }
}

/* The node under a slot. A slot with one value first gets a node that is full of it. */
static radix_node *child_of(radix *tree, radix_slot *slot) {
    uintptr_t old = load(slot);
    if (old & 1) {
        return (radix_node *)(old - 1);
    }
    radix_node *node = tree->spare;
    tree->spare = node->next_spare;
    tree->spare_count--;
    fill(tree, node, 0, RADIX_SLOTS, old);
    store(slot, (uintptr_t)node + 1);
    return node;
}

static bool is_full_of(const radix_node *node, uintptr_t value) {
    int i = RADIX_SLOTS - 1;
    while (i >= 0 && load(&node->slots[i]) == value) {
        i--;
    }
    return i < 0;
}

static void set_under(radix *tree, radix_slot *slot, int bits, uint64_t first, uint64_t end,
                      uintptr_t value);

/* For a range that covers a part of one slot, which stands for 2^bits keys. */
static void set_part(radix *tree, radix_node *node, int bits, uint64_t first, uint64_t end,
                     uintptr_t value) {
    uint64_t i = first >> bits;
    if (first < end) {
        set_under(tree, &node->slots[i], bits, first - (i << bits), end - (i << bits), value);
        node->children = (node->children & ~(UINT64_C(1) << i)) | (load(&node->slots[i]) & 1) << i;
    }
}

/* The slot stands for 2^bits keys. `first` and `end` count from the first of those. */
static void set_under(radix *tree, radix_slot *slot, int bits, uint64_t first, uint64_t end,
                      uintptr_t value) {
    if (load(slot) == value) {
        return;
    }
    radix_node *node = child_of(tree, slot);
    bits -= RADIX_LEVEL_BITS;
    uint64_t whole_first = min_of(round_up(first, UINT64_C(1) << bits), end);
    uint64_t whole_end = max_of(end >> bits << bits, whole_first);
    set_part(tree, node, bits, first, whole_first, value);
    fill(tree, node, whole_first >> bits, whole_end >> bits, value);
    set_part(tree, node, bits, whole_end, end, value);
    if (!node->children && is_full_of(node, value)) {
        store(slot, value);
        keep_node(tree, node);
    }
}

// NOLINTEND(misc-no-recursion)

void weir_radix_set(radix *tree, uint64_t first, uint64_t count, void *value) {
    set_under(tree, &tree->root, RADIX_KEY_BITS, first, first + count, (uintptr_t)value);
}

void weir_radix_destroy(radix *tree) {
    weir_radix_set(tree, 0, UINT64_C(1) << RADIX_KEY_BITS, NULL);
    for (radix_node *node = tree->spare, *next = NULL; node; node = next) {
        next = node->next_spare;
        free(node);
    }
    tree->spare = NULL;
    tree->spare_count = 0;
}
