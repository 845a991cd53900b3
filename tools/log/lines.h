/** Reads a plain or gzip file line by line, in constant memory. */
#ifndef WEIR_TOOLS_LINES_H
#define WEIR_TOOLS_LINES_H

#include <stdint.h>

#include "tools/log/problem.h"

enum { MAX_LINE_BYTES = 65536 };

/** This many bytes after a line may be read. The first of them is a line end or a zero. */
enum { LINE_PADDING = 32 };

typedef struct line_reader line_reader;

typedef struct line {
    const char *start, *end; /**< Without the line end. Valid until the next line is read. */
    uint64_t number;
    bool unfinished; /**< The file ended in the middle of it, or without a line end. */
    bool too_long;   /**< Only its start is here, with no padding. */
} line;

typedef enum read_result { READ_ONE, READ_END, READ_FAILED } read_result;

/** "-" is standard input. */
line_reader *lines_open(const char *path, problem *why);
read_result lines_next(line_reader *reader, line *next, problem *why);
/** Whether the file was gzip data that stopped short. Known at the end. */
bool lines_were_cut(const line_reader *reader);
void lines_close(line_reader *reader);

#endif
