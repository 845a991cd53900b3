#include "tools/trial.h"

#include <stdlib.h>

#include <weir/weir.h>

#include "tools/player.h"

enum { MOST_WARM_PASSES = 5 };

#define ENOUGH_WARM_NS 1e9

static bool allocate_and_wait(void *self, size_t bytes, weir_stream stream, void **ptr) {
    return weir_alloc(self, bytes, stream, ptr) == WEIR_OK && weir_stream_wait(stream) == WEIR_OK;
}

static bool free_and_wait(void *self, void *ptr, size_t bytes, weir_stream stream) {
    return weir_free(self, ptr, bytes, stream) == WEIR_OK && weir_stream_wait(stream) == WEIR_OK;
}

static double per_call(const player *p) {
    return p->done ? p->ns / (double)p->done : 0;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of further passes, on a resource that has its memory already. */
static double time_warm(player *p, double cold_ns) {
    double times[MOST_WARM_PASSES] = {cold_ns};
    size_t count = 0;
    double spent = 0;
    while (count < MOST_WARM_PASSES && spent < ENOUGH_WARM_NS && player_rewind(p) &&
           player_play(p)) {
        times[count++] = per_call(p);
        spent += p->ns;
    }
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

static outcome play(const script *s, const char *stack, size_t max_bytes, bool timed) {
    weir_resource *resource = NULL;
    weir_status status =
        weir_stack_create(stack, &(weir_stack_options){.max_bytes = max_bytes}, &resource);
    outcome result = {.ran = status == WEIR_OK || status == WEIR_OUT_OF_MEMORY};
    if (status != WEIR_OK) {
        SAY(&result.why, "%s", weir_last_error());
        return result;
    }
    player p;
    bool opened = player_open(&p, s,
                              timed ? allocator_of(resource)
                                    : (allocator){resource, allocate_and_wait, free_and_wait});
    result.fitted = opened && player_play(&p);
    result.why = p.why;
    result.events = p.done;
    result.cold_ns = per_call(&p);
    weir_stats stats = {};
    weir_get_stats(resource, &stats);
    result.peak_held_bytes = stats.peak_held_bytes;
    if (result.fitted && max_bytes && stats.peak_held_bytes > max_bytes) {
        result.fitted = COMPLAIN(&result.why, "it held %zu bytes, above the limit of %zu",
                                 stats.peak_held_bytes, max_bytes);
    }
    result.warm_ns = timed && result.fitted ? time_warm(&p, result.cold_ns) : result.cold_ns;
    if (opened) {
        player_rewind(&p);
    }
    player_close(&p);
    weir_release(resource);
    progress_clear();
    return result;
}

outcome trial_time(const script *s, const char *stack, size_t max_bytes) {
    progress_begin("timing %s", stack);
    return play(s, stack, max_bytes, true);
}

outcome trial_fit(const script *s, const char *stack, size_t max_bytes) {
    progress_begin("trying %zu MiB on %s", max_bytes >> 20, stack);
    return play(s, stack, max_bytes, false);
}

static bool fits(const script *s, const char *stack, size_t max_bytes, problem *why) {
    outcome result = trial_fit(s, stack, max_bytes);
    *why = result.why;
    return result.fitted;
}

/* The answer is mostly within a few steps of the live bytes, so the search starts there. */
size_t trial_smallest_room(const script *s, const char *stack, size_t most, problem *why) {
    size_t live = s->summary.peak_live_bytes ? s->summary.peak_live_bytes : 1;
    if (fits(s, stack, live, why)) {
        return live;
    }
    most = whole_room_steps(most);
    size_t fails = live / ROOM_STEP * ROOM_STEP;
    size_t passes = 0;
    for (size_t stride = ROOM_STEP; !passes && fails < most; stride *= 2) {
        size_t room = stride < most - fails ? fails + stride : most;
        *(fits(s, stack, room, why) ? &passes : &fails) = room;
    }
    while (passes > fails + ROOM_STEP) {
        size_t room = whole_room_steps(fails + ((passes - fails) / 2));
        *(fits(s, stack, room, why) ? &passes : &fails) = room;
    }
    return passes;
}
