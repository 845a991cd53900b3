#include "src/spin.h"

#include <time.h>

void weir_spin_wait(spin_lock *lock) {
    enum { SPINS = 2000, NAP_NS = 20000 };
    for (unsigned tries = 0; atomic_load_explicit(lock, memory_order_relaxed) || !spin_try(lock);
         tries++) {
        if (tries < SPINS) {
            spin_pause();
        } else {
            /* The holder is in the driver or off its core. */
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        }
    }
}
