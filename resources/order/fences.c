#include "resources/order/fences.h"

#include "src/numbers.h"

/* Moves the fence at `from` behind the others that have not passed. */
static void move_to_back(fence_queue *q, unsigned from) {
    fence moved = q->fences[from];
    for (unsigned i = from; i + 1 < q->count; i++) {
        q->fences[i] = q->fences[i + 1];
    }
    q->fences[q->count - 1] = moved;
}

weir_status weir_fences_record(fence_queue *q, weir_stream stream, uint64_t epoch) {
    /* A full queue records its second fence again, since a later one covers that epoch too. The
     * first stays: a stream that is always behind the host would else never be seen to pass one. */
    bool is_full = q->count == MOST_FENCES;
    fence *f = &q->fences[is_full ? 1 : q->count];
    if (!f->event || f->event->dead) {
        TRY(weir_events_take(q->cache, q->device, &f->event));
    }
    TRY(weir_driver.event_record(f->event->handle, stream));
    f->epoch = epoch;
    if (is_full) {
        move_to_back(q, 1);
    } else {
        q->count++;
    }
    return WEIR_OK;
}

void weir_fences_pass(fence_queue *q, uint64_t epoch) {
    q->passed = max_of(q->passed, epoch);
    for (; q->count > 0 && q->fences[0].epoch <= q->passed; q->count--) {
        move_to_back(q, 0);
    }
}

static bool pass_if_complete(fence_queue *q, fence f) {
    bool complete = f.event->dead || weir_driver.event_passed(f.event->handle);
    if (complete) {
        weir_fences_pass(q, f.epoch);
    }
    return complete;
}

void weir_fences_poll(fence_queue *q) {
    /* One query of the newest settles all for an idle stream. */
    if (q->count > 0 && !pass_if_complete(q, q->fences[q->count - 1])) {
        while (q->count > 1 && pass_if_complete(q, q->fences[0])) {
        }
    }
}

weir_status weir_fences_make_stream_wait(const fence_queue *q, weir_stream stream) {
    driver_event event = fences_newest_event(q);
    return event ? weir_driver.stream_wait_event(stream, event) : WEIR_OK;
}

void weir_fences_clear(fence_queue *q) {
    for (unsigned i = 0; i < MOST_FENCES; i++) {
        weir_events_return(q->cache, q->fences[i].event);
        q->fences[i] = (fence){};
    }
    q->count = 0;
}
