/** Work that a layer has left when the process ends. None of it runs in a forked child. */
#ifndef WEIR_RESOURCES_AT_EXIT_H
#define WEIR_RESOURCES_AT_EXIT_H

#include "src/status.h"

typedef struct exit_hook {
    /** Runs twice: as an `atexit` handler, and `last`, after the program's own destructors. */
    void (*run)(void *state, bool last);
    void *state;
    struct exit_hook *next;
} exit_hook;

weir_status weir_exit_hook_add(exit_hook *hook);
/** Does nothing for a hook that was never added. */
void weir_exit_hook_remove(exit_hook *hook);

#endif
