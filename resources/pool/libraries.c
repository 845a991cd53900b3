/*
 * Memory that a library has freed may still be read by any stream, so no fence can free it for
 * another lane. Only a wait for the whole device can. A miss that would grow the pool by much makes
 * that wait by choice, under three rules:
 *  - It is bounded, since a running kernel may be waiting for this very thread. One for another
 *    library's memory goes on in the background, and a later miss gets that.
 *  - It is only brief for the memory of the same library, whose own allocator would not wait. If
 *    that is not enough, the streams overlap, and each needs its own: taking it would only scatter
 *    their ranges. So the next try comes when the pool has doubled.
 *  - Waits are rationed. Lanes that keep taking each other's memory end up with their own.
 */
#include "resources/pool/pool.h"
#include "src/clock.h"

enum {
    /* "Much" is this part of what the region holds: of any memory, and of other libraries'. */
    HELD_PARTS = 8,
    HELD_PARTS_IF_FOREIGN = 32,
    /* Waits that cost streams their overlap may take this part of the time. */
    TIME_PARTS = 50,
};

#define BRIEF_NS MILLISECOND_NS
#define PATIENCE_PER_GIB_NS SECOND_NS
#define MOST_PATIENCE_NS (4 * SECOND_NS)
/* Any wait drains the device. One that spares 1 GiB may come this often, and others in step. */
#define GAP_FOR_A_GIB_NS (4 * MILLISECOND_NS)
#define MOST_DEBT_NS (250 * MILLISECOND_NS)

/* The bytes that a wait could make idle in other lanes. */
typedef struct stake {
    size_t all;
    size_t foreign; /* Of other libraries. */
} stake;

static stake stake_of(const lane *l) {
    const region *g = l->region;
    size_t own_library = l->library ? g->unproven_bytes[l->library] : 0;
    return (stake){g->totals.unproven_bytes - l->counted.unproven_bytes,
                   g->totals.unproven_bytes - g->unproven_bytes[0] - own_library};
}

/* The part of the stake that other libraries have on the lane's own stream. */
static size_t stake_on_same_stream(const lane *l) {
    size_t bytes = 0;
    for (int library = 1; library < LIBRARIES && l->kind == LANE_STREAM; library++) {
        const lane *other =
            library != l->library && l->region->unproven_bytes[library]
                ? region_find_lane(l->region, lane_id(stream_id_of(l), (uint8_t)library))
                : NULL;
        bytes += other ? other->counted.unproven_bytes : 0;
    }
    return bytes;
}

/* A mark is like an event on all streams of a device. Marks cover every lane that has a stream. */
static bool start_marks(pool *p) {
    uint64_t watched = p->events.devices;
    for (uint64_t devices = watched; devices; devices &= devices - 1) {
        int device = __builtin_ctzll(devices);
        if (weir_driver.device_mark(device, &p->chosen.marks[device]) != WEIR_OK) {
            return false;
        }
    }
    LIST_EACH(region, g, &p->regions, in_pool) {
        LIST_EACH(lane, l, &g->lanes, in_region) {
            l->marked =
                l->counted.unproven_bytes || l == g->unordered_lane ? weir_lane_end_epoch(l) : 0;
        }
    }
    p->chosen.marked_devices = watched;
    return true;
}

static bool mark_passed(pool *p, int device, uint64_t patience_ns) {
    chosen_waits *w = &p->chosen;
    uint64_t mark = w->marks[device];
    if (patience_ns) {
        weir_pool_unlock(p);
    }
    bool passed = weir_driver.device_mark_passed(device, mark, patience_ns);
    if (patience_ns) {
        weir_pool_lock_and_stop(p);
    }
    /* Another thread may have ended these marks meanwhile, and started new ones. */
    if (!passed || w->marks[device] != mark || !(w->marked_devices >> device & 1)) {
        return passed;
    }
    w->marked_devices &= ~(UINT64_C(1) << device);
    LIST_EACH(region, g, &p->regions, in_pool) {
        LIST_EACH(lane, l, &g->lanes, in_region) {
            weir_region_pass_epoch(g, l, w->marked_devices ? 0 : l->marked);
        }
    }
    return true;
}

static bool marks_passed(pool *p, uint64_t patience_ns) {
    bool passed = true;
    for (uint64_t devices = p->chosen.marked_devices; devices && passed; devices &= devices - 1) {
        passed = mark_passed(p, __builtin_ctzll(devices), patience_ns);
    }
    return passed;
}

void weir_libraries_poll(pool *p) {
    marks_passed(p, 0);
}

static bool is_much(const region *g, size_t bytes, size_t parts) {
    return bytes >= max_of(LEAST_STAKE_BYTES, g->budget.held_bytes / parts);
}

static bool streams_may_take_turns(pool *p) {
    size_t held = p->budget.held_bytes;
    chosen_waits *w = &p->chosen;
    w->held_at_overlap = held < w->held_at_overlap ? 0 : w->held_at_overlap; /* After a trim. */
    return !w->marked_devices && held >= 2 * w->held_at_overlap;
}

static bool wait_briefly(pool *p) {
    bool passed = start_marks(p) && marks_passed(p, BRIEF_NS);
    p->chosen.marked_devices = 0;
    return passed;
}

void weir_libraries_try_wait(pool *p) {
    if (!p->chosen.marked_devices) {
        wait_briefly(p);
    }
}

static weir_status wait_patiently(pool *p, size_t bytes, bool *passed) {
    if (!p->chosen.marked_devices && !start_marks(p)) {
        *passed = true;
        return weir_pool_wait(p, NULL, EFFORT_DEVICES);
    }
    *passed = marks_passed(p, min_of(bytes / MIB * PATIENCE_PER_GIB_NS / 1024, MOST_PATIENCE_NS));
    return WEIR_OK;
}

weir_status weir_libraries_wait(pool *p, lane *l, bool *passed) {
    region *g = l->region;
    *passed = false;
    stake s = stake_of(l);
    bool is_patient = is_much(g, s.foreign, HELD_PARTS_IF_FOREIGN);
    if (!is_patient && !(is_much(g, s.all, HELD_PARTS) && streams_may_take_turns(p))) {
        return WEIR_OK;
    }
    uint64_t began = now_ns();
    if (p->chosen.paid_at > began + MOST_DEBT_NS) {
        return WEIR_OK;
    }
    bool takes_turns = stake_on_same_stream(l) >= s.all / 2;
    g->streams_lag = true; /* What a lane takes beyond its need costs another wait. */
    if (is_patient) {
        TRY(wait_patiently(p, s.foreign, passed));
    } else if (!(*passed = wait_briefly(p))) {
        p->chosen.held_at_overlap = p->budget.held_bytes;
    }
    g->libraries_share |= *passed && is_patient;
    takes_turns = takes_turns && *passed;
    if (takes_turns) {
        weir_region_collect_all(g);
        weir_region_draw_all(g, l, TIER_LARGE, SIZE_MAX); /* As if there were one library. */
    } else if (*passed) {
        weir_region_collect_some(g, l, TIER_HUGE, false); /* Or it would stay at stake. */
    }
    uint64_t ended = now_ns();
    p->chosen.paid_at = max_of(p->chosen.paid_at, ended) +
                        (GAP_FOR_A_GIB_NS * 1024 / (s.all / MIB)) +
                        (takes_turns ? 0 : min_of((ended - began) * TIME_PARTS, SECOND_NS));
    return WEIR_OK;
}
