#include "tools/log/map.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 512, SMALL_CAPACITY = 32768 };

/* A collision costs a mispredicted branch, so a map is kept sparser while that is cheap. */
static bool is_full(const map *m) {
    return m->count * (m->capacity < SMALL_CAPACITY ? 8 : 2) >= m->capacity;
}

bool map_add(map *m, uint64_t key, uint32_t value) {
    if (is_full(m)) {
        map grown = {.capacity = m->capacity ? 2 * m->capacity : FIRST_CAPACITY, .count = m->count};
        grown.entries = calloc(grown.capacity, sizeof *grown.entries);
        if (!grown.entries) {
            return false;
        }
        for (size_t i = 0; i < m->capacity; i++) {
            if (m->entries[i].used) {
                *map_probe(&grown, m->entries[i].key) = m->entries[i];
            }
        }
        free(m->entries);
        *m = grown;
    }
    *map_probe(m, key) = (map_entry){key, value, true};
    m->count++;
    return true;
}

/* Later entries of the same run move up, so that no probe stops early at the gap. */
void map_remove(map *m, map_entry *entry) {
    size_t mask = m->capacity - 1;
    size_t gap = (size_t)(entry - m->entries);
    for (size_t i = (gap + 1) & mask; m->entries[i].used; i = (i + 1) & mask) {
        if (((i - map_home(m, m->entries[i].key)) & mask) >= ((i - gap) & mask)) {
            m->entries[gap] = m->entries[i];
            gap = i;
        }
    }
    m->entries[gap].used = false;
    m->count--;
}

void map_destroy(map *m) {
    free(m->entries);
    *m = (map){0};
}

/* The capacity is the next power of two, so it needs no field. */
bool array_reserve(void *items, size_t count, size_t item_size) {
    if (count & (count - 1)) {
        return true;
    }
    void *old = NULL;
    memcpy((void *)&old, items, sizeof old);
    void *grown = reallocarray(old, count ? 2 * count : 1, item_size);
    if (grown) {
        memcpy(items, (const void *)&grown, sizeof grown);
    }
    return grown != NULL;
}
