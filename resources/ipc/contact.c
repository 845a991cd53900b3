#include "resources/ipc/contact.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "resources/ipc/board.h"
#include "src/thread.h"

enum { PATIENCE_SECONDS = 20 };

struct contact {
    contact *next;
    uint64_t server;
    size_t references;
    int socket;
    pid_t peer;
    pthread_mutex_t turn;
    pthread_mutex_t units_lock; /* Guards the units and the board. Taken before `turn`. */
    void *units;
    board *board;      /* NULL until an import has to wait. */
    pthread_t watcher; /* Runs for as long as there is a board. */
    atomic_bool closing;
    /* A late answer would pass for the next question's. The socket stays open all the same, since
     * its end would give up the blocks that are still imported. */
    atomic_bool broken;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static contact *contacts;

static weir_status fail_silent(int error) {
    if (error == EAGAIN) {
        return FAIL(WEIR_IO_ERROR, "the exporter gave no answer in %d seconds", PATIENCE_SECONDS);
    }
    return FAIL(WEIR_IO_ERROR,
                "the exporter cannot be reached (%s); it must still run, as the same user, and in "
                "the same network namespace",
                strerror(error));
}

static weir_status dial(contact *c) {
    struct sockaddr_un address;
    socklen_t length = weir_wire_address(c->server, &address);
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    if (setsockopt(c->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        TEMP_FAILURE_RETRY(connect(c->socket, (struct sockaddr *)&address, length)) != 0) {
        return fail_silent(errno);
    }
    c->peer = weir_wire_peer(c->socket);
    return c->peer < 0 ? fail_silent(EACCES) : WEIR_OK;
}

static weir_status add(uint64_t server, contact **made) {
    contact *c = calloc(1, sizeof *c);
    if (!c) {
        return FAIL_HOST_MEMORY();
    }
    c->server = server;
    c->socket = weir_wire_keep_from_children(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    weir_status status = c->socket < 0 ? fail_silent(errno) : dial(c);
    if (status != WEIR_OK) {
        weir_wire_close(c->socket);
        free(c);
        return status;
    }
    pthread_mutex_init(&c->turn, NULL);
    pthread_mutex_init(&c->units_lock, NULL);
    c->next = contacts;
    *made = contacts = c;
    return WEIR_OK;
}

weir_status weir_contact_get(uint64_t server, contact **found) {
    pthread_mutex_lock(&lock);
    contact *c = contacts;
    while (c && (c->server != server || c->broken)) {
        c = c->next;
    }
    weir_status status = c ? WEIR_OK : add(server, &c);
    if (status == WEIR_OK) {
        c->references++;
        *found = c;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void weir_contact_drop(contact *c) {
    pthread_mutex_lock(&lock);
    bool last = --c->references == 0;
    if (last) {
        contact **link = &contacts;
        while (*link != c) {
            link = &(*link)->next;
        }
        *link = c->next;
    }
    pthread_mutex_unlock(&lock);
    if (!last) {
        return;
    }
    c->closing = true;
    shutdown(c->socket, SHUT_RDWR);
    if (c->board) {
        pthread_join(c->watcher, NULL);
        weir_board_close(c->board);
    }
    weir_wire_close(c->socket);
    pthread_mutex_destroy(&c->turn);
    pthread_mutex_destroy(&c->units_lock);
    free(c);
}

weir_status weir_contact_ask(contact *c, wire_question question, wire_answer *answer,
                             int *descriptor) {
    pthread_mutex_lock(&c->turn);
    errno = ECONNRESET;
    bool answered = !c->broken && weir_wire_send(c->socket, &question, sizeof question, -1) &&
                    weir_wire_receive(c->socket, answer, sizeof *answer, descriptor);
    int error = errno;
    c->broken = !answered;
    pthread_mutex_unlock(&c->turn);
    if (!answered) {
        return fail_silent(error);
    }
    if (answer->status != WEIR_OK) {
        weir_failure_restore(&answer->failure);
        return answer->status;
    }
    return descriptor && *descriptor < 0
               ? FAIL(WEIR_IO_ERROR, "this process has no file descriptor left for the import")
               : WEIR_OK;
}

static void *watch_for_the_end(void *argument) {
    contact *c = argument;
    struct pollfd end = {.fd = c->socket, .events = POLLRDHUP};
    while (poll(&end, 1, -1) != 1) {
    }
    if (!c->closing) {
        weir_board_abandon(c->board);
    }
    return NULL;
}

static weir_status open_board(contact *c, share_token token) {
    wire_answer answer;
    int descriptor = -1;
    TRY(weir_contact_ask(c, (wire_question){.verb = WIRE_BOARD, .token = token}, &answer,
                         &descriptor));
    TRY(weir_board_open(descriptor, &c->board));
    int error = weir_thread_create(&c->watcher, watch_for_the_end, c);
    if (error) {
        weir_board_close(c->board);
        c->board = NULL;
        return FAIL(WEIR_IO_ERROR, "weir cannot watch the exporter: %s", strerror(error));
    }
    return WEIR_OK;
}

weir_status weir_contact_follow(contact *c, const wire_handle *handle, int device,
                                weir_stream stream) {
    if (c->peer == getpid()) {
        return weir_board_follow(weir_board_own(), device, stream, handle->ticket);
    }
    pthread_mutex_lock(&c->units_lock);
    weir_status status = c->board ? WEIR_OK : open_board(c, handle->token);
    pthread_mutex_unlock(&c->units_lock);
    TRY(status);
    return weir_board_follow(c->board, device, stream, handle->ticket);
}

bool weir_contact_is_pending(contact *c, board_ticket ticket) {
    bool pending = false;
    pthread_mutex_lock(&c->units_lock);
    if (c->board) {
        weir_board_is_pending(c->board, ticket, &pending);
    }
    pthread_mutex_unlock(&c->units_lock);
    return pending;
}

bool weir_contact_abandoned(contact *c, board_ticket ticket) {
    pthread_mutex_lock(&c->units_lock);
    bool abandoned = c->board && weir_board_was_abandoned(c->board, ticket);
    pthread_mutex_unlock(&c->units_lock);
    return abandoned;
}

static weir_status import_unit(contact *c, int device, wire_question question,
                               driver_pages *pages) {
    wire_answer answer;
    int descriptor = -1;
    question.verb = WIRE_EXPORT;
    TRY(weir_contact_ask(c, question, &answer, &descriptor));
    weir_status status =
        weir_driver.pages_import(device, descriptor, answer.unit.tag, answer.unit.bytes, pages);
    close(descriptor);
    return status;
}

static weir_status add_unit(contact *c, int device, wire_question question, uint64_t id,
                            contact_unit **made) {
    contact_unit *unit = malloc(sizeof *unit);
    if (!unit) {
        return FAIL_HOST_MEMORY();
    }
    *unit = (contact_unit){.id = id};
    weir_status status = import_unit(c, device, question, &unit->pages);
    if (status == WEIR_OK && !tsearch(unit, &c->units, weir_wire_compare_numbers)) {
        weir_driver.pages_release(unit->pages);
        status = FAIL_HOST_MEMORY();
    }
    if (status != WEIR_OK) {
        free(unit);
        return status;
    }
    *made = unit;
    return WEIR_OK;
}

weir_status weir_contact_get_unit(contact *c, int device, wire_question question, uint64_t id,
                                  contact_unit **found) {
    pthread_mutex_lock(&c->units_lock);
    contact_unit *const *node =
        (contact_unit *const *)tfind(&id, &c->units, weir_wire_compare_numbers);
    *found = node ? *node : NULL;
    weir_status status = node ? WEIR_OK : add_unit(c, device, question, id, found);
    if (status == WEIR_OK) {
        (*found)->references++;
    }
    pthread_mutex_unlock(&c->units_lock);
    return status;
}

void weir_contact_drop_unit(contact *c, contact_unit *unit) {
    pthread_mutex_lock(&c->units_lock);
    if (--unit->references == 0) {
        tdelete(unit, &c->units, weir_wire_compare_numbers);
        weir_driver.pages_release(unit->pages);
        free(unit);
    }
    pthread_mutex_unlock(&c->units_lock);
}
