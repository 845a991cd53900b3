/** One line of a log, as any version of RMM writes it or as a spreadsheet saves it again. */
#ifndef WEIR_TOOLS_ROW_H
#define WEIR_TOOLS_ROW_H

#include "tools/log/clock.h"
#include "tools/log/lines.h"

#define ROW_USUAL_HEADER "Thread,Time,Action,Pointer,Size,Stream"

enum { MAX_COLUMNS = 64 };

typedef enum column {
    COLUMN_OTHER,
    COLUMN_THREAD,
    COLUMN_TIME,
    COLUMN_SECONDS,
    COLUMN_ACTION,
    COLUMN_POINTER,
    COLUMN_SIZE,
    COLUMN_STREAM,
    COLUMN_KINDS
} column;

/** What a header line says. */
typedef struct row_layout {
    char separator;
    bool first_format; /**< Of RMM's C interface: no size in a free, and no word for a failure. */
    bool usual;        /**< It starts with the columns of ROW_USUAL_HEADER. */
    int count;
    int needed; /**< Fields that a row must have. */
    column kinds[MAX_COLUMNS];
} row_layout;

typedef enum row_action { ROW_ALLOCATE, ROW_FREE, ROW_FAILURE, ROW_REALLOCATE } row_action;

typedef struct row {
    uint64_t thread, pointer, size, stream;
    clock_reading time;
    uint64_t line;
    row_action action;
    bool first_format, unfinished; /**< As in its layout and its line. */
    bool
        spoilt; /**< After a failure: a spreadsheet has changed a number, so others may be wrong. */
} row;

/** Whether the line is a header. If so it sets the layout. */
bool row_read_header(line text, row_layout *layout);

/** Whether the line is a row under the usual header, with any separator. If so it sets the layout.
 */
bool row_fits_usual_header(line text, row_layout *layout);

/** Whether the line holds nothing but separators and spaces. */
bool row_is_blank(line text);

/** Whether a line that cannot be read was meant as a row, and is not some other program's output.
 */
bool row_is_damaged(line text, const row_layout *layout);

bool row_read(const line *text, const row_layout *layout, row *result, problem *why);

#endif
