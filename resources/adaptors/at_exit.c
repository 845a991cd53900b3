#include "resources/adaptors/at_exit.h"

#include <pthread.h>
#include <stdlib.h>

#include "resources/adaptors/adaptor.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static exit_hook *hooks;

static void run_hooks(bool last) {
    if (in_forked_child()) {
        return;
    }
    pthread_mutex_lock(&lock);
    for (exit_hook *hook = hooks; hook; hook = hook->next) {
        hook->run(hook->state, last);
    }
    pthread_mutex_unlock(&lock);
}

static void run_first(void) {
    run_hooks(false);
}

__attribute__((destructor(101))) static void run_last(void) {
    run_hooks(true);
}

weir_status weir_exit_hook_add(exit_hook *hook) {
    static bool registered;
    pthread_mutex_lock(&lock);
    registered = registered || atexit(run_first) == 0;
    bool added = registered;
    if (added) {
        hook->next = hooks;
        hooks = hook;
    }
    pthread_mutex_unlock(&lock);
    return added ? WEIR_OK : FAIL_HOST_MEMORY();
}

void weir_exit_hook_remove(exit_hook *hook) {
    pthread_mutex_lock(&lock);
    for (exit_hook **link = &hooks; *link; link = &(*link)->next) {
        if (*link == hook) {
            *link = hook->next;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}
