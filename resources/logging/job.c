/*
 * A process belongs to its parent's job if
 *  - it is a fork that has run no new program, or a worker of Python's multiprocessing; or
 *  - the parent was started with the same setting for the log, and is not an interactive shell.
 */
#include "resources/logging/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/clock.h"

/* The kernel's PF_FORKNOEXEC. */
enum { FORKED_WITHOUT_EXEC = 0x40 };

typedef struct process {
    long id, parent, group, session, terminal, flags;
    uint64_t start_ticks;
} process;

static FILE *open_about(long id, const char *name) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", id, name);
    return fopen(path, "re");
}

/* proc(5) numbers the fields. The second, a name in parentheses, may hold anything. */
static bool read_process(long id, process *p) {
    enum { PARENT = 4, GROUP = 5, SESSION = 6, TERMINAL = 7, FLAGS = 9, START = 22 };
    char text[1024] = "";
    FILE *file = open_about(id, "stat");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = 0;
        (void)fclose(file);
    }
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < strlen(") S ")) {
        return false;
    }
    at += strlen(") S");
    long fields[START + 1] = {};
    for (int i = PARENT; i <= START; i++) {
        fields[i] = strtol(at, &at, 10);
    }
    *p = (process){id,
                   fields[PARENT],
                   fields[GROUP],
                   fields[SESSION],
                   fields[TERMINAL],
                   fields[FLAGS],
                   (uint64_t)fields[START]};
    return true;
}

/* Searches a file of strings that end in zeros. */
static bool has_string(long id, const char *name, bool (*matches)(const char *)) {
    FILE *file = open_about(id, name);
    char *string = NULL;
    size_t capacity = 0;
    bool found = false;
    while (file && !found && getdelim(&string, &capacity, 0, file) > 0) {
        found = matches(string);
    }
    free(string);
    if (file) {
        (void)fclose(file);
    }
    return found;
}

static bool starts_a_worker(const char *argument) {
    return strstr(argument, "from multiprocessing.spawn import spawn_main") ||
           strstr(argument, "from multiprocessing.forkserver import main");
}

static bool is_our_setting(const char *entry) {
    static const char *const names[] = {"WEIR_LOG_FILE", "WEIR_RESOURCE"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t length = strlen(names[i]);
        const char *ours = getenv(names[i]);
        if (ours && *ours && (i == 0 || strstr(ours, "logging")) &&
            strncmp(entry, names[i], length) == 0 && entry[length] == '=' &&
            strcmp(entry + length + 1, ours) == 0) {
            return true;
        }
    }
    return false;
}

static bool works_for(const process *child, const process *parent) {
    /* An interactive shell gives each job a process group of its own, in the shell's session. */
    if (parent->terminal && child->session == parent->session && child->group != parent->group) {
        return false;
    }
    return (child->flags & FORKED_WITHOUT_EXEC) ||
           has_string(child->id, "cmdline", starts_a_worker) ||
           has_string(parent->id, "environ", is_our_setting);
}

uint64_t weir_job_start_ns(void) {
    process first;
    process parent;
    if (!read_process(getpid(), &first)) {
        return UINT64_MAX;
    }
    while (read_process(first.parent, &parent) && works_for(&first, &parent)) {
        first = parent;
    }
    /* The kernel gives the start in whole ticks since boot, and files' times lag by up to one. So a
     * job that has only just begun waits, until what it writes cannot pass for older. */
    uint64_t tick_ns = SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t start = (first.start_ticks + 1) * tick_ns;
    uint64_t uptime = read_clock(CLOCK_BOOTTIME);
    uint64_t boot = read_clock(CLOCK_REALTIME) - uptime;
    if (start + tick_ns - uptime <= 2 * tick_ns) {
        sleep_ns(start + tick_ns - uptime);
    }
    return first.id == getpid() ? UINT64_MAX : boot + start;
}
