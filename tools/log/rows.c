#include "tools/log/rows.h"

#include <inttypes.h>
#include <string.h>

/* Beyond one damaged row in this many, the rest would not show what the program did. */
enum { MAX_LINES_BEFORE_HEADER = 100000, ROWS_FOR_EACH_DAMAGED = 10 };

static void say_too_long(line text, problem *why) {
    SAY(why, "line %" PRIu64 " is longer than the limit of %d bytes; is this an allocation log?",
        text.number, MAX_LINE_BYTES);
}

static bool find_header(row_reader *reader, problem *why) {
    line text;
    read_result result = READ_ONE;
    for (int i = 0; i < MAX_LINES_BEFORE_HEADER &&
                    (result = lines_next(reader->lines, &text, why)) == READ_ONE;
         i++) {
        if (memchr(text.start, 0, (size_t)(text.end - text.start))) {
            return COMPLAIN(why,
                            "line %" PRIu64
                            " has zero bytes: the file is UTF-16 or not text; save it as UTF-8 CSV",
                            text.number);
        }
        if (!text.too_long && row_read_header(text, &reader->layout)) {
            return true;
        }
        if (!text.too_long && row_fits_usual_header(text, &reader->layout)) {
            reader->first_line = text.number;
            reader->held = text;
            return true;
        }
        /* A spreadsheet names its separator so. */
        if (!row_is_blank(text) && strncmp(text.start, "sep=", strlen("sep=")) != 0) {
            left_out_add(&reader->foreign, text.number, &(problem){""});
        }
    }
    return result != READ_FAILED &&
           COMPLAIN(why, "there is no header; a log starts with the line " ROW_USUAL_HEADER);
}

bool rows_open(row_reader *reader, const char *path, problem *why) {
    *reader = (row_reader){.lines = lines_open(path, why)};
    return reader->lines && find_header(reader, why);
}

static read_result finish(const row_reader *reader, problem *why) {
    if (reader->damaged.count * ROWS_FOR_EACH_DAMAGED > reader->count + reader->damaged.count) {
        *why = reader->damaged.first_cause;
        return READ_FAILED;
    }
    if (!reader->count && *reader->foreign.first_cause.text) {
        *why = reader->foreign.first_cause;
        return READ_FAILED;
    }
    return READ_END;
}

/* Notes a line that is no row, for the reason in `why`. */
__attribute__((noinline)) static void pass_over(row_reader *reader, line text, problem *why) {
    if (text.too_long) {
        say_too_long(text, why);
        left_out_add(&reader->foreign, text.number, why);
    } else if (row_is_blank(text) || row_read_header(text, &reader->layout)) {
        return;
    } else if (text.unfinished) {
        reader->cut_line = text.number;
    } else if (row_is_damaged(text, &reader->layout)) {
        left_out_add(&reader->damaged, text.number, why);
    } else {
        left_out_add(&reader->foreign, text.number, &(problem){""});
    }
}

read_result rows_next(row_reader *reader, row *next, problem *why) {
    for (;;) {
        line text = reader->held;
        reader->held.number = 0;
        read_result result = text.number ? READ_ONE : lines_next(reader->lines, &text, why);
        if (result != READ_ONE) {
            return result == READ_END ? finish(reader, why) : result;
        }
        if (!text.too_long && row_read(&text, &reader->layout, next, why)) {
            reader->count++;
            return READ_ONE;
        }
        if (!text.too_long && !text.unfinished && next->spoilt &&
            row_is_damaged(text, &reader->layout)) {
            return READ_FAILED;
        }
        pass_over(reader, text, why);
    }
}

void rows_close(row_reader *reader) {
    if (reader->lines) {
        lines_close(reader->lines);
    }
}
