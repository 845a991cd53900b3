#include "src/thread.h"

#include <signal.h>

int weir_thread_create(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* The log handles it, and a fault that is blocked kills. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int weir_thread_start(void *(*run)(void *), void *argument) {
    pthread_t thread;
    int error = weir_thread_create(&thread, run, argument);
    return error ? error : pthread_detach(thread);
}
