/**
 * The way from many threads to one log.
 *
 * A block's free must come before the allocation that reuses its memory, but its row must wait
 * until the free has succeeded. So frees under way stand in a list, and an allocation that finds
 * its memory there writes that row first.
 */
#ifndef WEIR_RESOURCES_JOURNAL_H
#define WEIR_RESOURCES_JOURNAL_H

#include "resources/logging/log_file.h"

typedef struct journal journal;

/** A free under way, on its caller's stack. */
typedef struct pending_free {
    struct pending_free *next;
    log_event event;
    bool written;
} pending_free;

/** Close a journal that this has set, even after a failure. */
weir_status weir_journal_open(const char *path, bool flush_each_line, journal **j);
/** First waits for frees that are on their way out. */
weir_status weir_journal_close(journal *j);
weir_status weir_journal_flush(journal *j);

/** Adds the row of an allocation, or of one that failed. */
void weir_journal_add(journal *j, log_action action, const request *r);

void weir_journal_begin_free(journal *j, const request *r, pending_free *p);
void weir_journal_end_free(journal *j, pending_free *p, bool happened);

#endif
