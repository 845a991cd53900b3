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

static void drop_subtree(radix *tree, radix_node *node) {
    for (int i = 0; i < RADIX_SLOTS; i++) {
        uintptr_t slot = load(&node->slots[i]);
        if (slot & 1) {
            drop_subtree(tree, (radix_node *)(slot - 1));
        }
    }
    keep_node(tree, node);
}

static inline void replace(radix *tree, radix_slot *slot, uintptr_t value) {
    uintptr_t old = load(slot);
    store(slot, value);
    if (old & 1) {
        drop_subtree(tree, (radix_node *)(old - 1));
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
    for (int i = 0; i < RADIX_SLOTS; i++) {
        store(&node->slots[i], old);
    }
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

/* The slot stands for 2^bits keys. `first` and `end` count from the first of those. */
static void set_under(radix *tree, radix_slot *slot, int bits, uint64_t first, uint64_t end,
                      uintptr_t value) {
    if (end - first == UINT64_C(1) << bits || load(slot) == value || bits == 0) {
        replace(tree, slot, value);
        return;
    }
    radix_node *node = child_of(tree, slot);
    bits -= RADIX_LEVEL_BITS;
    uint64_t width = UINT64_C(1) << bits;
    for (uint64_t base = first >> bits << bits; base < end; base += width) {
        radix_slot *child = &node->slots[base >> bits];
        if (first <= base && base + width <= end) {
            replace(tree, child, value);
        } else {
            set_under(tree, child, bits, excess(first, base), min_of(end - base, width), value);
        }
    }
    if (load(&node->slots[first >> bits]) == value && is_full_of(node, value)) {
        store(slot, value);
        keep_node(tree, node);
    }
}

// NOLINTEND(misc-no-recursion)

void weir_radix_set(radix *tree, uint64_t first, uint64_t count, void *value) {
    set_under(tree, &tree->root, RADIX_KEY_BITS, first, first + count, (uintptr_t)value);
}

void weir_radix_destroy(radix *tree) {
    replace(tree, &tree->root, 0);
    for (radix_node *node = tree->spare, *next = NULL; node; node = next) {
        next = node->next_spare;
        free(node);
    }
    tree->spare = NULL;
    tree->spare_count = 0;
}
