#include "resources/ipc/closer.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "resources/ipc/wire.h"
#include "src/clock.h"
#include "src/thread.h"

/* The descriptors that wait are at most one of LIMIT_PARTS of those that the process may have. */
enum { MOST_WAITING = 512, LIMIT_PARTS = 8 };

#define PAUSE_NS (20 * MILLISECOND_NS)

/* Guards what follows. It is held during a close, so that a flush leaves none under way. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int waiting[MOST_WAITING];
static size_t count;
static bool has_thread;

static _Atomic uint64_t last_added_ns;

static void *close_in_pauses(void *unused) {
    for (bool has_more = true; has_more;) {
        for (uint64_t last = last_added_ns; now_ns() < last + PAUSE_NS; last = last_added_ns) {
            sleep_ns(PAUSE_NS);
        }
        pthread_mutex_lock(&lock);
        has_more = has_thread = count > 0;
        if (has_more) {
            weir_wire_close(waiting[--count]);
        }
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void weir_closer_add(int descriptor) {
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    last_added_ns = now_ns(); /* Before the lock, so that the thread lets go of it. */
    pthread_mutex_lock(&lock);
    has_thread = has_thread || weir_thread_start(close_in_pauses, NULL) == 0;
    if (has_thread && count < MOST_WAITING && count < limit.rlim_cur / LIMIT_PARTS) {
        waiting[count++] = weir_wire_keep_from_children(descriptor);
    } else {
        close(descriptor);
    }
    pthread_mutex_unlock(&lock);
}

bool weir_closer_flush(void) {
    pthread_mutex_lock(&lock);
    bool had_any = count > 0;
    while (count > 0) {
        weir_wire_close(waiting[--count]);
    }
    pthread_mutex_unlock(&lock);
    return had_any;
}
