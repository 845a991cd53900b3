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
    char ending; /* '\r' if the first line ends in that alone. */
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
        reader->ending = memchr(reader->buffer, '\n', reader->filled) ? '\n' : '\r';
    }
    progress_show(reader->number, "lines", next->share);
    return true;
}

read_result lines_next(line_reader *reader, line *next, problem *why) {
    for (;;) {
        const char *start = reader->buffer + reader->at;
        size_t left = reader->filled - reader->at;
        const char *end = memchr(start, reader->ending, left);
        size_t length = end ? (size_t)(end - start) : left;
        /* A crash can leave any number of zero bytes at the end of a file. */
        if (length > MAX_LINE_BYTES && !end && start[MAX_LINE_BYTES] == 0 &&
            memcmp(start + MAX_LINE_BYTES, start + MAX_LINE_BYTES + 1, left - MAX_LINE_BYTES - 1) ==
                0) {
            reader->filled = reader->at + MAX_LINE_BYTES;
            length = MAX_LINE_BYTES;
        }
        if (length > MAX_LINE_BYTES) {
            SAY(why,
                "line %" PRIu64 " is longer than the limit of %d bytes; is this an allocation log?",
                reader->number + 1, MAX_LINE_BYTES);
            return READ_FAILED;
        }
        bool at_end = reader->state != CHUNK_MORE;
        if (end || (at_end && length)) {
            reader->at += length + (end != NULL);
            length -= length && start[length - 1] == '\r';
            *next = (line){start, start + length, ++reader->number, !end};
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
