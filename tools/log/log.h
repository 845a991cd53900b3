/** Reads a log as events on numbered blocks, streams and threads. Memory follows the live blocks.
 */
#ifndef WEIR_TOOLS_LOG_H
#define WEIR_TOOLS_LOG_H

#include "tools/log/map.h"
#include "tools/log/row.h"

enum { LOG_MAX_STREAMS = 65536, LOG_MAX_THREADS = 65536 };

typedef struct log_event {
    row_action action;
    uint64_t size;
    uint32_t slot; /**< Numbers a live block. A freed block's number is used again. */
    uint32_t stream, thread;
} log_event;

/** What a log holds beside its events. */
typedef struct log_summary {
    uint64_t live_bytes, peak_live_bytes;
    uint32_t slots, streams, threads;
    uint64_t failures;
    uint64_t early_frees; /**< Of blocks from before the log began. They are left out. */
    uint64_t cut_line;    /**< The number of a last line that was cut short and left out, or 0. */
    bool cut_gzip;
} log_summary;

typedef struct log_reader log_reader;

log_reader *log_open(const char *path, problem *why);
read_result log_next(log_reader *reader, log_event *event, problem *why);
const log_summary *log_summary_of(const log_reader *reader);
void log_close(log_reader *reader);

/** Says, a line each, what was left out of the log. */
void log_print_omissions(const log_summary *summary, const char *path, FILE *to);

#endif
