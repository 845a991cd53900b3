#include "resources/logging/window.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum { WINDOWS = 128, WINDOW_BYTES = 4 << 20, ALIGNMENT = 64 << 10 };

/* A fixed table, since the signal handler can take no lock. */
static window windows[WINDOWS];
static struct sigaction earlier;

static bool absorb_fault(const void *address) {
    for (window *w = windows; w < windows + WINDOWS; w++) {
        char *bytes = w->bytes;
        if (bytes && (uintptr_t)address - (uintptr_t)bytes < WINDOW_BYTES) {
            w->was_cut = true;
            return mmap(bytes, WINDOW_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
        }
    }
    return false;
}

/* A write beyond the end of a mapped file raises SIGBUS. Any other goes where it would have gone.
 */
static void on_bus_error(int number, siginfo_t *info, void *context) {
    bool is_fault = info->si_code > 0;
    if (is_fault && absorb_fault(info->si_addr)) {
        return;
    }
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
        sigaction(number, &earlier, NULL);
        (void)raise(number);
    } else if (earlier.sa_flags & SA_SIGINFO) {
        earlier.sa_sigaction(number, info, context);
    } else {
        earlier.sa_handler(number);
    }
}

static void catch_bus_errors(void) {
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGBUS, &action, &earlier);
}

window *weir_window_open(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_bus_errors);
    for (window *w = windows; w < windows + WINDOWS; w++) {
        if (!atomic_exchange(&w->taken, true)) {
            w->was_cut = false;
            return w;
        }
    }
    return NULL;
}

static void unmap(window *w) {
    char *bytes = atomic_exchange(&w->bytes, NULL);
    if (bytes) {
        munmap(bytes, WINDOW_BYTES);
    }
}

void weir_window_close(window *w) {
    unmap(w);
    w->taken = false;
}

char *weir_window_at(window *w, int descriptor, uint64_t offset, size_t bytes) {
    if (!w->bytes || offset + bytes > w->offset + WINDOW_BYTES) {
        unmap(w);
        w->offset = offset / ALIGNMENT * ALIGNMENT;
        void *mapped = mmap(NULL, WINDOW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                            (off_t)w->offset);
        if (mapped == MAP_FAILED) {
            return NULL;
        }
        w->bytes = mapped;
    }
    return w->bytes + (offset - w->offset);
}
