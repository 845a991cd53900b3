/** A log's rows: finds the header, passes over what is not a row, and reads the rest. */
#ifndef WEIR_TOOLS_ROWS_H
#define WEIR_TOOLS_ROWS_H

#include "tools/log/left_out.h"
#include "tools/log/row.h"

typedef struct row_reader {
    line_reader *lines;
    row_layout layout;
    line held;           /**< The first row of a log with no header, until it is read. */
    uint64_t first_line; /**< Its number, or 0. */
    uint64_t cut_line;   /**< The number of a last line that is only part of a row, or 0. */
    uint64_t count;      /**< Of good rows. */
    left_out foreign, damaged;
} row_reader;

/** Close the reader after a failure too. */
bool rows_open(row_reader *reader, const char *path, problem *why);
read_result rows_next(row_reader *reader, row *next, problem *why);
void rows_close(row_reader *reader);

#endif
