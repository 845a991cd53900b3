#include "kernels/cache_folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/status.h"

static constexpr size_t default_max_bytes = 256 << 20;

/* A program with more privilege than its caller gets no variables, and so no cache. */
static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static weir_status parse_size(const char *text, size_t *bytes) {
    static const char *const units[][2] = {
        {"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}, {"T", "TiB"}};
    char *unit = NULL;
    errno = 0;
    unsigned long long number = strtoull(text, &unit, 10);
    bool is_number = isdigit((unsigned char)*text) && errno == 0;
    for (size_t i = 0; is_number && i < sizeof units / sizeof *units; i++) {
        if ((strcasecmp(unit, units[i][0]) == 0 || strcasecmp(unit, units[i][1]) == 0) &&
            !ckd_mul(bytes, number, (size_t)1 << (10 * i))) {
            return WEIR_OK;
        }
    }
    return FAIL(
        WEIR_INVALID_ARGUMENT,
        "WEIR_CACHE_SIZE is \"%.40s\"; give a size such as 500MiB or 2GiB, or 0 for no cache",
        text);
}

static bool set_path(cache_folder *folder, const char *start, const char *rest) {
    bool fits = snprintf(folder->path, PATH_MAX, "%s%s", start, rest) < PATH_MAX;
    if (!fits) {
        folder->path[0] = 0;
    }
    return fits;
}

static weir_status use_named(cache_folder *folder, const char *path) {
    struct stat found;
    folder->is_named = folder->may_create = true;
    if (!set_path(folder, path, "")) {
        return FAIL(WEIR_INVALID_ARGUMENT, "WEIR_CACHE_DIR is too long for a path");
    }
    if (stat(path, &found) == 0 ? !S_ISDIR(found.st_mode) : errno == ENOTDIR) {
        return FAIL(WEIR_INVALID_ARGUMENT, "WEIR_CACHE_DIR is \"%.300s\", which is not a folder",
                    path);
    }
    return WEIR_OK;
}

/* As the XDG Base Directory Specification says, a relative path counts as none. */
static void use_default(cache_folder *folder) {
    const char *caches = setting("XDG_CACHE_HOME");
    const char *home = setting("HOME");
    struct stat found;
    if (caches && *caches == '/') {
        folder->may_create = set_path(folder, caches, "/weir");
    } else if (home && *home == '/' && set_path(folder, home, "/.cache/weir")) {
        /* Under sudo, root must leave no folder of its own in a user's home. */
        folder->may_create = stat(home, &found) == 0 && found.st_uid == geteuid();
    }
}

weir_status weir_cache_folder_find(cache_folder *folder) {
    *folder = (cache_folder){.max_bytes = default_max_bytes};
    const char *size = setting("WEIR_CACHE_SIZE");
    const char *path = setting("WEIR_CACHE_DIR");
    if (size) {
        TRY(parse_size(size, &folder->max_bytes));
    }
    if (folder->max_bytes == 0) {
        return WEIR_OK;
    }
    if (path) {
        return use_named(folder, path);
    }
    use_default(folder);
    return WEIR_OK;
}

bool weir_cache_trusts(const struct stat *file) {
    return (file->st_uid == geteuid() || file->st_uid == 0) &&
           !(file->st_mode & (S_IWGRP | S_IWOTH));
}

/* Like mkdir -p. A named folder may be filled for other users to read. */
static void create_with_parents(cache_folder folder) {
    mode_t mode = folder.is_named ? 0755 : 0700;
    for (char *slash = folder.path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        (void)mkdir(folder.path, mode);
        *slash = '/';
    }
    (void)mkdir(folder.path, mode);
}

int weir_cache_folder_open(const cache_folder *folder, bool create) {
    static atomic_flag has_warned;
    if (!folder->path[0]) {
        return -1;
    }
    if (create && folder->may_create && access(folder->path, F_OK) != 0) {
        create_with_parents(*folder);
    }
    /* Files are opened through this descriptor, so they are in the folder that was checked. */
    int descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat found;
    if (descriptor < 0 || (fstat(descriptor, &found) == 0 && weir_cache_trusts(&found))) {
        return descriptor;
    }
    close(descriptor);
    if (folder->is_named && !atomic_flag_test_and_set(&has_warned)) {
        (void)fprintf(stderr,
                      "weir: another user owns or may write WEIR_CACHE_DIR (%s); kernels are "
                      "compiled without it\n",
                      folder->path);
    }
    return -1;
}
