/**
 * The end of the process. Once CUDA is going, or in a forked child, a driver call may crash and a
 * lock may be held for ever. So every entry point reads one flag before it does either.
 */
#ifndef WEIR_SRC_PROCESS_H
#define WEIR_SRC_PROCESS_H

#include <stdatomic.h>

#include "src/status.h"

typedef enum process_state { PROCESS_RUNNING, PROCESS_EXITING, PROCESS_FORKED } process_state;

extern _Atomic process_state weir_process_state;

/** Call once, right after the back end starts: our exit handler then runs before CUDA's. */
weir_status weir_process_watch(void);

static inline bool process_is_over(void) {
    return unlikely(atomic_load_explicit(&weir_process_state, memory_order_relaxed));
}

#define FAIL_SHUTDOWN()                                                          \
    FAIL(WEIR_SHUTDOWN, "CUDA is gone: %s",                                      \
         weir_process_state == PROCESS_FORKED ? "this process is a forked child" \
                                              : "the process is exiting")

#define REQUIRE_RUNNING()           \
    do {                            \
        if (process_is_over()) {    \
            return FAIL_SHUTDOWN(); \
        }                           \
    } while (0)

#endif
