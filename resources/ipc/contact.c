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
    int recalls;        /* The second socket. */
    pthread_t returner; /* Answers recalls. */
    mapping_table mappings;
    pthread_mutex_t board_lock; /* Guards the board. Taken before `turn`. */
    board *board;               /* NULL until an import has to wait. */
    pthread_t watcher;          /* Runs for as long as there is a board. */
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

static weir_status send_second_socket(contact *c) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return fail_silent(errno);
    }
    c->recalls = weir_wire_keep_from_children(ends[0]);
    weir_status status = weir_wire_send(c->socket, "", 1, ends[1]) ? WEIR_OK : fail_silent(errno);
    close(ends[1]);
    return status;
}

/* The second socket goes last, since an exporter may be waiting on it for all this. */
static void destroy(contact *c) {
    int recalls = c->recalls;
    if (c->board) {
        shutdown(c->socket, SHUT_RDWR);
        pthread_join(c->watcher, NULL);
        weir_board_close(c->board);
    }
    weir_wire_close(c->socket);
    weir_mappings_destroy(&c->mappings);
    pthread_mutex_destroy(&c->turn);
    pthread_mutex_destroy(&c->board_lock);
    free(c);
    weir_wire_close(recalls);
}

/* Drops references. If nothing is left, it unlists the contact, which the caller must destroy. */
static bool unlist_if_unused(contact *c, size_t dropped) {
    pthread_mutex_lock(&lock);
    c->references -= dropped;
    bool is_last = !c->references && !c->closing && weir_mappings_are_empty(&c->mappings);
    if (is_last) {
        contact **link = &contacts;
        while (*link != c) {
            link = &(*link)->next;
        }
        *link = c->next;
        c->closing = true;
    }
    pthread_mutex_unlock(&lock);
    return is_last;
}

static void *answer_recalls(void *argument) {
    contact *c = argument;
    for (bool is_recall = true; is_recall;) {
        uint64_t id = 0;
        is_recall = weir_wire_receive(c->recalls, &id, sizeof id, NULL);
        if (process_is_over()) {
            break;
        }
        if (is_recall) {
            weir_mappings_recall(&c->mappings, id);
        } else {
            weir_mappings_stop_keeping(&c->mappings);
        }
        if (unlist_if_unused(c, 0)) {
            pthread_detach(pthread_self());
            destroy(c);
            break;
        }
        if (is_recall) {
            weir_wire_send(c->recalls, &id, sizeof id, -1);
        }
    }
    return NULL;
}

static weir_status add(uint64_t server, contact **made) {
    int first = weir_wire_keep_from_children(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    if (first < 0) {
        return fail_silent(errno);
    }
    contact *c = calloc(1, sizeof *c);
    if (!c) {
        weir_wire_close(first);
        return FAIL_HOST_MEMORY();
    }
    c->server = server;
    c->recalls = -1;
    pthread_mutex_init(&c->turn, NULL);
    pthread_mutex_init(&c->board_lock, NULL);
    weir_mappings_init(&c->mappings);
    c->socket = first;
    weir_status status = dial(c);
    status = status == WEIR_OK ? send_second_socket(c) : status;
    int error = status == WEIR_OK ? weir_thread_create(&c->returner, answer_recalls, c) : 0;
    if (status != WEIR_OK || error) {
        destroy(c);
        return error
                   ? FAIL(WEIR_IO_ERROR, "weir cannot listen to the exporter: %s", strerror(error))
                   : status;
    }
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
    if (unlist_if_unused(c, 1)) {
        shutdown(c->recalls, SHUT_RDWR);
        pthread_join(c->returner, NULL);
        destroy(c);
    }
}

mapping_table *weir_contact_mappings(contact *c) {
    return &c->mappings;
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

/* It has a thread of its own, which makes no CUDA call: one that answers a recall may be stuck
 * behind the very wait that this ends. */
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
    pthread_mutex_lock(&c->board_lock);
    weir_status status = c->board ? WEIR_OK : open_board(c, handle->token);
    pthread_mutex_unlock(&c->board_lock);
    TRY(status);
    return weir_board_follow(c->board, device, stream, handle->ticket);
}

bool weir_contact_is_pending(contact *c, board_ticket ticket) {
    bool pending = false;
    pthread_mutex_lock(&c->board_lock);
    if (c->board) {
        weir_board_is_pending(c->board, ticket, &pending);
    }
    pthread_mutex_unlock(&c->board_lock);
    return pending;
}

bool weir_contact_abandoned(contact *c, board_ticket ticket) {
    pthread_mutex_lock(&c->board_lock);
    bool abandoned = c->board && weir_board_was_abandoned(c->board, ticket);
    pthread_mutex_unlock(&c->board_lock);
    return abandoned;
}
