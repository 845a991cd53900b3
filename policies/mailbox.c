#include "policies/mailbox.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "kernels/device/arguments.h"
#include "src/clock.h"
#include "src/driver/driver.h"
#include "src/spin.h"

/* After this long the stream wait takes over: it sees faults, and sleeps if the program says so. */
enum { POLL_NS = 2000000, POLLS_PER_CLOCK = 4096 };

/* The host's own books stay off the cache lines that the GPU writes. */
typedef struct slot {
    alignas(64) unsigned long long words[KERNEL_MAILBOX_WORDS];
    alignas(64) spin_lock leased;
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

weir_status weir_mailbox_lease(int device, lease *l) {
    static thread_local uint32_t favourite;
    TRY(weir_mailbox_prepare(device));
    slot *slots = offices[device].slots;
    while (!spin_try(&slots[favourite].leased)) {
        favourite = (favourite + 1) % KERNEL_TICKETS;
        if (favourite == 0) {
            sched_yield();
        }
    }
    slot *mine = &slots[favourite];
    if (++mine->serial == 0) {
        memset(mine->words, 0, sizeof mine->words); /* Old words would soon look new. */
        mine->serial = 1;
    }
    l->words = mine->words;
    l->serial = mine->serial;
    l->ticket = (short)favourite;
    return WEIR_OK;
}

static bool has_arrived(const lease *l) {
    bool arrived = true;
    for (size_t i = !l->expects_done; i <= (l->result_bytes + 3) / 4; i++) {
        arrived &= __atomic_load_n(&l->words[i], __ATOMIC_ACQUIRE) >> 32 == l->serial;
    }
    return arrived;
}

bool weir_mailbox_poll(const lease *l) {
    for (uint64_t deadline = now_ns() + POLL_NS; now_ns() < deadline;) {
        for (int i = 0; i < POLLS_PER_CLOCK; i++) {
            if (has_arrived(l)) {
                return true;
            }
        }
    }
    return false;
}

void weir_mailbox_return(const lease *l, void *result) {
    for (size_t done = 0; result && done < l->result_bytes; done += 4) {
        memcpy((char *)result + done, &l->words[1 + (done / 4)],
               l->result_bytes - done < 4 ? l->result_bytes - done : 4);
    }
    spin_release(&((slot *)l->words)->leased);
}
