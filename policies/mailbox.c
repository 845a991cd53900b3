#include "policies/mailbox.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "src/driver/driver.h"
#include "src/spin.h"

/* After this long the stream wait takes over: it sees faults, and sleeps if the program says so. */
enum { POLL_NS = 2000000, POLLS_PER_CLOCK = 256 };

/* The GPU writes one cache line, and the host's own books stay off it. */
typedef struct slot {
    _Alignas(64) kernel_mailbox mailbox;
    _Alignas(64) spin_lock leased;
    uint32_t serial;
} slot;

typedef struct office {
    _Atomic uint64_t context; /* A reset frees the slots. */
    slot *slots;
} office;

static office offices[DRIVER_MAX_DEVICES];
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static bool is_open(int device) {
    uint64_t context = offices[device].context;
    return context && context == weir_driver.context_id(device);
}

weir_status weir_mailbox_prepare(int device) {
    if (likely(is_open(device))) {
        return WEIR_OK;
    }
    pthread_mutex_lock(&opening);
    void *slots = NULL;
    weir_status status =
        is_open(device) ? WEIR_OK
                        : weir_driver.pinned_alloc(device, KERNEL_TICKETS * sizeof(slot), &slots);
    if (status == WEIR_OK && slots) {
        offices[device].slots = memset(slots, 0, KERNEL_TICKETS * sizeof(slot));
        offices[device].context = weir_driver.context_id(device);
    }
    pthread_mutex_unlock(&opening);
    return status;
}

weir_status weir_mailbox_lease(int device, kernel_launch *launch) {
    static _Thread_local uint32_t favourite;
    TRY(weir_mailbox_prepare(device));
    slot *slots = offices[device].slots;
    while (!spin_try(&slots[favourite].leased)) {
        favourite = (favourite + 1) % KERNEL_TICKETS;
        if (favourite == 0) {
            sched_yield();
        }
    }
    launch->mailbox = &slots[favourite].mailbox;
    launch->serial = ++slots[favourite].serial;
    launch->ticket = favourite;
    return WEIR_OK;
}

static bool has_arrived(const kernel_launch *launch, uint64_t *value) {
    uint64_t low = __atomic_load_n(&launch->mailbox->words[0], __ATOMIC_ACQUIRE);
    uint64_t high = __atomic_load_n(&launch->mailbox->words[1], __ATOMIC_ACQUIRE);
    *value = (low & UINT32_MAX) | high << 32;
    return low >> 32 == launch->serial && high >> 32 == launch->serial;
}

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * INT64_C(1000000000)) + now.tv_nsec;
}

weir_status weir_mailbox_wait(const kernel_launch *launch, uint64_t *value) {
    for (int64_t deadline = now_ns() + POLL_NS; now_ns() < deadline;) {
        for (int i = 0; i < POLLS_PER_CLOCK; i++) {
            if (has_arrived(launch, value)) {
                return WEIR_OK;
            }
            spin_pause();
        }
    }
    TRY(weir_driver.stream_wait(launch->stream));
    return has_arrived(launch, value)
               ? WEIR_OK
               : FAIL(WEIR_DRIVER_ERROR, "the kernel ended without posting its result");
}

void weir_mailbox_return(int device, const kernel_launch *launch) {
    spin_release(&offices[device].slots[launch->ticket].leased);
}
