/** One line of RMM's CSV format, as RMM writes it or as a spreadsheet saves it again. */
#ifndef WEIR_TOOLS_ROW_H
#define WEIR_TOOLS_ROW_H

#include "tools/log/lines.h"

enum { MAX_COLUMNS = 32 };

typedef enum column {
    COLUMN_THREAD,
    COLUMN_TIME,
    COLUMN_ACTION,
    COLUMN_POINTER,
    COLUMN_SIZE,
    COLUMN_STREAM,
    COLUMN_KINDS
} column;

/** What a header line says. */
typedef struct row_layout {
    char separator;
    int position[COLUMN_KINDS]; /**< -1 for a column that the log lacks. */
    int needed;                 /**< Fields that a row must have. */
} row_layout;

typedef enum row_action { ROW_ALLOCATE, ROW_FREE, ROW_FAILURE } row_action;

typedef struct row {
    uint64_t thread, pointer, size, stream;
    row_action action;
} row;

/** Whether the line is a header. If so it sets the layout. */
bool row_read_header(line text, row_layout *layout);

/** Whether the line holds nothing but separators and spaces. */
bool row_is_blank(line text);

bool row_read(line text, const row_layout *layout, row *result, problem *why);

#endif
