#include "tools/player.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

/* Logged threads beyond this many share real ones. */
enum { MAX_THREADS = 256 };

enum { STEPS_BETWEEN_PROGRESS = 4096 };

static bool resource_allocate(void *self, size_t bytes, weir_stream stream, void **ptr) {
    return weir_alloc(self, bytes, stream, ptr) == WEIR_OK;
}

static bool resource_free(void *self, void *ptr, size_t bytes, weir_stream stream) {
    return weir_free(self, ptr, bytes, stream) == WEIR_OK;
}

allocator allocator_of(weir_resource *resource) {
    return (allocator){resource, resource_allocate, resource_free};
}

static bool fail(player *p) {
    return COMPLAIN(&p->why, "%s", weir_last_error());
}

bool player_open(player *p, const script *s, allocator target) {
    *p = (player){.script = s, .target = target};
    p->streams = (weir_stream *)calloc(s->summary.streams + 1, sizeof *p->streams);
    p->blocks = (void **)calloc((size_t)s->summary.slots + 1, sizeof *p->blocks);
    if (!p->streams || !p->blocks) {
        return OUT_OF_HOST_MEMORY(&p->why);
    }
    for (uint32_t i = 0; i < s->summary.streams; i++) {
        if (weir_stream_create(&p->streams[i]) != WEIR_OK) {
            return fail(p);
        }
    }
    return true;
}

bool player_advance(player *p, size_t end) {
    const allocator target = p->target;
    const step *steps = p->script->steps;
    weir_stream *streams = p->streams;
    void **blocks = p->blocks;
    size_t i = p->done;
    double start = now_ns();
    for (; i < end; i++) {
        step s = steps[i];
        if (!(s.frees
                  ? target.free(target.self, blocks[s.slot], s.bytes, streams[s.stream])
                  : target.allocate(target.self, s.bytes, streams[s.stream], &blocks[s.slot]))) {
            break;
        }
    }
    p->ns += now_ns() - start;
    p->done = i;
    return i == end || fail(p);
}

/* Progress is shown off the clock. */
static bool advance_in_view(player *p, size_t end) {
    while (p->done < end) {
        size_t pause = p->done + STEPS_BETWEEN_PROGRESS;
        if (!player_advance(p, pause < end ? pause : end)) {
            return false;
        }
        progress_show(p->done, "events", (double)p->done / (double)p->script->count);
    }
    return true;
}

typedef struct seat {
    struct table *table;
    pthread_t thread;
    sem_t turn;
} seat;

typedef struct table {
    player *player;
    bool over;
    size_t count;
    seat seats[MAX_THREADS];
} table;

static seat *seat_of(table *t, size_t step_index) {
    return &t->seats[t->player->script->steps[step_index].thread % MAX_THREADS];
}

static void end_play(table *t) {
    t->over = true;
    for (size_t i = 0; i < t->count; i++) {
        sem_post(&t->seats[i].turn);
    }
}

static void *take_turns(void *argument) {
    seat *mine = argument;
    table *t = mine->table;
    player *p = t->player;
    for (;;) {
        while (sem_wait(&mine->turn) != 0) {
        }
        if (t->over) {
            return NULL;
        }
        size_t end = p->done;
        while (end < p->script->count && seat_of(t, end) == mine) {
            end++;
        }
        if (advance_in_view(p, end) && end < p->script->count) {
            sem_post(&seat_of(t, end)->turn);
        } else {
            end_play(t);
        }
    }
}

bool player_play(player *p) {
    const script *s = p->script;
    if (s->summary.threads <= 1 || s->count == 0) {
        return advance_in_view(p, s->count);
    }
    table t = {.player = p};
    int error = 0;
    while (t.count < s->summary.threads && t.count < MAX_THREADS && !error) {
        seat *next = &t.seats[t.count];
        next->table = &t;
        sem_init(&next->turn, 0, 0);
        error = pthread_create(&next->thread, NULL, take_turns, next);
        t.count += !error;
    }
    if (error) {
        (void)COMPLAIN(&p->why, "cannot start a thread: %s", strerror(error));
        end_play(&t);
    } else {
        sem_post(&seat_of(&t, 0)->turn);
    }
    for (size_t i = 0; i < t.count; i++) {
        pthread_join(t.seats[i].thread, NULL);
    }
    return p->done == s->count;
}

bool player_rewind(player *p) {
    bool good = true;
    /* A slot's last step says whether it is live. Clearing the slot hides its earlier ones. */
    while (p->done > 0) {
        step s = p->script->steps[--p->done];
        if (p->blocks[s.slot] && !s.frees &&
            !p->target.free(p->target.self, p->blocks[s.slot], s.bytes, p->streams[s.stream])) {
            good = fail(p);
        }
        p->blocks[s.slot] = NULL;
    }
    for (uint32_t i = 0; i < p->script->summary.streams; i++) {
        good = (weir_stream_wait(p->streams[i]) == WEIR_OK || fail(p)) && good;
    }
    p->ns = 0;
    return good;
}

void player_close(player *p) {
    for (uint32_t i = 0; p->streams && p->streams[i]; i++) {
        weir_stream_destroy(p->streams[i]);
    }
    free((void *)p->streams);
    free((void *)p->blocks);
}
