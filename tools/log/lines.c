#include "tools/log/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { BUFFER_BYTES = 256 << 10 };

struct line_reader {
    gzFile file;
    size_t at, filled;
    uint64_t number;
    char ending; /* '\r' if the first line ends in that alone. */
    bool at_end, cut;
    char buffer[BUFFER_BYTES];
};

line_reader *lines_open(const char *path, problem *why) {
    line_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->file =
            strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rb");
    }
    if (!reader || !reader->file) {
        (void)COMPLAIN(why, "%s", strerror(errno));
        free(reader);
        return NULL;
    }
    gzbuffer(reader->file, BUFFER_BYTES / 2);
    return reader;
}

static bool refill(line_reader *reader, problem *why) {
    reader->filled -= reader->at;
    memmove(reader->buffer, reader->buffer + reader->at, reader->filled);
    reader->at = 0;
    int got = gzread(reader->file, reader->buffer + reader->filled,
                     (unsigned)(BUFFER_BYTES - reader->filled));
    int code = Z_OK;
    const char *text = gzerror(reader->file, &code);
    if (got < 0 && code != Z_BUF_ERROR) {
        const char *cause = strrchr(text, ':'); /* zlib puts the path first. */
        return COMPLAIN(why, "%s%s", code == Z_ERRNO ? "" : "the gzip data is damaged: ",
                        cause ? cause + 2 : text);
    }
    reader->cut = code == Z_BUF_ERROR;
    reader->at_end = got <= 0;
    reader->filled += got > 0 ? (size_t)got : 0;
    if (!reader->ending) {
        reader->ending = memchr(reader->buffer, '\n', reader->filled) ? '\n' : '\r';
    }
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
            (void)COMPLAIN(
                why, "line %llu is longer than the limit of %d bytes; is this an allocation log?",
                (unsigned long long)reader->number + 1, MAX_LINE_BYTES);
            return READ_FAILED;
        }
        if (end || (reader->at_end && length)) {
            reader->at += length + (end != NULL);
            *next = (line){start, start + length, ++reader->number, !end};
            return READ_ONE;
        }
        if (reader->at_end) {
            return READ_END;
        }
        if (!refill(reader, why)) {
            return READ_FAILED;
        }
    }
}

bool lines_were_cut(const line_reader *reader) {
    return reader->cut;
}

void lines_close(line_reader *reader) {
    gzclose(reader->file);
    free(reader);
}
