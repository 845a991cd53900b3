/** Keeps the few largest of many things, largest first. All zeros is empty. */
#ifndef WEIR_TOOLS_RANKING_H
#define WEIR_TOOLS_RANKING_H

#include <stdint.h>

enum { RANKING_PLACES = 12 };

typedef struct ranking {
    uint32_t count;
    uint32_t ids[RANKING_PLACES];
    uint64_t bytes[RANKING_PLACES];
} ranking;

/** Of equals, the first offered stays ahead. Zero bytes get no place. */
static inline void ranking_offer(ranking *r, uint32_t id, uint64_t bytes) {
    if (bytes <= r->bytes[RANKING_PLACES - 1]) {
        return;
    }
    r->count += r->count < RANKING_PLACES;
    uint32_t place = r->count - 1;
    for (; place > 0 && r->bytes[place - 1] < bytes; place--) {
        r->ids[place] = r->ids[place - 1];
        r->bytes[place] = r->bytes[place - 1];
    }
    r->ids[place] = id;
    r->bytes[place] = bytes;
}

/** 0 for what has no place. */
static inline uint64_t ranking_bytes_of(const ranking *r, uint32_t id) {
    for (uint32_t place = 0; place < r->count; place++) {
        if (r->ids[place] == id) {
            return r->bytes[place];
        }
    }
    return 0;
}

#endif
