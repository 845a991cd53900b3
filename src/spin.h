/**
 * A lock for sections of a few nanoseconds that are almost never contended. It costs one atomic
 * instruction where a mutex costs two, and unlocking touches nothing after its one store.
 */
#ifndef WEIR_SRC_SPIN_H
#define WEIR_SRC_SPIN_H

#include <stdatomic.h>

/** Data that different threads write stands this far apart. CPUs fetch lines in pairs. */
enum { CACHE_LINES_APART = 128 };

typedef atomic_bool spin_lock;

static inline void spin_pause(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

static inline bool spin_try(spin_lock *lock) {
    return !atomic_exchange_explicit(lock, true, memory_order_acquire);
}

void weir_spin_wait(spin_lock *lock);

static inline void spin_acquire(spin_lock *lock) {
    if (__builtin_expect(!spin_try(lock), 0)) {
        weir_spin_wait(lock);
    }
}

static inline void spin_release(spin_lock *lock) {
    atomic_store_explicit(lock, false, memory_order_release);
}

#endif
