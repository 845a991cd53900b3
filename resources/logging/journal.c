#include "resources/logging/journal.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "resources/adaptors/at_exit.h"
#include "resources/adaptors/shards.h"

enum { RING_EVENTS = 512 };

typedef struct ring {
    char apart[CACHE_LINES_APART];
    spin_lock lock;
    uint64_t added;
    _Atomic uint64_t merged;
    pending_free *pending;
    log_event events[RING_EVENTS]; /* In order of time. */
} ring;

struct journal {
    atomic_bool failing, flush_each_line;
    shard_set used;
    ring rings[SHARDS];

    char apart[CACHE_LINES_APART];
    pthread_mutex_t lock; /* Guards what follows. Comes before a ring's lock. */
    log_file *log;
    pending_free *aside;
    uint64_t last_ns;
    uint64_t clock_offset; /* From events' times to the time since 1970. */
    exit_hook hook;
};

static inline uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return ((uint64_t)now.tv_sec * 1000000000) + (uint64_t)now.tv_nsec;
}

/* Follows a clock that was set, but not the jitter between two readings. */
static void follow_wall_clock(journal *j) {
    enum { JITTER_NS = 100000000 };
    uint64_t offset = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
    if (llabs((int64_t)(offset - j->clock_offset)) > JITTER_NS) {
        j->clock_offset = offset;
    }
}

/* A free that was set aside comes late, and must not turn the log's time back. */
static inline void write_line(journal *j, const log_event *event) {
    j->last_ns = event->ns > j->last_ns ? event->ns : j->last_ns;
    weir_log_append(j->log, event, j->last_ns + j->clock_offset);
}

static void write_frees_under(journal *j, const log_event *block) {
    uintptr_t start = (uintptr_t)block->ptr;
    for (pending_free *p = j->aside; p; p = p->next) {
        uintptr_t freed = (uintptr_t)p->event.ptr;
        if (p->event.action == LOG_FREE && p->event.ns < block->ns &&
            freed < start + block->bytes && start < freed + p->event.bytes) {
            write_line(j, &p->event);
            p->event.action = LOG_NOTHING;
        }
    }
}

typedef struct cursor {
    ring *ring;
    uint64_t at, end;
} cursor;

static inline const log_event *event_at(const cursor *c) {
    return &c->ring->events[c->at % RING_EVENTS];
}

/* A ring's events up to `now`. Nobody changes those once the frees under way are set aside. */
static cursor open_cursor(journal *j, ring *r, uint64_t now) {
    spin_acquire(&r->lock);
    cursor c = {r, r->merged, r->added};
    while (c.end > c.at && r->events[(c.end - 1) % RING_EVENTS].ns > now) {
        c.end--;
    }
    for (pending_free **link = &r->pending; *link;) {
        pending_free *p = *link;
        if (p->slot->ns > now) {
            link = &p->next;
            continue;
        }
        p->event = *p->slot;
        p->slot->action = LOG_NOTHING;
        p->slot = NULL;
        *link = p->next;
        p->next = j->aside;
        j->aside = p;
    }
    spin_release(&r->lock);
    return c;
}

static inline cursor *earliest(cursor *cursors, size_t count) {
    cursor *first = cursors;
    for (cursor *c = cursors + 1; c < cursors + count; c++) {
        const log_event *a = event_at(c);
        const log_event *b = event_at(first);
        first = a->ns < b->ns || (a->ns == b->ns && a->action < b->action) ? c : first;
    }
    return first;
}

static void merge(journal *j) {
    follow_wall_clock(j);
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    cursor cursors[SHARDS];
    size_t count = 0;
    EACH_SHARD(i, j->used) {
        cursors[count] = open_cursor(j, &j->rings[i], now);
        count += cursors[count].at < cursors[count].end;
    }
    while (count > 0) {
        cursor *c = earliest(cursors, count);
        const log_event *event = event_at(c);
        if (event->action == LOG_ALLOCATE) {
            write_frees_under(j, event);
        }
        if (event->action != LOG_NOTHING) {
            write_line(j, event);
        }
        if (++c->at == c->end) {
            c->ring->merged = c->end;
            *c = cursors[--count];
        }
    }
}

/* The file's buffer holds one merge, so there is no second while it fails. */
static weir_status merge_if_able(journal *j) {
    TRY(weir_log_is_failing(j->log) ? weir_log_flush(j->log) : WEIR_OK);
    merge(j);
    return WEIR_OK;
}

static weir_status flush_locked(journal *j) {
    TRY(merge_if_able(j));
    return weir_log_flush(j->log);
}

static weir_status unlock(journal *j, weir_status status) {
    if (j->failing != weir_log_is_failing(j->log)) {
        j->failing = !j->failing;
    }
    pthread_mutex_unlock(&j->lock);
    return status;
}

weir_status weir_journal_flush(journal *j) {
    pthread_mutex_lock(&j->lock);
    return unlock(j, flush_locked(j));
}

/* The call that is being logged may have failed too. The next one reports the file. */
static void flush_quietly(journal *j) {
    weir_failure failure;
    weir_failure_save(&failure);
    flush_locked(j);
    weir_failure_restore(&failure);
}

weir_status weir_journal_ready(journal *j) {
    return unlikely(j->failing) ? weir_journal_flush(j) : WEIR_OK;
}

/* Returns with the ring locked, unless it fails. */
__attribute__((noinline)) static weir_status make_room(journal *j, ring *r) {
    while (r->added - r->merged == RING_EVENTS) {
        uint64_t merged = r->merged;
        spin_release(&r->lock);
        pthread_mutex_lock(&j->lock);
        TRY(unlock(j, r->merged == merged ? merge_if_able(j) : WEIR_OK));
        spin_acquire(&r->lock);
    }
    return WEIR_OK;
}

static inline weir_status add(journal *j, log_action action, const request *block,
                              pending_free *p) {
    thread_place place = weir_thread_place();
    shard_set_add(&j->used, place.shard);
    ring *r = &j->rings[place.shard];
    spin_acquire(&r->lock);
    if (unlikely(r->added - r->merged == RING_EVENTS)) {
        TRY(make_room(j, r));
    }
    log_event *slot = &r->events[r->added++ % RING_EVENTS];
    /* Past the end of CUDA, nobody can look a size up. */
    size_t bytes = block->bytes == WEIR_SIZE_UNKNOWN ? 0 : block->bytes;
    *slot = (log_event){
        read_clock(CLOCK_MONOTONIC), block->ptr, bytes, block->stream, place.id, action};
    if (p) {
        p->next = r->pending;
        p->ring = r;
        p->slot = slot;
        r->pending = p;
    }
    spin_release(&r->lock);
    return WEIR_OK;
}

weir_status weir_journal_add(journal *j, log_action action, const request *r) {
    TRY(add(j, action, r, NULL));
    if (unlikely(j->flush_each_line)) {
        pthread_mutex_lock(&j->lock);
        flush_quietly(j);
        unlock(j, WEIR_OK);
    }
    return WEIR_OK;
}

void weir_journal_add_or_lose(journal *j, log_action action, const request *r) {
    if (weir_journal_add(j, action, r) != WEIR_OK) {
        pthread_mutex_lock(&j->lock);
        weir_log_lose_line(j->log);
        unlock(j, WEIR_OK);
    }
}

weir_status weir_journal_begin_free(journal *j, const request *r, pending_free *p) {
    TRY(weir_journal_ready(j));
    return add(j, LOG_FREE, r, p);
}

static inline void unlink_free(pending_free **link, const pending_free *p) {
    while (*link != p) {
        link = &(*link)->next;
    }
    *link = p->next;
}

static inline bool end_in_ring(pending_free *p, bool happened) {
    spin_acquire(&p->ring->lock);
    bool in_ring = p->slot != NULL;
    if (likely(in_ring)) {
        unlink_free(&p->ring->pending, p);
        p->slot->action = happened ? LOG_FREE : LOG_NOTHING;
    }
    spin_release(&p->ring->lock);
    return in_ring;
}

/* The journal may be closed as soon as `p` is in no list and no lock is held. */
void weir_journal_end_free(journal *j, pending_free *p, bool happened) {
    if (likely(!j->flush_each_line && end_in_ring(p, happened))) {
        return;
    }
    pthread_mutex_lock(&j->lock);
    if (!end_in_ring(p, happened)) {
        unlink_free(&j->aside, p);
        if (happened && p->event.action == LOG_FREE) {
            write_line(j, &p->event);
        }
    }
    if (j->flush_each_line) {
        flush_quietly(j);
    }
    unlock(j, WEIR_OK);
}

static void flush_at_exit(void *state, bool last) {
    (void)last;
    journal *j = state;
    j->flush_each_line = true; /* Later handlers and destructors may still free. */
    weir_journal_flush(j);
}

weir_status weir_journal_open(const char *path, bool flush_each_line, journal **j) {
    journal *made = calloc(1, sizeof *made);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    weir_status status = weir_log_open(path, (size_t)SHARDS * RING_EVENTS, &made->log);
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    pthread_mutex_init(&made->lock, NULL);
    made->flush_each_line = flush_each_line;
    made->hook = (exit_hook){.run = flush_at_exit, .state = made};
    *j = made;
    return weir_exit_hook_add(&made->hook);
}

static bool has_pending_frees(journal *j) {
    pthread_mutex_lock(&j->lock);
    bool any = j->aside != NULL;
    EACH_SHARD(i, j->used) {
        spin_acquire(&j->rings[i].lock);
        any = any || j->rings[i].pending;
        spin_release(&j->rings[i].lock);
    }
    pthread_mutex_unlock(&j->lock);
    return any;
}

weir_status weir_journal_close(journal *j) {
    while (has_pending_frees(j)) {
        sched_yield();
    }
    weir_exit_hook_remove(&j->hook);
    weir_status merged = merge_if_able(j);
    weir_status closed = weir_log_close(j->log);
    pthread_mutex_destroy(&j->lock);
    free(j);
    return closed != WEIR_OK ? closed : merged;
}
