/* Answers importers: one thread accepts them, and each importing process gets another. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "resources/ipc/board.h"
#include "resources/ipc/loans.h"
#include "resources/ipc/share.h"
#include "src/thread.h"

static _Atomic size_t importers;

/* A share that one importer has open, `count` times. */
typedef struct opening {
    share_token token;
    share *share;
    size_t count;
} opening;

static void end_opening(void *data) {
    opening *o = data;
    for (; o->count > 0; o->count--) {
        weir_share_close(o->share);
    }
    free(o);
}

static opening *find_opening(void *const *openings, share_token token) {
    opening *const *found = (opening *const *)tfind(&token, openings, weir_wire_compare_tokens);
    return found ? *found : NULL;
}

static void close_once(void **openings, opening *o) {
    weir_share_close(o->share);
    if (--o->count == 0) {
        tdelete(o, openings, weir_wire_compare_tokens);
        free(o);
    }
}

static weir_status add_opening(void **openings, share_token token, share *s, opening **added) {
    opening *o = malloc(sizeof *o);
    if (o) {
        *o = (opening){token, s, 0};
    }
    if (!o || !tsearch(o, openings, weir_wire_compare_tokens)) {
        free(o);
        weir_share_close(s);
        return FAIL_HOST_MEMORY();
    }
    *added = o;
    return WEIR_OK;
}

static weir_status open_once(void **openings, const wire_question *question, wire_answer *answer) {
    share *s = NULL;
    TRY(weir_board_is_pending(weir_board_own(), question->ticket, &answer->pending));
    TRY(weir_share_open(question->token, &s));
    opening *o = find_opening(openings, question->token);
    TRY(o ? WEIR_OK : add_opening(openings, question->token, s, &o));
    o->count++;
    weir_status status = weir_share_describe(s, question, answer);
    if (status != WEIR_OK) {
        close_once(openings, o);
    }
    return status;
}

static weir_status answer_one(void **openings, const wire_question *question, wire_answer *answer,
                              int *descriptor) {
    REQUIRE_RUNNING();
    if (question->verb == WIRE_OPEN) {
        return open_once(openings, question, answer);
    }
    opening *o = find_opening(openings, question->token);
    if (!o) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the block is not open");
    }
    switch (question->verb) {
    case WIRE_UNITS:
        return weir_share_describe(o->share, question, answer);
    case WIRE_EXPORT:
        return weir_share_export(o->share, question->offset, answer, descriptor);
    case WIRE_BOARD:
        return weir_board_descriptor(weir_board_own(), descriptor);
    default:
        close_once(openings, o);
        return WEIR_OK;
    }
}

static void *converse(void *argument) {
    int socket = (int)(intptr_t)argument;
    void *openings = NULL;
    wire_question question;
    importers++;
    /* If the second socket is lost on the way, the importer sees it closed, and keeps nothing. */
    int recalls = -1;
    borrower b;
    weir_wire_receive(socket, &(char){}, 1, &recalls);
    weir_borrower_add(&b, weir_wire_keep_from_children(recalls));
    while (weir_wire_receive(socket, &question, sizeof question, NULL)) {
        wire_answer answer;
        memset(&answer, 0, sizeof answer);
        int descriptor = -1;
        answer.status = answer_one(&openings, &question, &answer, &descriptor);
        if (answer.status != WEIR_OK) {
            weir_failure_save(&answer.failure);
        }
        /* A failed send is no proof that the importer has gone. The next receive is. */
        weir_wire_send(socket, &answer, sizeof answer, descriptor);
        if (descriptor >= 0) {
            close(descriptor);
        }
    }
    tdestroy(openings, end_opening);
    weir_borrower_remove(&b);
    importers--;
    weir_wire_close(socket);
    return NULL;
}

/* The end of the process would cut short the work that importers wait for. */
static void finish_for_importers(void) {
    if (importers > 0 && !process_is_over()) {
        weir_board_drain(weir_board_own());
    }
}

static int start_thread(void *(*run)(void *), int socket) {
    return weir_thread_start(run, (void *)(intptr_t)socket);
}

static void *welcome(void *argument) {
    enum { PAUSE_MICROSECONDS = 10000 };
    while (!process_is_over()) {
        int socket = weir_wire_keep_from_children(
            accept4((int)(intptr_t)argument, NULL, NULL, SOCK_CLOEXEC));
        if (socket < 0) {
            usleep(PAUSE_MICROSECONDS); /* Out of descriptors, perhaps only for now. */
        } else if (weir_wire_peer(socket) < 0 || start_thread(converse, socket) != 0) {
            weir_wire_close(socket);
        }
    }
    return NULL;
}

static weir_status start(uint64_t *server) {
    uint64_t name = 0;
    struct sockaddr_un address;
    int listener = weir_wire_keep_from_children(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    bool listens =
        listener >= 0 && getrandom(&name, sizeof name, 0) == sizeof name &&
        bind(listener, (struct sockaddr *)&address, weir_wire_address(name | 1, &address)) == 0 &&
        listen(listener, SOMAXCONN) == 0;
    int error = listens ? start_thread(welcome, listener) : errno;
    if (error) {
        weir_wire_close(listener);
        return FAIL(WEIR_IO_ERROR, "weir cannot listen for importers: %s", strerror(error));
    }
    *server = name | 1;
    return atexit(finish_for_importers) == 0 ? WEIR_OK : FAIL_HOST_MEMORY();
}

weir_status weir_share_server(uint64_t *server) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t running;
    pthread_mutex_lock(&lock);
    weir_status status = running ? WEIR_OK : start(&running);
    *server = running;
    pthread_mutex_unlock(&lock);
    return status;
}
