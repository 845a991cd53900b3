#include "tools/log/lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/log/source.h"
#include "tools/progress.h"

struct line_reader {
    source *source;
    chunk_state state;
    size_t at, filled;
    uint64_t number;
    bool skipping; /* The rest of a line that is too long. */
    char ending;   /* '\r' if the first line ends in that alone. */
    char buffer[MAX_LINE_BYTES + CHUNK_BYTES + LINE_PADDING];
};

line_reader *lines_open(const char *path, problem *why) {
    line_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)OUT_OF_HOST_MEMORY(why);
        return NULL;
    }
    reader->source = source_open(path, why);
    if (!reader->source) {
        free(reader);
        return NULL;
    }
    progress_begin("reading the log");
    return reader;
}

static bool refill(line_reader *reader, problem *why) {
    const chunk *next = source_next(reader->source);
    reader->state = next->state;
    if (next->state == CHUNK_FAILED) {
        return reader->number
                   ? COMPLAIN(why, "after line %" PRIu64 ": %.400s", reader->number, next->why.text)
                   : COMPLAIN(why, "%s", next->why.text);
    }
    size_t kept = reader->filled - reader->at;
    memmove(reader->buffer, reader->buffer + reader->at, kept);
    memcpy(reader->buffer + kept, next->bytes, next->length);
    reader->at = 0;
    reader->filled = kept + next->length;
    reader->buffer[reader->filled] = 0;
    if (!reader->ending) {
        static const char byte_order_mark[] = "\xEF\xBB\xBF";
        reader->at = memcmp(reader->buffer, byte_order_mark, 3) == 0 ? 3 : 0;
        /* A progress bar above the header has carriage returns too, and no allocations. */
        bool may_be_rows = next->state != CHUNK_MORE ||
                           memmem(reader->buffer, reader->filled, "lloc", strlen("lloc"));
        reader->ending = may_be_rows && !memchr(reader->buffer, '\n', reader->filled) ? '\r' : '\n';
    }
    progress_show(reader->number, "lines", next->share);
    return true;
}

static bool is_all_zeros(const char *start, size_t length) {
    return *start == 0 && memcmp(start, start + 1, length - 1) == 0;
}

/* Takes the `length` bytes up to a line end, or up to the end of the buffer, if they will do. */
static bool take_line(line_reader *reader, size_t length, bool has_end, line *next) {
    const char *start = reader->buffer + reader->at;
    /* A crash can leave any number of zero bytes at the end of a file. */
    if (length > MAX_LINE_BYTES && !has_end &&
        is_all_zeros(start + MAX_LINE_BYTES, length - MAX_LINE_BYTES)) {
        reader->filled = reader->at + MAX_LINE_BYTES;
        length = MAX_LINE_BYTES;
    }
    bool too_long = length > MAX_LINE_BYTES;
    if (!has_end && !too_long && (reader->state == CHUNK_MORE || !length)) {
        return false;
    }
    reader->at += length + has_end;
    reader->skipping = too_long && !has_end;
    length = too_long ? MAX_LINE_BYTES : length - (length && start[length - 1] == '\r');
    *next = (line){start, start + length, ++reader->number, !has_end && !too_long, too_long};
    return true;
}

read_result lines_next(line_reader *reader, line *next, problem *why) {
    for (;;) {
        const char *start = reader->buffer + reader->at;
        size_t left = reader->filled - reader->at;
        const char *end = memchr(start, reader->ending, left);
        size_t length = end ? (size_t)(end - start) : left;
        bool at_end = reader->state != CHUNK_MORE;
        if (reader->skipping) {
            reader->at += length + (end != NULL);
            reader->skipping = !end;
            if (end) {
                continue;
            }
        } else if (take_line(reader, length, end != NULL, next)) {
            return READ_ONE;
        }
        if (at_end) {
            return READ_END;
        }
        if (!refill(reader, why)) {
            return READ_FAILED;
        }
    }
}

bool lines_were_cut(const line_reader *reader) {
    return reader->state == CHUNK_CUT;
}

void lines_close(line_reader *reader) {
    progress_clear();
    source_close(reader->source);
    free(reader);
}
