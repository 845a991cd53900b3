/** A log's rows, in RMM's CSV format. */
#ifndef WEIR_RESOURCES_LOGGING_ROW_H
#define WEIR_RESOURCES_LOGGING_ROW_H

#include <time.h>

#include "src/resource.h"

#define LOG_HEADER "Thread,Time,Action,Pointer,Size,Stream"

enum { LOG_ROW_BYTES = 128 };

typedef enum log_action { LOG_ALLOCATE, LOG_FAILURE, LOG_FREE } log_action;

typedef struct log_event {
    void *ptr;
    size_t bytes;
    weir_stream stream;
    uint32_t thread;
    log_action action;
} log_event;

/** What the last row has in common with the next. Valid when zeroed. */
typedef struct row_writer {
    time_t second;
    uint32_t thread;
    size_t start_length;
    char start[32]; /**< The row up to its microseconds. */
    char clock[sizeof ",00:00:00."];
} row_writer;

/** Writes a row with this time since 1970, and no line end. Returns its length. */
size_t weir_log_write_row(row_writer *w, const log_event *event, uint64_t ns,
                          char row[LOG_ROW_BYTES]);

#endif
