#include "resources/logging/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LINE_BYTES = 128, FLUSH_BYTES = 64 << 10 };

struct log_file {
    bool failing;
    int descriptor;
    uint64_t lost_lines;
    time_t second;
    char clock[sizeof "00:00:00."]; /* The time of day at `second`. */
    size_t used, capacity;
    char *path;
    char buffer[]; /* Only a failing file fills it above FLUSH_BYTES. */
};

weir_status weir_log_flush(log_file *log) {
    size_t done = 0;
    int error = 0;
    while (done < log->used && !error) {
        ssize_t written = write(log->descriptor, log->buffer + done, log->used - done);
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno != EINTR) {
            error = errno;
        }
    }
    log->used -= done;
    memmove(log->buffer, log->buffer + done, log->used);
    log->failing = error || log->lost_lines;
    if (error) {
        return FAIL(WEIR_IO_ERROR, "the log %s cannot be written: %s", log->path, strerror(error));
    }
    if (log->lost_lines) {
        return FAIL(WEIR_IO_ERROR, "the log %s lost %llu lines while it could not be written",
                    log->path, (unsigned long long)log->lost_lines);
    }
    return WEIR_OK;
}

bool weir_log_is_failing(const log_file *log) {
    return log->failing;
}

void weir_log_lose_line(log_file *log) {
    log->lost_lines++;
    log->failing = true;
}

/* A line is built from its end, which is the order in which digits come. It takes a fifth of the
 * time of snprintf, and the line is most of what a logged call costs. */

static inline char *put_number(char *end, uint64_t value, unsigned base, int least_digits) {
    do {
        *--end = "0123456789abcdef"[value % base];
        value /= base;
    } while (--least_digits > 0 || value);
    return end;
}

static inline char *put_text(char *end, const char *text, size_t length) {
    return memcpy(end - length, text, length);
}

#define PUT(end, literal) put_text(end, literal, sizeof(literal) - 1)

static char *put_time(log_file *log, char *end, uint64_t ns) {
    time_t second = (time_t)(ns / 1000000000);
    if (second != log->second) {
        struct tm local;
        log->second = second;
        (void)strftime(log->clock, sizeof log->clock, "%H:%M:%S.", localtime_r(&second, &local));
    }
    return PUT(put_number(end, ns % 1000000000 / 1000, 10, 6), log->clock);
}

void weir_log_append(log_file *log, const log_event *event, uint64_t ns) {
    char line[LINE_BYTES];
    char *at = PUT(line + sizeof line, "\n");
    at = put_number(at, (uintptr_t)event->stream, 16, 1);
    at = event->stream ? PUT(at, ",0x") : PUT(at, ",");
    at = PUT(put_number(at, event->bytes, 10, 1), ",");
    if (event->action == LOG_FAILURE) {
        at = PUT(at, ",allocate failure,(nil)");
    } else {
        at = put_number(at, (uintptr_t)event->ptr, 16, 1);
        at = event->action == LOG_FREE ? PUT(at, ",free,0x") : PUT(at, ",allocate,0x");
    }
    at = put_number(PUT(put_time(log, at, ns), ","), event->thread, 10, 1);

    size_t length = (size_t)(line + sizeof line - at);
    if (length > log->capacity - log->used) {
        weir_log_lose_line(log);
        return;
    }
    memcpy(log->buffer + log->used, at, length);
    log->used += length;
    if (log->used >= FLUSH_BYTES && !log->failing) {
        weir_failure failure; /* The call that is being logged may have failed too. */
        weir_failure_save(&failure);
        weir_log_flush(log);
        weir_failure_restore(&failure);
    }
}

static weir_status start_file(log_file *log) {
    static const char header[] = "Thread,Time,Action,Pointer,Size,Stream\n";
    log->descriptor = open(log->path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    if (log->descriptor < 0) {
        return FAIL(WEIR_IO_ERROR, "the log %s cannot be created: %s", log->path, strerror(errno));
    }
    log->used = sizeof header - 1;
    memcpy(log->buffer, header, log->used);
    weir_status status = weir_log_flush(log);
    if (status != WEIR_OK) {
        close(log->descriptor);
    }
    return status;
}

weir_status weir_log_open(const char *path, size_t backlog, log_file **log) {
    size_t path_bytes = strlen(path) + 1;
    size_t capacity = ((size_t)2 * FLUSH_BYTES) + (backlog * LINE_BYTES);
    log_file *made = malloc(sizeof *made + capacity + path_bytes);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    *made = (log_file){.capacity = capacity, .path = made->buffer + capacity};
    memcpy(made->path, path, path_bytes);
    weir_status status = start_file(made);
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    *log = made;
    return WEIR_OK;
}

weir_status weir_log_close(log_file *log) {
    weir_status status = weir_log_flush(log);
    if (close(log->descriptor) != 0 && status == WEIR_OK) {
        status = FAIL(WEIR_IO_ERROR, "the log %s cannot be closed: %s", log->path, strerror(errno));
    }
    free(log);
    return status;
}
