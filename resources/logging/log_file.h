/** A log in RMM's CSV format: its lines and its buffer. It has no lock. */
#ifndef WEIR_RESOURCES_LOG_FILE_H
#define WEIR_RESOURCES_LOG_FILE_H

#include "src/resource.h"

typedef struct log_file log_file;

/** At equal times, lines come in this order. */
typedef enum log_action { LOG_ALLOCATE, LOG_FAILURE, LOG_FREE, LOG_NOTHING } log_action;

typedef struct log_event {
    uint64_t ns;
    void *ptr;
    size_t bytes;
    weir_stream stream;
    uint32_t thread;
    log_action action;
} log_event;

/** Creates the file and writes the header. While it fails, `backlog` lines can wait. */
weir_status weir_log_open(const char *path, size_t backlog, log_file **log);
weir_status weir_log_close(log_file *log);

/** Adds a line with this time since 1970. If the file cannot take it now, the line waits. */
void weir_log_append(log_file *log, const log_event *event, uint64_t ns);
/** Notes that a line is missing. The log fails from then on. */
void weir_log_lose_line(log_file *log);

bool weir_log_is_failing(const log_file *log);
weir_status weir_log_flush(log_file *log);

#endif
