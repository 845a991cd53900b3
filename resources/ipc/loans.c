#include "resources/ipc/loans.h"

#include <poll.h>
#include <pthread.h>

#include "src/clock.h"
#include "src/map.h"

#define PATIENCE_NS SECOND_NS

static pthread_mutex_t ids_lock = PTHREAD_MUTEX_INITIALIZER;
static map ids;

/* It is held during a recall's wait, so no answer to a borrower's question may need it. */
static pthread_mutex_t borrowers_lock = PTHREAD_MUTEX_INITIALIZER;
static list borrowers = {&borrowers, &borrowers};

weir_status weir_loan_id(driver_pages pages, uint64_t *id) {
    static uint64_t last_id;
    pthread_mutex_lock(&ids_lock);
    const map_entry *entry = map_find(&ids, pages);
    *id = entry ? entry->value : ++last_id;
    bool known = entry || map_add(&ids, pages, *id);
    pthread_mutex_unlock(&ids_lock);
    return known ? WEIR_OK : FAIL_HOST_MEMORY();
}

static uint64_t forget_id(driver_pages pages) {
    pthread_mutex_lock(&ids_lock);
    map_entry *entry = map_find(&ids, pages);
    uint64_t id = entry ? entry->value : 0;
    if (entry) {
        map_remove(&ids, entry);
    }
    if (ids.count == 0) {
        map_destroy(&ids);
    }
    pthread_mutex_unlock(&ids_lock);
    return id;
}

static void read_answers(borrower *b, uint64_t deadline) {
    while (b->unanswered > 0) {
        uint64_t id = 0;
        uint64_t now = now_ns();
        struct timespec left = timespec_of(deadline > now ? deadline - now : 0);
        int ready = ppoll(&(struct pollfd){.fd = b->socket, .events = POLLIN}, 1, &left, NULL);
        if (ready == 0) {
            return;
        }
        if (ready > 0) {
            b->unanswered =
                weir_wire_receive(b->socket, &id, sizeof id, NULL) ? b->unanswered - 1 : 0;
        }
    }
}

void weir_loan_recall(driver_pages pages) {
    uint64_t id = forget_id(pages);
    if (!id) {
        return;
    }
    pthread_mutex_lock(&borrowers_lock);
    LIST_EACH(borrower, b, &borrowers, node) {
        read_answers(b, 0);
        b->is_awaited = b->unanswered == 0;
        if (send(b->socket, &id, sizeof id, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof id) {
            b->unanswered++;
        } else {
            shutdown(b->socket, SHUT_RDWR); /* When it wakes, it gives back all that it can. */
        }
    }
    uint64_t deadline = now_ns() + PATIENCE_NS;
    LIST_EACH(borrower, b, &borrowers, node) {
        read_answers(b, b->is_awaited ? deadline : 0);
    }
    pthread_mutex_unlock(&borrowers_lock);
}

void weir_borrower_add(borrower *b, int socket) {
    *b = (borrower){.socket = socket};
    pthread_mutex_lock(&borrowers_lock);
    list_append(&borrowers, &b->node);
    pthread_mutex_unlock(&borrowers_lock);
}

void weir_borrower_remove(borrower *b) {
    pthread_mutex_lock(&borrowers_lock);
    list_remove(&b->node);
    pthread_mutex_unlock(&borrowers_lock);
    weir_wire_close(b->socket);
}
