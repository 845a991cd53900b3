/**
 * The way from many threads to one log. Each thread puts events, with their times, into a ring of
 * its own. Whoever finds a ring full merges all of them by time, and writes the lines.
 *
 * A free is timed before it happens and an allocation after, so a block's free always comes before
 * the allocation that reuses its memory. But a free's line must wait until it has succeeded. A
 * merge sets frees that are under way aside, and writes one early only if its memory is seen in use
 * again.
 */
#ifndef WEIR_RESOURCES_JOURNAL_H
#define WEIR_RESOURCES_JOURNAL_H

#include "resources/logging/log_file.h"

typedef struct journal journal;

/** A free under way, on its caller's stack. */
typedef struct pending_free {
    struct pending_free *next;
    struct ring *ring;
    log_event *slot; /**< In the ring. NULL once it is set aside. */
    log_event event; /**< Filled then. */
} pending_free;

/** Close a journal that this has set, even after a failure. */
weir_status weir_journal_open(const char *path, bool flush_each_line, journal **j);
/** First waits for frees that are on their way out. */
weir_status weir_journal_close(journal *j);
weir_status weir_journal_flush(journal *j);

/** Fails if the file has stopped taking lines. Call it before doing what must be logged. */
weir_status weir_journal_ready(journal *j);

/** Adds the line of a request. After a failure there is none. */
weir_status weir_journal_add(journal *j, log_action action, const request *r);
/** The same for what cannot be undone: after a failure the log says that it lost a line. */
void weir_journal_add_or_lose(journal *j, log_action action, const request *r);

weir_status weir_journal_begin_free(journal *j, const request *r, pending_free *p);
void weir_journal_end_free(journal *j, pending_free *p, bool happened);

#endif
