#include "src/reclaim.h"

#include <pthread.h>

#include "src/driver/driver.h"
#include "src/numbers.h"

/* More than is asked for comes back: a card's last free bytes cannot be had, and whatever comes
 * next is likely to need some too. */
#define MARGIN_BYTES (256 * MIB)

typedef struct shortage {
    size_t bytes; /* 0 if there is none. */
    int device;
    const reclaimer *except;
} shortage;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_ended = PTHREAD_COND_INITIALIZER;
static list reclaimers = {&reclaimers, &reclaimers};
static thread_local shortage noted;
static thread_local int nesting;

void weir_reclaimer_add(reclaimer *r) {
    pthread_mutex_lock(&lock);
    list_append(&reclaimers, &r->node);
    pthread_mutex_unlock(&lock);
}

void weir_reclaimer_remove(reclaimer *r) {
    pthread_mutex_lock(&lock);
    while (r->callers > 0) {
        pthread_cond_wait(&call_ended, &lock);
    }
    list_remove(&r->node);
    pthread_mutex_unlock(&lock);
}

weir_status weir_note_shortage(weir_status status, int device, size_t bytes) {
    if (status == WEIR_OUT_OF_MEMORY && bytes <= weir_driver_facts[device].total_bytes) {
        noted = (shortage){bytes + MARGIN_BYTES, device, NULL};
    }
    return status;
}

void weir_note_own_shortage(const reclaimer *r, size_t bytes) {
    weir_note_shortage(WEIR_OUT_OF_MEMORY, r->device, bytes);
    noted.except = r;
}

void weir_reclaim_nest(int step) {
    nesting += step;
}

static size_t ask_everyone(shortage s) {
    size_t given = 0;
    pthread_mutex_lock(&lock);
    for (list *node = reclaimers.next; node != &reclaimers && given < s.bytes; node = node->next) {
        reclaimer *r = CONTAINER_OF(node, reclaimer, node);
        if (r->device == s.device && r != s.except) {
            r->callers++;
            pthread_mutex_unlock(&lock);
            given += r->give_back(r, s.bytes - given);
            pthread_mutex_lock(&lock);
            r->callers--;
            pthread_cond_broadcast(&call_ended);
        }
    }
    pthread_mutex_unlock(&lock);
    return given;
}

bool weir_reclaim(void) {
    if (nesting > 0 || !noted.bytes || process_is_over() || weir_driver.in_callback()) {
        return false;
    }
    weir_failure failure;
    weir_failure_save(&failure);
    nesting++;
    size_t given = ask_everyone(noted);
    nesting--;
    noted = (shortage){};
    weir_failure_restore(&failure);
    return given > 0;
}
