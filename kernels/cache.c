#include "kernels/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".weir"
#define USAGE_NAME "usage" SUFFIX
#define PARTIAL_NAME "partial" SUFFIX
#define FORMAT "weir kernel v1\n"

enum {
    HEX_DIGITS = 2 * sizeof(digest),
    DISK_BLOCK_BYTES = 4096,
    LOCK_TRIES = 2000, /* A millisecond apart. */
    /* With these, opening a FIFO does not wait, and a link is not followed. */
    OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY,
};

/* A kernel's file is this, and then its code. */
typedef struct file_header {
    char format[sizeof FORMAT];
    digest key, of_code;
    uint64_t code_bytes;
} file_header;
static_assert(sizeof FORMAT % sizeof(uint64_t) == 0, "the header has no padding");

/* The contents of usage.weir. The count holds only while the folder is as its writer left it. So
 * files that were copied in or removed, and a writer that was killed, lead to a new count. */
typedef struct usage_record {
    uint64_t bytes, inverted_bytes;
    struct timespec folder_changed;
} usage_record;

typedef struct file_name {
    char text[HEX_DIGITS + sizeof SUFFIX];
} file_name;

static file_name name_for(digest key) {
    file_name name;
    for (size_t i = 0; i < sizeof key.bytes; i++) {
        (void)snprintf(name.text + (2 * i), 3, "%02x", key.bytes[i]);
    }
    memcpy(name.text + HEX_DIGITS, SUFFIX, sizeof SUFFIX);
    return name;
}

/* The file system's own clock may tick only every few milliseconds. */
static void mark_used(int file) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    (void)futimens(file, (struct timespec[]){now, now});
}

static char *read_kernel(int file, digest key, size_t max_bytes) {
    struct stat found;
    file_header header;
    if (fstat(file, &found) != 0 || !S_ISREG(found.st_mode) || !weir_cache_trusts(&found) ||
        read(file, &header, sizeof header) != sizeof header ||
        memcmp(header.format, FORMAT, sizeof header.format) != 0 ||
        memcmp(&header.key, &key, sizeof key) != 0 ||
        header.code_bytes != found.st_size - sizeof header || header.code_bytes > max_bytes) {
        return NULL;
    }
    char *code = malloc(header.code_bytes);
    if (code && read(file, code, header.code_bytes) == (ssize_t)header.code_bytes &&
        memcmp(weir_digest_of(code, header.code_bytes).bytes, &header.of_code, sizeof key) == 0) {
        mark_used(file);
        return code;
    }
    free(code);
    return NULL;
}

char *weir_cache_load(const cache_folder *folder, digest key) {
    int directory = weir_cache_folder_open(folder, false);
    if (directory < 0) {
        return NULL;
    }
    int file = openat(directory, name_for(key).text, O_RDONLY | OPEN_FLAGS);
    close(directory);
    if (file < 0) {
        return NULL;
    }
    char *code = read_kernel(file, key, folder->max_bytes);
    close(file);
    return code;
}

static size_t bytes_on_disk(size_t size) {
    return (size + DISK_BLOCK_BYTES - 1) / DISK_BLOCK_BYTES * DISK_BLOCK_BYTES;
}

typedef struct stored_kernel {
    const char *name;
    struct timespec used;
    size_t bytes;
} stored_kernel;

static int has_kernel_name(const struct dirent *entry) {
    return strspn(entry->d_name, "0123456789abcdef") == HEX_DIGITS &&
           strcmp(entry->d_name + HEX_DIGITS, SUFFIX) == 0;
}

static int oldest_first(const void *first, const void *second) {
    struct timespec a = ((const stored_kernel *)first)->used;
    struct timespec b = ((const stored_kernel *)second)->used;
    if (a.tv_sec != b.tv_sec) {
        return a.tv_sec < b.tv_sec ? -1 : 1;
    }
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

/* Counts the kernels' bytes into `*bytes`. If they are over `most`, it removes the oldest, and an
 * eighth more than it must, so that many kernels fit before the next walk through the folder. */
static bool count_and_trim(int directory, size_t most, size_t *bytes) {
    struct dirent **entries = NULL;
    int count = scandirat(directory, ".", &entries, has_kernel_name, NULL);
    if (count < 0) {
        return false;
    }
    stored_kernel *kernels = calloc(count + 1, sizeof *kernels);
    size_t listed = 0;
    *bytes = 0;
    for (int i = 0; kernels && i < count; i++) {
        struct stat found;
        const char *name = entries[i]->d_name;
        if (fstatat(directory, name, &found, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(found.st_mode)) {
            kernels[listed] = (stored_kernel){name, found.st_mtim, bytes_on_disk(found.st_size)};
            *bytes += kernels[listed++].bytes;
        }
    }
    if (kernels && *bytes > most) {
        qsort(kernels, listed, sizeof *kernels, oldest_first);
        for (size_t i = 0; i < listed && *bytes > most - (most / 8); i++) {
            *bytes -= unlinkat(directory, kernels[i].name, 0) == 0 ? kernels[i].bytes : 0;
        }
    }
    bool has_room = kernels && *bytes <= most;
    free(kernels);
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free((void *)entries);
    return has_room;
}

static usage_record record_for(int directory, size_t bytes) {
    struct stat found = {};
    (void)fstat(directory, &found);
    return (usage_record){bytes, ~bytes, found.st_mtim};
}

static bool read_usage(int directory, int usage, size_t *bytes) {
    usage_record record;
    if (pread(usage, &record, sizeof record, 0) != sizeof record) {
        return false;
    }
    usage_record expected = record_for(directory, record.bytes);
    *bytes = record.bytes;
    return memcmp(&record, &expected, sizeof record) == 0;
}

static bool write_usage(int directory, int usage, size_t bytes) {
    usage_record record = record_for(directory, bytes);
    return pwrite(usage, &record, sizeof record, 0) == sizeof record;
}

/* weir makes only plain files, so anything else under one of its names is someone else's. */
static bool may_replace(int directory, const char *name) {
    struct stat found;
    return fstatat(directory, name, &found, AT_SYMLINK_NOFOLLOW) != 0 || S_ISREG(found.st_mode);
}

/* There is no fsync: a file that a power cut damages fails its check. */
static bool write_kernel(int directory, const char *name, const file_header *header,
                         const char *code) {
    (void)unlinkat(directory, PARTIAL_NAME, 0); /* What a killed writer left. */
    int file = openat(directory, PARTIAL_NAME, O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS, 0644);
    if (file < 0) {
        return false;
    }
    struct iovec parts[] = {{(void *)header, sizeof *header}, {(void *)code, header->code_bytes}};
    bool is_whole = writev(file, parts, 2) == (ssize_t)(sizeof *header + header->code_bytes);
    mark_used(file);
    if (close(file) == 0 && is_whole && renameat(directory, PARTIAL_NAME, directory, name) == 0) {
        return true;
    }
    (void)unlinkat(directory, PARTIAL_NAME, 0);
    return false;
}

static void store_locked(int directory, int usage, size_t max_bytes, const file_header *header,
                         const char *code) {
    file_name name = name_for(header->key);
    if (!may_replace(directory, name.text) || !may_replace(directory, PARTIAL_NAME)) {
        return;
    }
    size_t added = bytes_on_disk(sizeof *header + header->code_bytes);
    size_t most = max_bytes - added;
    size_t bytes = 0;
    bool has_room = (read_usage(directory, usage, &bytes) && bytes <= most) ||
                    count_and_trim(directory, most, &bytes);
    /* It is counted before it is written, so a kill never leaves the count too low. */
    if (has_room && write_usage(directory, usage, bytes + added)) {
        bool is_stored = write_kernel(directory, name.text, header, code);
        write_usage(directory, usage, is_stored ? bytes + added : bytes);
    }
}

/* A process that was stopped while it held the lock must not hang the others. On a file system
 * without locks, writers go on: the count may then be off, but readers still check each file. */
static bool lock(int usage) {
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (flock(usage, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            return true;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1'000'000}, NULL);
    }
    return false;
}

void weir_cache_store(const cache_folder *folder, digest key, const char *code, size_t size) {
    size_t file_bytes = sizeof(file_header) + size;
    struct rlimit limit; /* To write past `ulimit -f` would end the process with SIGXFSZ. */
    if (bytes_on_disk(file_bytes) > folder->max_bytes ||
        (getrlimit(RLIMIT_FSIZE, &limit) == 0 && file_bytes > limit.rlim_cur)) {
        return;
    }
    int directory = weir_cache_folder_open(folder, true);
    if (directory < 0) {
        return;
    }
    file_header header = {FORMAT, key, weir_digest_of(code, size), size};
    int usage = may_replace(directory, USAGE_NAME)
                    ? openat(directory, USAGE_NAME, O_RDWR | O_CREAT | OPEN_FLAGS, 0644)
                    : -1;
    if (usage >= 0) {
        if (lock(usage)) {
            store_locked(directory, usage, folder->max_bytes, &header, code);
            /* Closing would not unlock it while a forked child has the descriptor. */
            flock(usage, LOCK_UN);
        }
        close(usage);
    }
    close(directory);
}
