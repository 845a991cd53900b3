#include "resources/logging/journal.h"

#include <sched.h>
#include <stdlib.h>

#include "resources/adaptors/at_exit.h"
#include "resources/adaptors/shards.h"
#include "src/clock.h"

struct journal {
    spin_lock lock; /* Guards what follows. */
    pending_free *pending;
    uint64_t last_ns;
    log_file *log;
    row_writer rows;
    exit_hook hook;
};

/* To hand the lock and the page to another core costs several rows' time. So a thread that finds it
 * taken stays away for a while, and the holder writes many rows in its turn. */
__attribute__((noinline)) static void wait_for_a_turn(journal *j) {
    enum { FIRST_NS = 500, LAST_SPIN_NS = 4000, NAP_NS = 20000 };
    for (uint64_t away_ns = FIRST_NS; j->lock || !spin_try(&j->lock);) {
        if (away_ns > LAST_SPIN_NS) {
            sleep_ns(NAP_NS);
            continue;
        }
        for (uint64_t until = now_ns() + away_ns; now_ns() < until;) {
            spin_pause();
        }
        away_ns *= 2;
    }
}

static inline void lock(journal *j) {
    if (unlikely(!spin_try(&j->lock))) {
        wait_for_a_turn(j);
    }
}

static inline log_event event_of(log_action action, const request *r) {
    /* Past the end of CUDA, nobody can look a size up. */
    size_t bytes = r->bytes == WEIR_SIZE_UNKNOWN ? 0 : r->bytes;
    return (log_event){r->ptr, bytes, r->stream, weir_thread_place().id, action};
}

/* Threads read the clock before they take the lock. Only a clock that was set turns time back. */
static inline void write_row(journal *j, const log_event *event, uint64_t ns) {
    char row[LOG_ROW_BYTES];
    j->last_ns = j->last_ns - ns < SECOND_NS ? j->last_ns : ns;
    weir_log_add(j->log, row, weir_log_write_row(&j->rows, event, j->last_ns, row));
}

static inline bool overlap(const log_event *a, const log_event *b) {
    return (uintptr_t)a->ptr - (uintptr_t)b->ptr < b->bytes ||
           (uintptr_t)b->ptr - (uintptr_t)a->ptr < a->bytes;
}

void weir_journal_add(journal *j, log_action action, const request *r) {
    log_event event = event_of(action, r);
    uint64_t ns = read_clock(CLOCK_REALTIME);
    lock(j);
    for (pending_free *p = j->pending; p && action == LOG_ALLOCATE; p = p->next) {
        if (!p->written && overlap(&p->event, &event)) {
            write_row(j, &p->event, ns);
            p->written = true;
        }
    }
    write_row(j, &event, ns);
    spin_release(&j->lock);
}

void weir_journal_begin_free(journal *j, const request *r, pending_free *p) {
    *p = (pending_free){.event = event_of(LOG_FREE, r)};
    lock(j);
    p->next = j->pending;
    j->pending = p;
    spin_release(&j->lock);
}

/* The journal may be closed as soon as the lock is released. */
void weir_journal_end_free(journal *j, pending_free *p, bool happened) {
    uint64_t ns = read_clock(CLOCK_REALTIME);
    lock(j);
    pending_free **link = &j->pending;
    while (*link != p) {
        link = &(*link)->next;
    }
    *link = p->next;
    if (happened && !p->written) {
        write_row(j, &p->event, ns);
    }
    spin_release(&j->lock);
}

weir_status weir_journal_flush(journal *j) {
    lock(j);
    weir_status status = weir_log_flush(j->log);
    spin_release(&j->lock);
    return status;
}

/* Later handlers and destructors may still free. */
static void finish_at_exit(void *state, bool last) {
    (void)last;
    journal *j = state;
    lock(j);
    weir_log_write_each_row(j->log);
    spin_release(&j->lock);
}

weir_status weir_journal_open(const char *path, bool flush_each_line, journal **j) {
    journal *made = calloc(1, sizeof *made);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    weir_status status = weir_log_open(path, &made->log);
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    if (flush_each_line) {
        weir_log_write_each_row(made->log);
    }
    made->hook = (exit_hook){.run = finish_at_exit, .state = made};
    *j = made;
    return weir_exit_hook_add(&made->hook);
}

static bool has_pending_frees(journal *j) {
    lock(j);
    bool any = j->pending != NULL;
    spin_release(&j->lock);
    return any;
}

weir_status weir_journal_close(journal *j) {
    while (has_pending_frees(j)) {
        sched_yield();
    }
    weir_exit_hook_remove(&j->hook);
    weir_status status = weir_log_close(j->log);
    free(j);
    return status;
}
