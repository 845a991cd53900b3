#include "tools/log/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "tools/progress.h"

enum { BUFFER_BYTES = 256 << 10 };

struct line_reader {
    gzFile file;
    off_t file_bytes; /* 0 if not known. */
    size_t at, filled;
    uint64_t number;
    char ending; /* '\r' if the first line ends in that alone. */
    bool at_end, cut;
    char buffer[BUFFER_BYTES + LINE_PADDING];
};

line_reader *lines_open(const char *path, problem *why) {
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (descriptor < 0) {
        SAY(why, "%s", strerror(errno));
        return NULL;
    }
    line_reader *reader = calloc(1, sizeof *reader);
    if (!reader || !(reader->file = gzdopen(descriptor, "rb"))) {
        (void)OUT_OF_HOST_MEMORY(why);
        close(descriptor);
        free(reader);
        return NULL;
    }
    struct stat facts;
    reader->file_bytes = fstat(descriptor, &facts) == 0 ? facts.st_size : 0;
    progress_begin("reading the log");
    gzbuffer(reader->file, BUFFER_BYTES / 4);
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
        cause = cause ? cause + 2 : text;
        return code == Z_ERRNO
                   ? COMPLAIN(why, "%s", cause)
                   : COMPLAIN(why, "the gzip data is damaged, near line %" PRIu64 ": %s",
                              reader->number + 1, cause);
    }
    reader->cut = code == Z_BUF_ERROR;
    reader->at_end = got <= 0;
    reader->filled += got > 0 ? (size_t)got : 0;
    reader->buffer[reader->filled] = 0;
    if (!reader->ending) {
        static const char byte_order_mark[] = "\xEF\xBB\xBF";
        reader->at = memcmp(reader->buffer, byte_order_mark, 3) == 0 ? 3 : 0;
        reader->ending = memchr(reader->buffer, '\n', reader->filled) ? '\n' : '\r';
    }
    progress_show(reader->number, "lines",
                  reader->file_bytes ? (double)gzoffset(reader->file) / (double)reader->file_bytes
                                     : -1);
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
        if (end || (reader->at_end && length)) {
            reader->at += length + (end != NULL);
            length -= length && start[length - 1] == '\r';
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
    progress_clear();
    gzclose(reader->file);
    free(reader);
}
