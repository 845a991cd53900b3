#include "resources/logging/log_file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SUFFIX_BYTES = 16, LINE_BYTES = 128, FLUSH_BYTES = 256 << 10 };

struct log_file {
    bool failing;
    int descriptor;
    uint64_t lost_lines;
    time_t second;
    uint32_t thread;
    size_t start_length;
    char start[32]; /* The last line up to its microseconds, for `thread` and `second`. */
    char clock[sizeof ",00:00:00."];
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

/* The line is much of what a logged call costs, so numbers go eight digits at a time, straight into
 * the buffer. Each of these returns the end of its text, and may write a little past that. */

static inline char *put_word(char *at, uint64_t digits, unsigned count) {
    digits = htole64(digits >> (8 * (8 - count)));
    memcpy(at, &digits, sizeof digits);
    return at + count;
}

/* The last `count` of the eight hex digits. The first digit is the word's lowest byte. */
static inline char *put_hex_word(char *at, uint32_t value, unsigned count) {
    const uint64_t each = UINT64_C(0x0101010101010101);
    uint64_t x = value;
    x = (x | x << 16) & UINT64_C(0x0000FFFF0000FFFF);
    x = (x | x << 8) & UINT64_C(0x00FF00FF00FF00FF);
    x = __builtin_bswap64((x | x << 4) & (15 * each));
    uint64_t letters = (x + (6 * each)) >> 4 & each;
    return put_word(at, x + ('0' * each) + (letters * ('a' - '9' - 1)), count);
}

static inline char *put_hex(char *at, uint64_t value) {
    unsigned count = (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
    if (count > 8) {
        at = put_hex_word(at, (uint32_t)(value >> 32), count - 8);
    }
    return put_hex_word(at, (uint32_t)value, count > 8 ? 8 : count);
}

/* A value below 10^8 in at least `least` digits. The products divide each part by 100, then 10. */
static inline char *put_decimal_word(char *at, uint64_t value, unsigned least) {
    uint64_t x = (value / 10000) | (value % 10000) << 32;
    uint64_t high = (x * 10486) >> 20 & UINT64_C(0x0000007F0000007F);
    x = high | (x - (high * 100)) << 16;
    high = (x * 103) >> 10 & UINT64_C(0x000F000F000F000F);
    x = high | (x - (high * 10)) << 8;
    unsigned zeros = (unsigned)__builtin_ctzll(x | UINT64_C(1) << (8 * (8 - least))) / 8;
    return put_word(at, x + UINT64_C(0x3030303030303030), 8 - zeros);
}

static inline char *put_decimal(char *at, uint64_t value) {
    const uint64_t word = 100000000;
    if (value >= word * word) {
        at = put_decimal_word(at, value / (word * word), 1);
    }
    if (value >= word) {
        at = put_decimal_word(at, value / word % word, value >= word * word ? 8 : 1);
    }
    return put_decimal_word(at, value % word, value >= word ? 8 : 1);
}

#define PUT(at, literal) ((char *)mempcpy(at, literal, sizeof(literal) - 1))

static void renew_start(log_file *log, uint32_t thread, time_t second) {
    if (second != log->second) {
        struct tm local;
        (void)strftime(log->clock, sizeof log->clock, ",%H:%M:%S.", localtime_r(&second, &local));
    }
    log->thread = thread;
    log->second = second;
    log->start_length = (size_t)(PUT(put_decimal(log->start, thread), log->clock) - log->start);
}

void weir_log_append(log_file *log, const log_event *event, uint64_t ns) {
    if (unlikely(log->capacity - log->used < LINE_BYTES)) {
        weir_log_lose_line(log);
        return;
    }
    time_t second = (time_t)(ns / 1000000000);
    if (second != log->second || event->thread != log->thread) {
        renew_start(log, event->thread, second);
    }
    char *at = memcpy(log->buffer + log->used, log->start, sizeof log->start);
    at = put_decimal_word(at + log->start_length, ns % 1000000000 / 1000, 6);
    if (event->action == LOG_FAILURE) {
        at = PUT(at, ",allocate failure,(nil)");
    } else {
        at = event->action == LOG_FREE ? PUT(at, ",free,0x") : PUT(at, ",allocate,0x");
        at = put_hex(at, (uintptr_t)event->ptr);
    }
    at = put_decimal(PUT(at, ","), event->bytes);
    at = put_hex(event->stream ? PUT(at, ",0x") : PUT(at, ","), (uintptr_t)event->stream);
    log->used = (size_t)(PUT(at, "\n") - log->buffer);
    if (log->used >= FLUSH_BYTES && !log->failing) {
        weir_failure failure; /* The call that is being logged may have failed too. */
        weir_failure_save(&failure);
        weir_log_flush(log);
        weir_failure_restore(&failure);
    }
}

/* Empties a file, unless another log is being written to it. Returns -1 and sets errno if it fails.
 */
static int claim_file(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    struct stat about;
    if (descriptor < 0 || fstat(descriptor, &about) != 0 || !S_ISREG(about.st_mode)) {
        return descriptor;
    }
    if ((flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        ftruncate(descriptor, 0) != 0) {
        int error = errno;
        close(descriptor);
        errno = error;
        return -1;
    }
    return descriptor;
}

static weir_status start_file(log_file *log) {
    static const char header[] = "Thread,Time,Action,Pointer,Size,Stream\n";
    log->descriptor = claim_file(log->path);
    /* The workers of one job all get the same path. */
    if (log->descriptor < 0 && errno == EWOULDBLOCK) {
        (void)snprintf(strchr(log->path, 0), SUFFIX_BYTES, ".pid%d", (int)getpid());
        log->descriptor = claim_file(log->path);
    }
    if (log->descriptor < 0) {
        return FAIL(WEIR_IO_ERROR, "the log %s cannot be created: %s", log->path,
                    errno == EWOULDBLOCK ? "another log is using it" : strerror(errno));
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
    log_file *made = malloc(sizeof *made + capacity + path_bytes + SUFFIX_BYTES);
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
    flock(log->descriptor, LOCK_UN); /* A forked child may hold a copy. */
    if (close(log->descriptor) != 0 && status == WEIR_OK) {
        status = FAIL(WEIR_IO_ERROR, "the log %s cannot be closed: %s", log->path, strerror(errno));
    }
    free(log);
    return status;
}
