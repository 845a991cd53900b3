/*
 * When a free records a fence.
 *
 * Freed memory can go to another stream only behind a fence. The program may destroy a stream at
 * any time, so only a call that names the stream can record one, and any free may be its last. But
 * an event costs as much as several frees. So:
 *  - A new lane fences each of its first frees, which covers short-lived streams.
 *  - An *eager* lane fences whenever much is unfenced, and when it comes to rest: when its live
 *    bytes are back where they were between jobs. Lanes are eager for a while after their start,
 *    and after another lane has come for their memory.
 *  - Any other fence needs credit, which a lane earns by its frees.
 */
#include "resources/pool/lane/lane.h"

enum {
    FREES_PER_CREDIT = 32,
    MOST_CREDIT = 32,
    /* An event is cheap beside the kernels that fill this much, so an eager lane needs no credit.
     */
    WORTH_AN_EVENT = LARGE_FROM,
    FREES_PER_QUERY = 128,
};

void weir_lane_record(lane *l, weir_stream stream) {
    if (lane_has_fences(l) && weir_fences_record(&l->fences, stream, l->epoch) == WEIR_OK) {
        weir_lane_end_epoch(l);
    }
}

void weir_lane_query(lane *l, weir_stream stream) {
    l->policy.query_at = l->frees + FREES_PER_QUERY;
    if (weir_driver.stream_idle(stream)) {
        weir_fences_pass(&l->fences, weir_lane_end_epoch(l));
    } else {
        weir_fences_poll(&l->fences);
        if (weir_lane_unfenced(l)) {
            weir_lane_record(l, stream);
        }
    }
    for (const queued_block *next = NULL; (next = queue_peek(&l->waiting)) &&
                                          next->epoch <= l->fences.passed &&
                                          lane_of_heap(next->block->pending.heap) == l;) {
        weir_lane_end_wait(queue_pop(&l->waiting).block);
    }
}

static bool spend_credit(lane *l) {
    if (l->policy.paid_until > l->frees + ((uint64_t)MOST_CREDIT * FREES_PER_CREDIT)) {
        return false;
    }
    l->policy.paid_until = max_of(l->policy.paid_until, l->frees) + FREES_PER_CREDIT;
    return true;
}

static bool should_record(lane *l) {
    event_policy *policy = &l->policy;
    if (l->frees <= policy->first_frees) {
        return true;
    }
    bool is_eager = l->frees < policy->eager_until;
    bool is_at_rest = is_eager && l->live_bytes < policy->rest_bytes;
    policy->threshold = is_eager ? policy->eager_size : policy->relaxed_size;
    if (!is_eager || l->live_bytes + 1 < policy->rest_bytes) {
        /* It rests lower than was thought. Halving finds out where, with few fences. */
        policy->rest_bytes = is_eager ? (l->live_bytes / 2) + 1 : 0;
    }
    uint64_t unfenced = weir_lane_unfenced(l);
    return (is_at_rest || unfenced > policy->threshold) &&
           ((is_eager && unfenced >= WORTH_AN_EVENT) || spend_credit(l));
}

__attribute__((noinline)) void weir_lane_maybe_record(lane *l, weir_stream stream) {
    if (l->library) {
        l->policy.threshold = UINT64_MAX;
        l->policy.rest_bytes = 0;
    } else if (l->serves_cpu) {
        /* All its freed blocks are pending, and one query covers a batch of them. */
        if (should_record(l) || l->frees >= l->policy.query_at) {
            weir_lane_query(l, stream);
        }
        l->policy.threshold = 0;
    } else if (should_record(l)) {
        weir_lane_record(l, stream);
    }
}

void weir_lane_make_eager(lane *l, uint64_t frees, bool at_rest) {
    l->policy.eager_since = l->frees;
    l->policy.eager_until = l->frees + frees;
    l->policy.threshold = 0;
    if (at_rest) {
        l->policy.rest_bytes = l->live_bytes + 1;
    }
}
