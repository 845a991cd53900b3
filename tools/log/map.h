/** A hash map from a 64-bit key to a small number. All zeros is an empty map. */
#ifndef WEIR_TOOLS_MAP_H
#define WEIR_TOOLS_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct map_entry {
    uint64_t key;
    uint32_t value;
    bool used;
} map_entry;

typedef struct map {
    map_entry *entries;
    size_t capacity, count;
} map;

map_entry *map_find(const map *m, uint64_t key);

/** Adds a key that the map lacks. False if memory is short. */
bool map_add(map *m, uint64_t key, uint32_t value);

void map_remove(map *m, map_entry *entry);
void map_destroy(map *m);

/** Makes room for one more item at `*items`, which holds `count`. False if memory is short. */
bool array_reserve(void *items, size_t count, size_t item_size);

#endif
