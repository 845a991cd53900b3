#include "tools/report/timeline.h"

static void merge(span *into, const span *other) {
    uint64_t lowest = into->lowest < other->lowest ? into->lowest : other->lowest;
    if (other->highest > into->highest) {
        *into = *other;
    }
    into->lowest = lowest;
}

static span open_span(const timeline *t) {
    span s = {.lowest = t->lowest, .highest = t->highest};
    for (uint32_t i = 0; i < t->streams; i++) {
        const stream_level *level = &t->levels[i];
        ranking_offer(&s.streams, i, level->saved_for == t->moment ? level->saved : level->now);
    }
    return s;
}

/* After a merge, the open span's place holds what came before it. */
void timeline_close(timeline *t) {
    span s = open_span(t);
    merge(&t->spans[t->open], &s);
}

static void halve(timeline *t) {
    for (size_t i = 0; i <= t->open; i++) {
        if (i % 2) {
            merge(&t->spans[i / 2], &t->spans[i]);
        } else {
            t->spans[i / 2] = t->spans[i];
        }
    }
    t->open /= 2;
    t->shift++;
}

void timeline_move(timeline *t, uint64_t position) {
    timeline_close(t);
    while (position >> t->shift >= TIMELINE_SPANS) {
        halve(t);
    }
    t->lowest = t->highest = t->live;
    t->moment++;
    span level = open_span(t);
    while (t->open < position >> t->shift) {
        t->spans[++t->open] = level;
    }
}
