/** A log in RMM's CSV format: its lines, its buffer, and its last flush at exit. */
#ifndef WEIR_RESOURCES_LOG_FILE_H
#define WEIR_RESOURCES_LOG_FILE_H

#include "src/resource.h"

typedef struct log_file log_file;

typedef enum log_action { LOG_ALLOCATE, LOG_FAILURE, LOG_FREE } log_action;

/** Creates the file and writes the header. */
weir_status weir_log_open(const char *path, bool flush_each_line, log_file **log);
weir_status weir_log_close(log_file *log);

/** The lock covers the calls below, and whatever else must be in the order of the lines. */
void weir_log_lock(log_file *log);
void weir_log_unlock(log_file *log);

/** Fails if the file has stopped taking lines. Call it before doing what must be logged. */
weir_status weir_log_ready(log_file *log);

/** This thread's number in the first column. */
uint32_t weir_log_thread(void);

/** Adds a line. If the file cannot take it now, the line waits and weir_log_ready() fails. */
void weir_log_append(log_file *log, uint32_t thread, log_action action, const request *r);

weir_status weir_log_flush(log_file *log);

#endif
