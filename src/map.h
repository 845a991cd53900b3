/** A hash map from 64-bit keys, with open addressing. It has no lock. All zeros is an empty map. */
#ifndef WEIR_SRC_MAP_H
#define WEIR_SRC_MAP_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct map_entry {
    uint64_t key;
    uint64_t value : 63, used : 1;
} map_entry;

typedef struct map {
    char *entries;
    size_t capacity, count;
    size_t extra_bytes; /**< Of the caller's own, behind each entry. Set before the first. */
} map;

static inline size_t map_stride(const map *m) {
    return sizeof(map_entry) + m->extra_bytes;
}

/** For a walk: one of the `capacity` slots, used or not. */
static inline map_entry *map_slot(const map *m, size_t i) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a map with capacity has entries.
    return (map_entry *)(m->entries + (i * map_stride(m)));
}

static inline size_t map_home(const map *m, uint64_t key) {
    key = (key ^ (key >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
    key = (key ^ (key >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
    return (key >> 32) & (m->capacity - 1);
}

/** The slot with the key's entry, or the unused one where it would go. */
static inline size_t map_probe(const map *m, uint64_t key) {
    size_t i = map_home(m, key);
    while (map_slot(m, i)->used && map_slot(m, i)->key != key) {
        i = (i + 1) & (m->capacity - 1);
    }
    return i;
}

static inline map_entry *map_find(const map *m, uint64_t key) {
    map_entry *entry = m->count ? map_slot(m, map_probe(m, key)) : NULL;
    return entry && entry->used ? entry : NULL;
}

static inline void map_copy(const map *m, map_entry *to, const map_entry *from) {
    *to = *from;
    for (size_t done = 0; done < m->extra_bytes; done += sizeof(uint64_t)) {
        memcpy((char *)(to + 1) + done, (const char *)(from + 1) + done, sizeof(uint64_t));
    }
}

__attribute__((noinline, unused)) static bool map_double(map *m) {
    enum { FIRST_CAPACITY = 256 };
    map grown = *m;
    grown.capacity = m->capacity ? 2 * m->capacity : FIRST_CAPACITY;
    grown.entries = calloc(grown.capacity, map_stride(m));
    if (!grown.entries) {
        return false;
    }
    for (size_t i = 0; i < m->capacity; i++) {
        const map_entry *entry = map_slot(m, i);
        if (entry->used) {
            map_copy(m, map_slot(&grown, map_probe(&grown, entry->key)), entry);
        }
    }
    free(m->entries);
    *m = grown;
    return true;
}

/** Makes room for one entry more than `count`. False if host memory is short. */
static inline bool map_reserve(map *m, size_t count) {
    /* A collision costs a mispredicted branch, so a map is kept sparser while that is cheap. */
    enum { SMALL_BYTES = 512 << 10 };
    size_t slots_per_entry = m->capacity * map_stride(m) < SMALL_BYTES ? 8 : 2;
    return count * slots_per_entry < m->capacity || map_double(m);
}

/** Adds a key, or replaces its value. The map must have two unused slots. */
static inline map_entry *map_put(map *m, uint64_t key, uint64_t value) {
    map_entry *entry = map_slot(m, map_probe(m, key));
    m->count += !entry->used;
    *entry = (map_entry){key, value & INT64_MAX, true};
    return entry;
}

/** Both of those. */
static inline bool map_add(map *m, uint64_t key, uint64_t value) {
    return map_reserve(m, m->count) && map_put(m, key, value);
}

/** Later entries of the same run move up, so that no probe stops early at the gap. */
static inline void map_remove(map *m, map_entry *entry) {
    size_t mask = m->capacity - 1;
    size_t gap = map_home(m, entry->key);
    while (map_slot(m, gap) != entry) {
        gap = (gap + 1) & mask;
    }
    for (size_t i = (gap + 1) & mask; map_slot(m, i)->used; i = (i + 1) & mask) {
        if (((i - map_home(m, map_slot(m, i)->key)) & mask) >= ((i - gap) & mask)) {
            map_copy(m, map_slot(m, gap), map_slot(m, i));
            gap = i;
        }
    }
    map_slot(m, gap)->used = false;
    m->count--;
}

static inline void map_destroy(map *m) {
    free(m->entries);
    *m = (map){};
}

#endif
