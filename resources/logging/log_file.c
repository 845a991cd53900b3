#include "resources/logging/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "src/spin.h"

/* Above FLUSH_BYTES there is room for the lines of calls that were under way when a write failed.
 */
enum { LINE_BYTES = 128, FLUSH_BYTES = 64 << 10, BUFFER_BYTES = 4 * FLUSH_BYTES };

struct log_file {
    spin_lock lock;
    bool flush_each_line;
    bool failing;
    int descriptor;
    uint64_t lost_lines;
    time_t second;
    char clock[sizeof "00:00:00."]; /* The time of day at `second`. */
    size_t used;
    char *path;
    log_file *next;
    char buffer[BUFFER_BYTES];
};

static pthread_mutex_t open_logs_lock = PTHREAD_MUTEX_INITIALIZER;
static log_file *open_logs;
static bool flushes_at_exit;

void weir_log_lock(log_file *log) {
    spin_acquire(&log->lock);
}

void weir_log_unlock(log_file *log) {
    spin_release(&log->lock);
}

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

weir_status weir_log_ready(log_file *log) {
    return unlikely(log->failing) ? weir_log_flush(log) : WEIR_OK;
}

uint32_t weir_log_thread(void) {
    static _Thread_local uint32_t id;
    if (!id) {
        id = (uint32_t)gettid();
    }
    return id;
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

static char *put_time(log_file *log, char *end) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (now.tv_sec != log->second) {
        struct tm local;
        log->second = now.tv_sec;
        (void)strftime(log->clock, sizeof log->clock, "%H:%M:%S.",
                       localtime_r(&now.tv_sec, &local));
    }
    return PUT(put_number(end, (uint64_t)now.tv_nsec / 1000, 10, 6), log->clock);
}

void weir_log_append(log_file *log, uint32_t thread, log_action action, const request *r) {
    char line[LINE_BYTES];
    char *at = PUT(line + sizeof line, "\n");
    at = put_number(at, (uintptr_t)r->stream, 16, 1);
    at = r->stream ? PUT(at, ",0x") : PUT(at, ",");
    at = PUT(put_number(at, r->bytes, 10, 1), ",");
    if (action == LOG_FAILURE) {
        at = PUT(at, ",allocate failure,(nil)");
    } else {
        at = put_number(at, (uintptr_t)r->ptr, 16, 1);
        at = action == LOG_FREE ? PUT(at, ",free,0x") : PUT(at, ",allocate,0x");
    }
    at = put_number(PUT(put_time(log, at), ","), thread, 10, 1);

    size_t length = (size_t)(line + sizeof line - at);
    if (length > BUFFER_BYTES - log->used) {
        log->lost_lines++;
        return;
    }
    memcpy(log->buffer + log->used, at, length);
    log->used += length;
    if (log->used >= FLUSH_BYTES || log->flush_each_line) {
        weir_failure failure; /* The call that is being logged may have failed too. */
        weir_failure_save(&failure);
        weir_log_flush(log);
        weir_failure_restore(&failure);
    }
}

static void flush_at_exit(void) {
    if (weir_process_state == PROCESS_FORKED) {
        return; /* The buffered lines are the parent's to write. */
    }
    pthread_mutex_lock(&open_logs_lock);
    for (log_file *log = open_logs; log; log = log->next) {
        weir_log_lock(log);
        log->flush_each_line = true; /* Later handlers and destructors may still free. */
        weir_log_flush(log);
        weir_log_unlock(log);
    }
    pthread_mutex_unlock(&open_logs_lock);
}

static weir_status enlist(log_file *log) {
    pthread_mutex_lock(&open_logs_lock);
    flushes_at_exit = flushes_at_exit || atexit(flush_at_exit) == 0;
    bool listed = flushes_at_exit;
    if (listed) {
        log->next = open_logs;
        open_logs = log;
    }
    pthread_mutex_unlock(&open_logs_lock);
    return listed ? WEIR_OK : FAIL_HOST_MEMORY();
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
    if (status == WEIR_OK) {
        status = enlist(log);
    }
    if (status != WEIR_OK) {
        close(log->descriptor);
    }
    return status;
}

weir_status weir_log_open(const char *path, bool flush_each_line, log_file **log) {
    size_t path_bytes = strlen(path) + 1;
    log_file *made = calloc(1, sizeof *made + path_bytes);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    made->path = memcpy(made + 1, path, path_bytes);
    made->flush_each_line = flush_each_line;
    weir_status status = start_file(made);
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    *log = made;
    return WEIR_OK;
}

weir_status weir_log_close(log_file *log) {
    pthread_mutex_lock(&open_logs_lock);
    log_file **link = &open_logs;
    while (*link != log) {
        link = &(*link)->next;
    }
    *link = log->next;
    pthread_mutex_unlock(&open_logs_lock);

    weir_status status = weir_log_flush(log);
    if (close(log->descriptor) != 0 && status == WEIR_OK) {
        status = FAIL(WEIR_IO_ERROR, "the log %s cannot be closed: %s", log->path, strerror(errno));
    }
    free(log);
    return status;
}
