#include "src/process.h"

#include <pthread.h>
#include <stdlib.h>

_Atomic process_state weir_process_state;

static void at_exit(void) {
    process_state running = PROCESS_RUNNING;
    atomic_compare_exchange_strong(&weir_process_state, &running, PROCESS_EXITING);
}

static void in_child(void) {
    weir_process_state = PROCESS_FORKED;
}

weir_status weir_process_watch(void) {
    if (atexit(at_exit) != 0 || pthread_atfork(NULL, NULL, in_child) != 0) {
        return FAIL_HOST_MEMORY();
    }
    return WEIR_OK;
}
