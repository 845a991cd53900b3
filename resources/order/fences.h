/**
 * How far one stream has got.
 *
 * The caller numbers stretches of the stream's work, from 1 up: these are *epochs*. A *fence* is an
 * event that was recorded at the end of one. An epoch has *passed* once a fence at or after its end
 * has been seen to complete.
 *
 * Locks: a queue has none. One thread at a time may use it.
 */
#ifndef WEIR_ORDER_FENCES_H
#define WEIR_ORDER_FENCES_H

#include "resources/order/events.h"

enum { MOST_FENCES = 4 };

typedef struct fence {
    cached_event *event;
    uint64_t epoch;
} fence;

/** Valid with only the first two fields set. */
typedef struct fence_queue {
    event_cache *cache;
    int device;
    unsigned count;            /**< Of fences that have not been seen to pass. */
    uint64_t passed;           /**< This epoch and all before it have passed. */
    fence fences[MOST_FENCES]; /**< Oldest first. Those from `count` on keep events for reuse. */
} fence_queue;

/** Records a fence for the end of `epoch`. After a failure the queue is as it was. */
weir_status weir_fences_record(fence_queue *q, weir_stream stream, uint64_t epoch);

/** Brings `passed` up to date. It makes at most two queries that find an event incomplete. */
void weir_fences_poll(fence_queue *q);

/** Notes that `epoch` has passed, as a wait for the stream or the device has shown. */
void weir_fences_pass(fence_queue *q, uint64_t epoch);

/** Makes another stream wait for the newest fence, if there is one. */
weir_status weir_fences_make_stream_wait(const fence_queue *q, weir_stream stream);

/** Gives the events back to the cache, and forgets the fences. */
void weir_fences_clear(fence_queue *q);

/** The last epoch that a fence covers, whether it has passed or not. */
static inline uint64_t fences_newest_epoch(const fence_queue *q) {
    return q->count ? q->fences[q->count - 1].epoch : q->passed;
}

/** The event to wait for until that epoch has passed, or NULL. It stays valid without any lock. */
static inline driver_event fences_newest_event(const fence_queue *q) {
    const cached_event *event = q->count ? q->fences[q->count - 1].event : NULL;
    return event && !event->dead ? event->handle : NULL;
}

#endif
