/*
 * Memory that a silent stream has left unfenced is *stranded*: only a wait for the device could
 * give it to others. Each time that a region finds some, its lanes fence more readily from then on,
 * so that it does not add up over many jobs. lane/events.c has the rules that these numbers feed.
 */
#include "resources/pool/region/region.h"
#include "src/clock.h"

enum {
    /* The part of the region that a lane may keep unfenced. */
    RELAXED_PARTS_PER_LANE = 4,
    EAGER_PARTS = 16,
    /* A growth while more than this part is stranded halves what an eager lane may keep. */
    STRANDED_PARTS = 8,
    MOST_EAGERNESS = 40,
    MOST_FIRST_FREES = 1 << 20,
    MOST_EAGER_FREES = 1 << 24,
};

#define LEAST_STRANDED_BYTES MIB
#define STILL_NS (2 * MILLISECOND_NS)
#define LEAST_SHARE_BYTES (8 * MIB)

static uint64_t share_of(size_t held_bytes, size_t room_bytes, size_t parts) {
    size_t least = min_of(LEAST_SHARE_BYTES, room_bytes / max_of(parts, EAGER_PARTS) / 2);
    return max_of(held_bytes / parts, least) / GRANULE;
}

void weir_region_tune_lane(const region *g, lane *l, size_t room_bytes) {
    size_t held = g->budget.held_bytes;
    size_t parts = RELAXED_PARTS_PER_LANE * max_of(g->stream_lanes, 1);
    uint64_t eager_size = share_of(held, room_bytes, max_of(parts, EAGER_PARTS));
    bool is_tight = g->stream_lanes > 1 && held > room_bytes - (room_bytes / 4);
    l->policy.eager_size = eager_size >> g->eagerness;
    l->policy.relaxed_size = is_tight ? eager_size : share_of(held, room_bytes, parts);
    l->policy.threshold = 0;
}

/* Another thread may be about to make its next call, unless it has freed much, or long been still.
 */
static bool is_between_jobs(const region *g, const lane *l) {
    return pthread_equal(l->thread, pthread_self()) || l->used_at + STILL_NS < g->used_at ||
           weir_lane_largest_free(l) * GRANULE >= l->live_bytes;
}

bool weir_region_note_visit(region *g, lane *l) {
    bool is_still = is_between_jobs(g, l);
    bool has_stranded = is_still && l->counted.unfenced_bytes >= LEAST_STRANDED_BYTES;
    if (has_stranded && l->frees >= l->policy.eager_until) {
        /* Its job outlasted its eagerness, and the next job may be as long. */
        uint64_t job = l->frees - l->policy.eager_since;
        g->eager_frees = min_of(max_of(g->eager_frees, 4 * job), MOST_EAGER_FREES);
    }
    g->found_stranded |= has_stranded;
    weir_lane_make_eager(l, g->eager_frees, is_still);
    return is_still;
}

void weir_region_note_growth(region *g, lane *l) {
    if (l->frees < l->policy.eager_until) {
        weir_lane_make_eager(l, g->eager_frees,
                             false); /* Its own miss may have taught the lesson. */
    }
    size_t stranded = g->totals.unfenced_bytes - l->counted.unfenced_bytes;
    g->stranded_at_lesson = min_of(g->stranded_at_lesson, stranded);
    if (g->found_stranded && stranded > g->budget.held_bytes / STRANDED_PARTS &&
        stranded >= g->stranded_at_lesson + LEAST_STRANDED_BYTES) {
        g->stranded_at_lesson = stranded;
        g->eagerness += g->eagerness < MOST_EAGERNESS;
    }
    g->found_stranded = false;
}

void weir_region_note_stranded(region *g) {
    g->first_frees = min_of(g->first_frees + (g->first_frees / 4), MOST_FIRST_FREES);
}
