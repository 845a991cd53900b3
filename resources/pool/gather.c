/*
 * Brings other lanes' free memory to the entered lane.
 *
 * Idle memory in a lane merges with the blocks that the lane frees, and then looks busy for as long
 * as the stream is behind the host. So once any stream has been seen to lag, a lane gets only what
 * it lacks. Until then it gets whole ranges, which saves it misses.
 */
#include "resources/pool/pool.h"

enum { QUICK_LOOKS = 64, MANY_BLOCKS = 64 };

#define LEAST_DRAW_BYTES (2 * MIB)

typedef struct search {
    want want; /* Size 0 takes everything. */
    bool thorough;
    const weir_stream *waiter; /* If set, takes fenced memory too, and makes this stream wait. */
} search;

static heap_block *find(lane *l, want w, bool thorough) {
    return w.size ? weir_heap_find(&l->heap, w.size, w.alignment, thorough) : NULL;
}

/* A stream's lane keeps half of a large range, or two would rob each other without end. */
static heap_range half_of(heap_range part, want w) {
    uint64_t size = max_of((uint64_t)w.size + w.alignment - 1, part.size / 2);
    if (size < part.size) {
        part.start += part.size - size;
        part.size = (uint32_t)size;
    }
    return part;
}

static bool can_move(lane *to, lane *from, const search *s, bool *must_wait) {
    if (!heap_reserve(&from->heap) || !heap_reserve(&to->heap) ||
        (*must_wait &&
         weir_driver.stream_wait_event(*s->waiter, from->newer.event->handle) != WEIR_OK)) {
        return false;
    }
    *must_wait = false;
    return true;
}

/* Moves ranges, the largest first, until one fits. */
static heap_block *take_from(lane *to, lane *from, const search *s) {
    uint64_t until = s->waiter ? from->newer.epoch : from->passed;
    bool must_wait = s->waiter != NULL;
    size_t looks = s->thorough ? SIZE_MAX : QUICK_LOOKS;
    for (heap_block *range = weir_heap_next_down(&from->heap, NULL), *next = NULL;
         range && looks-- > 0; range = next) {
        next = weir_heap_next_down(&from->heap, range);
        heap_range part = weir_heap_part_until(range, until);
        part = s->want.size && from->kind == LANE_STREAM ? half_of(part, s->want) : part;
        if (!part.size) {
            continue;
        }
        if (!can_move(to, from, s, &must_wait)) {
            break;
        }
        weir_heap_remove(&from->heap, range, part);
        heap_block *merged = weir_heap_insert(&to->heap, part, s->waiter ? to->heap.epoch : 0);
        if (s->want.size && heap_fits(merged, s->want.size, s->want.alignment)) {
            return merged;
        }
    }
    return NULL;
}

/* The range of the commons that fits best, with any free range of ours that ends at its start. */
static heap_block *best_of_commons(const pool *p, want w, uint64_t *lack) {
    const heap *commons = &p->commons->heap;
    heap_block *best = NULL;
    uint64_t best_size = UINT64_MAX;
    size_t looks = QUICK_LOOKS;
    for (heap_block *range = weir_heap_next_down(commons, NULL); range && looks-- > 0;
         range = weir_heap_next_down(commons, range)) {
        const heap_block *ours =
            range->zone ? NULL
                        : weir_heap_free_at_edge(&p->entered->heap, range->start, HEAP_CLOSES);
        uint64_t start = ours ? ours->start : range->start;
        uint64_t top = range->start + range->size;
        uint64_t end = round_up(start, w.alignment) + w.size;
        if (end <= top && top - start < best_size) {
            best = range;
            best_size = top - start;
            *lack = excess(end, range->start);
        }
    }
    return best;
}

static heap_block *draw(pool *p, want w) {
    lane *to = p->entered;
    lane *from = p->commons;
    uint64_t size = 0;
    lane_visit(p, from);
    heap_block *range = to != from && heap_reserve(&from->heap) && heap_reserve(&to->heap)
                            ? best_of_commons(p, w, &size)
                            : NULL;
    if (range) {
        /* A lane of many blocks would otherwise come back for each of them. */
        size += to->allocations > to->frees + MANY_BLOCKS ? to->live_bytes / GRANULE / 8 : 0;
        size = p->streams_lag ? max_of(size, LEAST_DRAW_BYTES / GRANULE) : range->size;
        heap_range part = {range->start, (uint32_t)min_of(size, range->size), range->zone};
        weir_heap_remove(&from->heap, range, part);
        range = weir_heap_insert(&to->heap, part, 0);
    }
    lane_unvisit(p, from);
    return range;
}

/* Robbing a lane that is making calls this very moment only makes it miss next, unless it lives on
 * other lanes' blocks. */
static bool is_at_work(const lane *l) {
    return l->allocations + l->frees != l->calls_at_count && l->allocations >= l->frees;
}

/* Locks a lane whose memory may be taken, and brings its fences up to date. */
static bool call_on(pool *p, lane *l, bool insists) {
    if (l == p->entered || l->kind == LANE_UNUSED || l->kind == LANE_CAPTURE) {
        return false;
    }
    lane_visit(p, l);
    if (!insists && is_at_work(l)) {
        lane_unvisit(p, l);
        return false;
    }
    weir_lane_make_wary(l);
    if (heap_has_free(&l->heap)) {
        weir_lane_poll(l);
        p->streams_lag |= l->newer.epoch > l->passed;
    }
    return true;
}

static heap_block *gather_from(pool *p, lane *from, const search *s) {
    if (!call_on(p, from, s->thorough)) {
        return NULL;
    }
    bool has_any = !s->waiter || from->newer.epoch > from->passed;
    heap_block *range = has_any ? take_from(p->entered, from, s) : NULL;
    lane_unvisit(p, from);
    return range;
}

/* Whether all its idle memory may go. A library's became idle by a wait, made for just that. */
static bool is_own(const lane *l) {
    return l->kind != LANE_STREAM || l->library || pthread_equal(l->thread, pthread_self());
}

static bool is_between_jobs(const lane *l) {
    const heap_block *largest = weir_heap_next_down(&l->heap, NULL);
    return largest && largest->size * GRANULE >= l->live_bytes;
}

/* Idle memory meets in the commons, and there fits blocks as one heap. */
static heap_block *pool_and_draw(pool *p, want w, bool own) {
    for (lane *from = p->lanes; from; from = from->next) {
        if (from != p->commons && is_own(from) == own && call_on(p, from, false)) {
            if (own || is_between_jobs(from)) {
                lane_visit(p, p->commons);
                take_from(p->commons, from, &(search){0});
                lane_unvisit(p, p->commons);
            }
            lane_unvisit(p, from);
        }
    }
    return draw(p, w);
}

heap_block *weir_pool_gather_gently(pool *p, want w) {
    const search s = {.want = w};
    weir_heap_flush(&p->entered->heap);
    heap_block *range = find(p->entered, w, false);
    range = range ? range : pool_and_draw(p, w, true);
    /* Other threads' lanes come last, since each may have to miss in turn. */
    for (lane *from = p->lanes; from && !range && !p->streams_lag; from = from->next) {
        range = is_own(from) ? NULL : gather_from(p, from, &s);
    }
    range = range || !p->streams_lag ? range : pool_and_draw(p, w, false);
    /* Failing that, it takes all the scraps, since growth builds on them. */
    range = range ? range : gather_from(p, p->commons, &s);
    return range ? range : find(p->entered, w, true);
}

heap_block *weir_pool_gather(pool *p, want w, const weir_stream *waiter) {
    const search s = {w, true, waiter};
    weir_heap_flush(&p->entered->heap);
    heap_block *range = find(p->entered, w, false);
    range = range ? range : gather_from(p, p->commons, &s);
    for (lane *from = p->lanes; from && !range; from = from->next) {
        range = from == p->commons ? NULL : gather_from(p, from, &s);
    }
    return range ? range : find(p->entered, w, true);
}

void weir_pool_gather_idle(pool *p) {
    weir_pool_gather(p, (want){0}, NULL);
    weir_lane_poll(p->entered);
}
