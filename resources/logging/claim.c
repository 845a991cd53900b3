#include "resources/logging/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "resources/logging/job.h"
#include "src/clock.h"

enum { MOST_NAMES = 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *claimed; /* A tree of the paths that this process has had. */

static int compare_paths(const void *a, const void *b) {
    return strcmp(a, b);
}

/* A process may start a log of its own afresh, though the file is newer than the job. */
static bool is_another_workers(int descriptor, const char *path, uint64_t job_start_ns) {
    struct stat file;
    return fstat(descriptor, &file) == 0 && file.st_size > 0 &&
           ns_of(file.st_mtim) > job_start_ns && !tfind(path, &claimed, compare_paths);
}

static void remember(const char *path) {
    char *copy = tfind(path, &claimed, compare_paths) ? NULL : strdup(path);
    if (copy) {
        tsearch(copy, &claimed, compare_paths);
    }
}

/* errno is EWOULDBLOCK if the file is another log's. */
static int claim_file(const char *path, uint64_t job_start_ns) {
    int descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        return -1;
    }
    bool is_taken = (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
                    is_another_workers(descriptor, path, job_start_ns);
    if (is_taken || ftruncate(descriptor, 0) != 0) {
        int error = is_taken ? EWOULDBLOCK : errno;
        close(descriptor);
        errno = error;
        return -1;
    }
    remember(path);
    return descriptor;
}

static int claim_a_name(char *path) {
    uint64_t job_start_ns = weir_job_start_ns();
    char *suffix = strchr(path, 0);
    pthread_mutex_lock(&lock);
    int descriptor = claim_file(path, job_start_ns);
    for (int tries = 1; descriptor < 0 && errno == EWOULDBLOCK && tries < MOST_NAMES; tries++) {
        int length = snprintf(suffix, LOG_SUFFIX_BYTES, ".pid%d", (int)getpid());
        if (tries > 1) { /* Workers in containers may all have one id. */
            (void)snprintf(suffix + length, (size_t)(LOG_SUFFIX_BYTES - length), ".%d", tries);
        }
        descriptor = claim_file(path, job_start_ns);
    }
    pthread_mutex_unlock(&lock);
    return descriptor;
}

/* The program's standard output or error, if it goes to this file; else -1. */
static int standard_stream_at(const struct stat *file) {
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat output;
        if (fstat(descriptor, &output) == 0 && output.st_dev == file->st_dev &&
            output.st_ino == file->st_ino) {
            return descriptor;
        }
    }
    return -1;
}

int weir_log_claim(char *path, bool *is_ours) {
    struct stat file;
    bool exists = stat(path, &file) == 0;
    int standard = exists ? standard_stream_at(&file) : -1;
    *is_ours = standard < 0 && (!exists || S_ISREG(file.st_mode));
    if (*is_ours) {
        return claim_a_name(path);
    }
    /* A copy shares the stream's offset, so neither writes over the other. */
    return standard >= 0 ? fcntl(standard, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}
