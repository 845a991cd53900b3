#include "tools/log/rows.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_LINES_BEFORE_HEADER = 20 };

static bool contains(line text, const char *part, size_t length) {
    return memmem(text.start, (size_t)(text.end - text.start), part, length) != NULL;
}

static bool find_header(row_reader *reader, problem *why) {
    line text;
    read_result result = READ_ONE;
    for (int i = 0; i < MAX_LINES_BEFORE_HEADER &&
                    (result = lines_next(reader->lines, &text, why)) == READ_ONE;
         i++) {
        if (contains(text, "", 1)) {
            return COMPLAIN(why,
                            "line %" PRIu64
                            " has zero bytes: the file is UTF-16 or not text; save it as UTF-8 CSV",
                            text.number);
        }
        if (row_read_header(text, &reader->layout)) {
            return true;
        }
        if (row_fits_usual_header(text, &reader->layout)) {
            reader->first_line = text.number;
            reader->held = text;
            return true;
        }
        /* Only the first line can be the end of an event. Looking further would skip whole ones. */
        if (i && contains(text, "allocate", strlen("allocate")) && contains(text, "0x", 2)) {
            break;
        }
    }
    return result != READ_FAILED &&
           COMPLAIN(why, "there is no header; a log starts with the line " ROW_USUAL_HEADER);
}

bool rows_open(row_reader *reader, const char *path, problem *why) {
    *reader = (row_reader){.lines = lines_open(path, why)};
    return reader->lines && find_header(reader, why);
}

read_result rows_next(row_reader *reader, row *next, problem *why) {
    for (;;) {
        line text = reader->held;
        reader->held.number = 0;
        read_result result = text.number ? READ_ONE : lines_next(reader->lines, &text, why);
        if (result != READ_ONE || row_read(&text, &reader->layout, next, why)) {
            return result;
        }
        if (row_is_blank(text) || row_read_header(text, &reader->layout)) {
            continue;
        }
        if (!text.unfinished) {
            return READ_FAILED;
        }
        reader->cut_line = text.number;
    }
}

void rows_close(row_reader *reader) {
    if (reader->lines) {
        lines_close(reader->lines);
    }
}
