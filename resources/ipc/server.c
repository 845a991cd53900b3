/* Answers importers: one thread accepts them, and each importing process gets another. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "resources/ipc/share.h"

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

static weir_status open_first(void **openings, share_token token, wire_answer *answer) {
    opening *o = malloc(sizeof *o);
    if (!o) {
        return FAIL_HOST_MEMORY();
    }
    *o = (opening){.token = token};
    weir_status status = weir_share_open(token, &o->share, answer);
    o->count = status == WEIR_OK;
    if (status == WEIR_OK && !tsearch(o, openings, weir_wire_compare_tokens)) {
        status = FAIL_HOST_MEMORY();
    }
    if (status != WEIR_OK) {
        end_opening(o);
    }
    return status;
}

static weir_status answer_one(void **openings, const wire_question *question, wire_answer *answer,
                              int *descriptor) {
    REQUIRE_RUNNING();
    opening *const *found =
        (opening *const *)tfind(&question->token, openings, weir_wire_compare_tokens);
    if (!found) {
        return question->verb == WIRE_OPEN ? open_first(openings, question->token, answer)
                                           : FAIL(WEIR_INVALID_ARGUMENT, "the block is not open");
    }
    opening *o = *found;
    if (question->verb == WIRE_UNIT || question->verb == WIRE_EXPORT) {
        return weir_share_unit(o->share, question->offset, answer,
                               question->verb == WIRE_EXPORT ? descriptor : NULL);
    }
    if (question->verb == WIRE_OPEN) {
        TRY(weir_share_open(o->token, &o->share, answer));
        o->count++;
        return WEIR_OK;
    }
    weir_share_close(o->share);
    if (--o->count == 0) {
        tdelete(o, openings, weir_wire_compare_tokens);
        end_opening(o);
    }
    return WEIR_OK;
}

static void *converse(void *argument) {
    int socket = (int)(intptr_t)argument;
    void *openings = NULL;
    wire_question question;
    while (weir_wire_receive(socket, &question, sizeof question, NULL)) {
        wire_answer answer;
        memset(&answer, 0, sizeof answer);
        int descriptor = -1;
        answer.status = answer_one(&openings, &question, &answer, &descriptor);
        weir_failure_save(&answer.failure);
        /* A failed send is no proof that the importer has gone. The next receive is. */
        weir_wire_send(socket, &answer, sizeof answer, descriptor);
        if (descriptor >= 0) {
            close(descriptor);
        }
    }
    tdestroy(openings, end_opening);
    close(socket);
    return NULL;
}

/* The program's signals must go to its own threads. */
static int start_thread(void *(*run)(void *), int socket) {
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, run, (void *)(intptr_t)socket);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? error : pthread_detach(thread);
}

static void *welcome(void *argument) {
    enum { PAUSE_MICROSECONDS = 10000 };
    while (!process_is_over()) {
        int socket = accept4((int)(intptr_t)argument, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0) {
            usleep(PAUSE_MICROSECONDS); /* Out of descriptors, perhaps only for now. */
        } else if (weir_wire_peer(socket) < 0 || start_thread(converse, socket) != 0) {
            close(socket);
        }
    }
    return NULL;
}

static weir_status start(uint64_t *server) {
    uint64_t name = 0;
    struct sockaddr_un address;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    bool listens =
        listener >= 0 && getrandom(&name, sizeof name, 0) == sizeof name &&
        bind(listener, (struct sockaddr *)&address, weir_wire_address(name | 1, &address)) == 0 &&
        listen(listener, SOMAXCONN) == 0;
    int error = listens ? start_thread(welcome, listener) : errno;
    if (error) {
        if (listener >= 0) {
            close(listener);
        }
        return FAIL(WEIR_IO_ERROR, "weir cannot listen for importers: %s", strerror(error));
    }
    *server = name | 1;
    return WEIR_OK;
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
