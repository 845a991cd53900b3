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
    /* "Much" is this part of what the pool holds: of any memory, and of other libraries'. */
    HELD_PARTS = 8,
    HELD_PARTS_IF_FOREIGN = 32,
    LARGEST_RANGES = 64,
    /* Waits that cost streams their overlap may take this part of the time, and so may moves. */
    TIME_PARTS = 50,
};

#define LEAST_STAKE_BYTES (64 * MIB)
#define BRIEF_NS MILLISECOND_NS
#define PATIENCE_PER_GIB_NS SECOND_NS
#define MOST_PATIENCE_NS (4 * SECOND_NS)
/* Any wait drains the device. One that spares 1 GiB may come this often, and others in step. */
#define GAP_FOR_A_GIB_NS (4 * MILLISECOND_NS)
#define MOST_DEBT_NS (250 * MILLISECOND_NS)

/* The bytes that a wait would make idle in other lanes. */
typedef struct stake {
    size_t all;
    size_t foreign;     /* Of other libraries. */
    size_t same_stream; /* The part of those on the stream that misses. */
} stake;

static size_t busy_bytes(const lane *l) {
    uint64_t size = 0;
    const heap_block *range = NULL;
    for (int i = 0; i < LARGEST_RANGES && (range = weir_heap_next_down(&l->heap, range)); i++) {
        size += range->size - weir_heap_part_until(range, l->passed).size;
    }
    return size * GRANULE;
}

/* Limbo has what libraries left in retired lanes and in graphs. */
static bool needs_device_wait(const pool *p, const lane *l) {
    return l == p->limbo || (l->kind == LANE_STREAM && l->library);
}

static stake stake_of(pool *p) {
    const lane *own = p->entered;
    stake s = {0};
    for (lane *l = p->lanes; l; l = l->next) {
        if (l != own && needs_device_wait(p, l)) {
            lane_visit(p, l);
            size_t bytes = busy_bytes(l);
            lane_unvisit(p, l);
            size_t foreign = l->library && l->library != own->library ? bytes : 0;
            s.all += bytes;
            s.foreign += foreign;
            s.same_stream += stream_id_of(l->id) == stream_id_of(own->id) ? foreign : 0;
        }
    }
    return s;
}

static bool start_marks(pool *p) {
    for (lane *l = p->lanes; l; l = l->next) {
        lane_visit(p, l);
        l->marked = needs_device_wait(p, l) ? weir_heap_end_epoch(&l->heap) : 0;
        lane_unvisit(p, l);
    }
    for (uint64_t devices = p->devices; devices; devices &= devices - 1) {
        int device = __builtin_ctzll(devices);
        if (weir_driver.device_mark(device, &p->marks[device]) != WEIR_OK) {
            return false;
        }
    }
    p->marked_devices = p->devices;
    return true;
}

static bool mark_passed(pool *p, int device, uint64_t patience_ns) {
    uint64_t mark = p->marks[device];
    lane *entered = patience_ns ? weir_pool_step_out(p) : NULL;
    bool passed = weir_driver.device_mark_passed(device, mark, patience_ns);
    if (entered) {
        weir_pool_step_in(p, entered);
    }
    /* Another thread may have ended these marks meanwhile, and started new ones. */
    if (!passed || p->marks[device] != mark || !(p->marked_devices >> device & 1)) {
        return passed;
    }
    p->marked_devices &= ~(UINT64_C(1) << device);
    for (lane *l = p->marked_devices ? NULL : p->lanes; l; l = l->next) {
        lane_visit(p, l);
        l->passed = max_of(l->passed, l->marked);
        lane_unvisit(p, l);
    }
    return true;
}

static bool marks_passed(pool *p, uint64_t patience_ns) {
    bool passed = true;
    for (uint64_t devices = p->marked_devices; devices && passed; devices &= devices - 1) {
        passed = mark_passed(p, __builtin_ctzll(devices), patience_ns);
    }
    return passed;
}

void weir_libraries_poll(pool *p) {
    marks_passed(p, 0);
}

static bool is_much(const pool *p, size_t bytes, size_t parts) {
    return bytes >= max_of(LEAST_STAKE_BYTES, p->held_bytes / parts);
}

static bool streams_may_take_turns(pool *p) {
    p->held_at_overlap = p->held_bytes < p->held_at_overlap ? 0 : p->held_at_overlap; /* A trim. */
    return !p->marked_devices && p->held_bytes >= 2 * p->held_at_overlap;
}

static weir_status wait_for(pool *p, stake s, bool is_patient, bool *passed) {
    if (!p->marked_devices && !start_marks(p)) {
        *passed = is_patient;
        return is_patient ? weir_pool_wait_for_devices(p) : WEIR_OK;
    }
    uint64_t patience = min_of(s.foreign / MIB * PATIENCE_PER_GIB_NS / 1024, MOST_PATIENCE_NS);
    *passed = marks_passed(p, is_patient ? patience : BRIEF_NS);
    if (!*passed && !is_patient) {
        p->held_at_overlap = p->held_bytes;
        p->marked_devices = 0;
    }
    return WEIR_OK;
}

weir_status weir_libraries_reclaim(pool *p, bool *reclaimed) {
    *reclaimed = false;
    /* Marks from an earlier miss do not cover the latest frees, so it may take a second round. */
    bool passed = p->has_libraries;
    for (int round = 0; round < 2 && passed; round++) {
        uint64_t began = now_ns();
        stake s = stake_of(p);
        bool is_patient = is_much(p, s.foreign, HELD_PARTS_IF_FOREIGN);
        if (p->waits_paid_at > began + MOST_DEBT_NS ||
            !(is_patient || (is_much(p, s.all, HELD_PARTS) && streams_may_take_turns(p)))) {
            break;
        }
        p->streams_lag = true; /* What a lane takes beyond its need costs another wait. */
        TRY(wait_for(p, s, is_patient, &passed));
        *reclaimed = *reclaimed || passed;
        p->libraries_share |= passed && is_patient;
        bool takes_turns = passed && s.same_stream >= s.all / 2;
        if (takes_turns) {
            weir_pool_gather_idle(p); /* In one heap, blocks fit as if there were one library. */
        }
        uint64_t ended = now_ns();
        p->waits_paid_at = max_of(p->waits_paid_at, ended) +
                           (GAP_FOR_A_GIB_NS * 1024 / (s.all / MIB)) +
                           (takes_turns ? 0 : min_of((ended - began) * TIME_PARTS, SECOND_NS));
    }
    return WEIR_OK;
}

/* Blocks that outlive a library's turn drift through the shared range, until a large one finds no
 * gap. Idle pages then move to where the pool grows. */
weir_status weir_libraries_give_back(pool *p, size_t need, const heap_block *anchors[2]) {
    if (!p->libraries_share || !is_much(p, need, HELD_PARTS_IF_FOREIGN)) {
        return WEIR_OK;
    }
    uint64_t began = now_ns();
    if (began < p->moves_paid_at ||
        weir_pool_returnable(p, p->entered->passed, anchors, need) < need / 2) {
        return WEIR_OK;
    }
    weir_status status = weir_pool_evict(p, need, anchors);
    p->moves_paid_at = began + ((now_ns() - began) * TIME_PARTS);
    return status;
}
