/** Reads a log as events on numbered blocks, streams and threads. Memory follows the live blocks.
 */
#ifndef WEIR_TOOLS_LOG_H
#define WEIR_TOOLS_LOG_H

#include "tools/log/left_out.h"
#include "tools/log/row.h"

enum { LOG_MAX_STREAMS = 65536, LOG_MAX_THREADS = 65536 };

/** The handles that mean the same in every program. 0 is given as the first of them. */
enum { LOG_DEFAULT_STREAM = 1, LOG_PER_THREAD_STREAM = 2 };

/** A call in the log. A block is known by the call that allocated it. */
typedef struct log_call {
    uint64_t size;
    uint64_t line;
    uint64_t time; /**< Microseconds since the first line. */
    uint32_t stream, thread;
} log_call;

typedef struct log_event {
    row_action action; /**< Never ROW_REALLOCATE. */
    uint32_t slot;     /**< Numbers a live block. A freed block's number is used again. */
    log_call call;
    log_call block; /**< In a free, the allocation that it ends. */
} log_event;

/** A stream as the log names it. */
typedef struct log_stream {
    uint64_t handle;
    uint64_t thread; /**< The first to use it. */
} log_stream;

/** What a log holds beside its events. */
typedef struct log_summary {
    uint64_t live_bytes, peak_live_bytes;
    uint32_t slots, streams, threads;
    log_clock clock;
    uint64_t failures;
    uint64_t early_frees;  /**< Of blocks from before the log began. They are left out. */
    uint64_t moved_blocks; /**< Reallocations that do not say which block they replace. */
    uint64_t first_line;   /**< In a log with no header, the first whole line; else 0. */
    uint64_t cut_line;     /**< The number of a last line that was cut short and left out, or 0. */
    bool cut_gzip;
    left_out foreign;       /**< Lines that are no rows, such as the job's own output. */
    left_out damaged;       /**< Rows that cannot be read. */
    left_out contradicting; /**< Rows that earlier ones rule out. */
} log_summary;

typedef struct log_reader log_reader;

/** "-" is standard input. */
log_reader *log_open(const char *path, problem *why);
read_result log_next(log_reader *reader, log_event *event, problem *why);
const log_summary *log_summary_of(const log_reader *reader);

/** A block for each slot, until the next event. An unused slot's line is 0. */
const log_call *log_blocks(const log_reader *reader);

/** The streams by number, until the next event. */
const log_stream *log_streams(const log_reader *reader);

void log_close(log_reader *reader);

enum { LOG_MOST_NOTES = 9 };

/** Says what was left out of the log or assumed, a sentence each. Returns how many there are. */
size_t log_notes(const log_summary *summary, problem notes[LOG_MOST_NOTES]);

#endif
