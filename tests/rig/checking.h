/**
 * The checking driver's own parts. It behaves as CUDA does where that is awkward: streams stall,
 * handles come back while old work runs, unmapping does not wait, captures and callbacks forbid
 * things, and after exit or fork any call aborts. Memory is the host filling's.
 *
 * Queued work counts as running until the host has *seen* it finish. So a missing wait is a fault
 * on every run, whatever the timing.
 */
#ifndef WEIR_TESTS_RIG_CHECKING_H
#define WEIR_TESTS_RIG_CHECKING_H

#include "src/driver/driver.h"
#include "tests/rig/rig.h"

enum { TIMELINES = 256, CHECKING_DEVICES = 2 };

#define CHECKING_DEVICE_BYTES ((size_t)80 << 30)

/** For each timeline (a stream, or a branch of a launched graph), how many of its steps are past.
 */
typedef struct vector_clock {
    uint64_t ticks[TIMELINES];
} vector_clock;

typedef struct access {
    uintptr_t address;
    size_t bytes;
    enum { ACCESS_WRITE, ACCESS_EXPECT } kind;
    uint8_t value;
} access;

/** Who makes an access: a timeline at one of its ticks, or the CPU if `clock` is NULL. */
typedef struct actor {
    const vector_clock *clock;
    int timeline, device;
} actor;

/* checking.c. One lock covers the whole driver. */

void checking_lock(void);
void checking_unlock(void);
void checking_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool checking_call_fails(void);
bool checking_driver_call_fails(void);
/** Host memory that never fails and is not counted. */
void *checking_resize(void *ptr, size_t bytes);
void checking_release(void *ptr);

extern size_t checking_objects;
extern thread_local int checking_device;
extern thread_local bool checking_in_callback;

static inline void unlock_at_end(const int *unused) {
    (void)unused;
    checking_unlock();
}

/** Holds the lock to the end of the enclosing block. */
#define LOCKED \
    __attribute__((cleanup(unlock_at_end), unused)) const int locked_ = (checking_lock(), 0)

/** Starts a driver call that can fail. */
#define FALLIBLE(status)                                               \
    LOCKED;                                                            \
    if (checking_driver_call_fails()) {                                \
        return FAIL(status, "%s failed, as the test asked", __func__); \
    }

/* checking_streams.c */

/** What the host has seen finish. */
extern vector_clock checking_seen;

void checking_fill_streams(driver_table *table);
void checking_wait_for_device(int device, bool opens_gates);
void checking_reset_streams(int device);
/** The actor for one more step of a stream. False if the stream is being captured. */
bool checking_step(weir_stream stream, actor *who);

/* checking_memory.c */

void checking_fill_memory(driver_table *table);
void checking_access(actor who, access what);
void checking_reset_memory(int device);

#endif
