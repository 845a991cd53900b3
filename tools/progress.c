#include "tools/progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define QUIET_NS 5e8
#define REFRESH_NS 1e8

static bool enabled;
static double due_ns;
static int shown_width;
static char task[48]; /* Short, since a line that wraps cannot be written over. */

double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((double)now.tv_sec * 1e9) + (double)now.tv_nsec;
}

void progress_enable(void) {
    enabled = isatty(STDERR_FILENO);
    due_ns = now_ns() + QUIET_NS;
}

void progress_begin(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(task, sizeof task, format, arguments);
    va_end(arguments);
}

void progress_show(uint64_t count, const char *unit, double share) {
    if (!enabled || now_ns() < due_ns) {
        return;
    }
    due_ns = now_ns() + REFRESH_NS;
    char text[80];
    int width = snprintf(text, sizeof text, "%s: %" PRIu64 " %s", task, count, unit);
    if (share >= 0 && (size_t)width < sizeof text) {
        width += snprintf(text + width, sizeof text - width, ", %.0f%%", 100 * share);
    }
    shown_width = width > shown_width ? width : shown_width;
    fprintf(stderr, "\r%-*s", shown_width, text);
}

void progress_clear(void) {
    if (shown_width) {
        fprintf(stderr, "\r%*s\r", shown_width, "");
        shown_width = 0;
    }
}
