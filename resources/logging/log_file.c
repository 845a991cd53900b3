/*
 * A system call for each row would cost several times all the rest. So the file grows by a page of
 * spaces at a time, and rows are copied over those through a mapping. At any moment it is whole
 * CSV:
 *
 *     header \n row \n row <spaces> \n
 *                         ^ end_of_rows
 *
 * What cannot be mapped, or is shared with other writers, gets plain writes.
 */
#include "resources/logging/log_file.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "resources/logging/claim.h"
#include "resources/logging/window.h"

enum { PAGE_BYTES = 4096 };

struct log_file {
    int descriptor;
    bool is_ours;   /* A regular file that it has claimed. */
    window *window; /* NULL if it gets plain writes. */
    uint64_t end_of_rows, size;
    uint64_t lost_rows;
    int error; /* Why the last one was lost. */
    char path[];
};

/* Appends all of the text or, to a file of its own, none. Neither a closed pipe nor a limit on the
 * file's size may end the program with its signal. */
static bool append(log_file *log, const char *text, size_t length) {
    sigset_t fatal;
    sigset_t before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    size_t done = 0;
    for (ssize_t written = 0; done < length && written >= 0; done += written > 0 ? written : 0) {
        written = TEMP_FAILURE_RETRY(write(log->descriptor, text + done, length - done));
    }
    if (done < length) {
        log->error = errno;
        if (errno == EPIPE || errno == EFBIG) {
            sigtimedwait(&fatal, NULL, &(struct timespec){});
        }
        if (done && log->is_ours) {
            (void)!ftruncate(log->descriptor, lseek(log->descriptor, 0, SEEK_CUR) - (off_t)done);
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return done == length;
}

/* False if someone else has cut the file, or added to it. */
static bool has_its_size(const log_file *log) {
    return !log->window->was_cut && lseek(log->descriptor, 0, SEEK_END) == (off_t)log->size;
}

static void trim(log_file *log) {
    if (log->window && log->size > log->end_of_rows + 1 && has_its_size(log)) {
        char *end = weir_window_at(log->window, log->descriptor, log->end_of_rows, 1);
        if (end) {
            *end = '\n';
            log->size = ftruncate(log->descriptor, (off_t)log->end_of_rows + 1) == 0
                            ? log->end_of_rows + 1
                            : log->size;
        }
    }
}

void weir_log_write_each_row(log_file *log) {
    trim(log);
    if (log->window) {
        weir_window_close(log->window);
        log->window = NULL;
    }
}

static bool add_page(log_file *log) {
    char page[PAGE_BYTES];
    size_t length = PAGE_BYTES - (log->size % PAGE_BYTES);
    memset(page, ' ', length - 1);
    page[length - 1] = '\n';
    if (!append(log, page, length)) {
        return false;
    }
    log->size += length;
    return has_its_size(log);
}

static bool copy_row(log_file *log, const char *row, size_t length) {
    uint64_t end = log->end_of_rows + 1 + length;
    while (unlikely(end >= log->size)) {
        if (!add_page(log)) {
            return false;
        }
    }
    char *at = weir_window_at(log->window, log->descriptor, log->end_of_rows, 1 + length);
    if (unlikely(!at)) {
        return false;
    }
    *at = '\n';
    memcpy(at + 1, row, length);
    log->end_of_rows = end;
    atomic_signal_fence(memory_order_seq_cst);
    return !log->window->was_cut;
}

static weir_status check_nothing_lost(const log_file *log) {
    if (log->lost_rows) {
        return FAIL(WEIR_IO_ERROR, "the log %s cannot be written (%s), and has lost %llu line%s",
                    log->path, strerror(log->error), (unsigned long long)log->lost_rows,
                    log->lost_rows == 1 ? "" : "s");
    }
    return WEIR_OK;
}

__attribute__((noinline)) static void write_row(log_file *log, char *row, size_t length) {
    weir_log_write_each_row(log);
    row[length] = '\n';
    if (!append(log, row, length + 1) && log->lost_rows++ == 0) {
        (void)fprintf(stderr,
                      "weir: the log %s cannot be written (%s); the program goes on, and the log "
                      "lacks lines\n",
                      log->path, strerror(log->error));
    }
}

void weir_log_add(log_file *log, char *row, size_t length) {
    if (unlikely(!log->window || !copy_row(log, row, length))) {
        write_row(log, row, length);
    }
}

weir_status weir_log_flush(log_file *log) {
    trim(log);
    return check_nothing_lost(log);
}

static weir_status start_file(log_file *log) {
    log->descriptor = weir_log_claim(log->path, &log->is_ours);
    if (log->descriptor < 0) {
        log->error = errno;
        return FAIL(WEIR_IO_ERROR, "the log %s cannot be created: %s", log->path,
                    strerror(log->error));
    }
    log->end_of_rows = strlen(LOG_HEADER);
    log->size = log->end_of_rows + 1;
    if (!append(log, LOG_HEADER "\n", log->size)) {
        close(log->descriptor);
        return FAIL(WEIR_IO_ERROR, "the log %s cannot be written: %s", log->path,
                    strerror(log->error));
    }
    log->window = log->is_ours ? weir_window_open() : NULL;
    return WEIR_OK;
}

weir_status weir_log_open(const char *path, log_file **log) {
    size_t path_bytes = strlen(path) + 1;
    log_file *made = calloc(1, sizeof *made + path_bytes + LOG_SUFFIX_BYTES);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    memcpy(made->path, path, path_bytes);
    weir_status status = start_file(made);
    if (status != WEIR_OK) {
        int error = made->error;
        free(made);
        errno = error;
        return status;
    }
    *log = made;
    return WEIR_OK;
}

weir_status weir_log_close(log_file *log) {
    weir_log_write_each_row(log);
    weir_status status = check_nothing_lost(log);
    if (log->is_ours) {
        flock(log->descriptor, LOCK_UN); /* A forked child may hold a copy. */
    }
    if (close(log->descriptor) != 0 && status == WEIR_OK) {
        status = FAIL(WEIR_IO_ERROR, "the log %s cannot be closed: %s", log->path, strerror(errno));
    }
    free(log);
    return status;
}
