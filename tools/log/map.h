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

static inline size_t map_home(const map *m, uint64_t key) {
    key = (key ^ (key >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
    key = (key ^ (key >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
    return (key >> 32) & (m->capacity - 1);
}

/** The key's entry, or the unused one where it would go. */
static inline map_entry *map_probe(const map *m, uint64_t key) {
    size_t i = map_home(m, key);
    while (m->entries[i].used && m->entries[i].key != key) {
        i = (i + 1) & (m->capacity - 1);
    }
    return &m->entries[i];
}

static inline map_entry *map_find(const map *m, uint64_t key) {
    map_entry *entry = m->count ? map_probe(m, key) : NULL;
    return entry && entry->used ? entry : NULL;
}

/** Adds a key that the map lacks. False if memory is short. */
bool map_add(map *m, uint64_t key, uint32_t value);

void map_remove(map *m, map_entry *entry);
void map_destroy(map *m);

/** Makes room for one more item at `*items`, which holds `count`. False if memory is short. */
bool array_reserve(void *items, size_t count, size_t item_size);

#endif
