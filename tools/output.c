#include "tools/output.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(problem *why) {
    return COMPLAIN(why, "cannot write it: %s", strerror(errno));
}

static bool look_at(const char *path, int for_dash, struct stat *facts) {
    return (strcmp(path, "-") == 0 ? fstat(for_dash, facts) : stat(path, facts)) == 0;
}

/* Leaves in `draft` the folder that `path` is in. */
static bool resolve(output *o, const char *path) {
    if (!realpath(path, o->path)) {
        if (errno != ENOENT || !*path || strlen(path) >= sizeof o->path) {
            return false;
        }
        snprintf(o->path, sizeof o->path, "%s", path);
    }
    char copy[sizeof o->path];
    memcpy(copy, o->path, sizeof copy);
    snprintf(o->draft, sizeof o->draft, "%s", dirname(copy));
    return true;
}

bool output_is_input(const char *path, const char *input_path) {
    struct stat old;
    struct stat input;
    return look_at(path, STDOUT_FILENO, &old) && S_ISREG(old.st_mode) &&
           look_at(input_path, STDIN_FILENO, &input) && old.st_dev == input.st_dev &&
           old.st_ino == input.st_ino;
}

bool output_check(const char *path, const char *input_path, problem *why) {
    if (output_is_input(path, input_path)) {
        return COMPLAIN(why, "this is the log itself; give the page another name");
    }
    if (strcmp(path, "-") == 0) {
        return true;
    }
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return fail(why);
    }
    if (exists && access(path, W_OK) != 0) {
        return fail(why);
    }
    output o = {};
    return (exists && !S_ISREG(old.st_mode)) ||
           (resolve(&o, path) && access(o.draft, W_OK | X_OK) == 0) || fail(why);
}

static bool open_draft(output *o, mode_t mode, problem *why) {
    size_t length = strlen(o->draft);
    snprintf(o->draft + length, sizeof o->draft - length, "/.weir-XXXXXX");
    int descriptor = mkstemp(o->draft);
    if (descriptor < 0) {
        return fail(why);
    }
    (void)fchmod(descriptor, mode); /* Some file systems have no modes. */
    o->file = fdopen(descriptor, "w");
    if (!o->file) {
        fail(why);
        close(descriptor);
        unlink(o->draft);
    }
    return o->file != NULL;
}

bool output_open(output *o, const char *path, problem *why) {
    *o = (output){};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0) {
        o->file = stdout;
    } else if (exists && !S_ISREG(old.st_mode)) {
        o->file = fopen(path, "w");
    } else if (resolve(o, path)) {
        mode_t mask = umask(0);
        umask(mask);
        return open_draft(o, exists ? old.st_mode & 0777 : 0666 & ~mask, why);
    }
    return o->file || fail(why);
}

bool output_finish(output *o, problem *why) {
    bool replaces = *o->draft;
    bool good =
        (fflush(o->file) == 0 && !ferror(o->file) && (!replaces || fsync(fileno(o->file)) == 0)) ||
        fail(why);
    good = (o->file == stdout || fclose(o->file) == 0 || fail(why)) && good;
    good = good && (!replaces || rename(o->draft, o->path) == 0 || fail(why));
    if (!good && replaces) {
        unlink(o->draft);
    }
    return good;
}
