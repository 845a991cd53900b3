/**
 * A log's file. Each row is the kernel's as soon as it is added, so it survives any end of the
 * process. It has no lock.
 */
#ifndef WEIR_RESOURCES_LOG_FILE_H
#define WEIR_RESOURCES_LOG_FILE_H

#include "resources/logging/row.h"

typedef struct log_file log_file;

/** Takes a file that no other log of this job has, and writes the header. A failure sets errno. */
weir_status weir_log_open(const char *path, log_file **log);
/** Says whether any row was lost. */
weir_status weir_log_close(log_file *log);

/** `row` has room for a line end. If the file cannot take it, it is lost, and stderr is told. */
void weir_log_add(log_file *log, char *row, size_t length);

/** Cuts the spaces behind the last row off, and says whether any row was lost. */
weir_status weir_log_flush(log_file *log);

/** From now on each row is a system call, and the file never has such spaces. */
void weir_log_write_each_row(log_file *log);

#endif
