#include "resources/ipc/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static_assert(sizeof(wire_handle) <= sizeof(weir_ipc_handle), "a handle must fit its bytes");

typedef union envelope {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} envelope;

int weir_wire_compare_tokens(const void *a, const void *b) {
    return memcmp(a, b, sizeof(share_token));
}

int weir_wire_compare_numbers(const void *a, const void *b) {
    return memcmp(a, b, sizeof(uint64_t));
}

socklen_t weir_wire_address(uint64_t server, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "weir-%016" PRIx64, server);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static pthread_mutex_t sockets_lock = PTHREAD_MUTEX_INITIALIZER;
static void *sockets; /* A tree, whose keys are the descriptors themselves. */

static int compare_sockets(const void *a, const void *b) {
    return (int)((intptr_t)a - (intptr_t)b);
}

static void lock_sockets(void) {
    pthread_mutex_lock(&sockets_lock);
}

static void unlock_sockets(void) {
    pthread_mutex_unlock(&sockets_lock);
}

static void close_node(const void *node, VISIT visit, int depth) {
    (void)depth;
    if (visit == postorder || visit == leaf) {
        close((int)*(const intptr_t *)node);
    }
}

static void close_sockets_in_child(void) {
    static bool closed; /* In a grandchild the numbers may mean other files. */
    twalk(closed ? NULL : sockets, close_node);
    closed = true;
    unlock_sockets();
}

static void watch_forks(void) {
    pthread_atfork(lock_sockets, unlock_sockets, close_sockets_in_child);
}

int weir_wire_keep_from_children(int socket) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (socket >= 0) {
        pthread_once(&once, watch_forks);
        lock_sockets();
        tsearch((void *)(intptr_t)socket, &sockets, compare_sockets);
        unlock_sockets();
    }
    return socket;
}

void weir_wire_close(int socket) {
    lock_sockets();
    if (socket >= 0) {
        tdelete((void *)(intptr_t)socket, &sockets, compare_sockets);
        close(socket);
    }
    unlock_sockets();
}

pid_t weir_wire_peer(int socket) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return known && peer.uid == geteuid() ? peer.pid : -1;
}

bool weir_wire_send(int socket, const void *message, size_t bytes, int descriptor) {
    envelope control = {.bytes = {}};
    struct iovec body = {(void *)message, bytes};
    struct msghdr whole = {.msg_iov = &body, .msg_iovlen = 1};
    if (descriptor >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        whole.msg_control = &control;
        whole.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &whole, MSG_NOSIGNAL)) >= 0;
}

bool weir_wire_receive(int socket, void *message, size_t bytes, int *descriptor) {
    envelope control = {.bytes = {}};
    struct iovec body = {message, bytes};
    struct msghdr whole = {.msg_iov = &body, .msg_iovlen = 1};
    if (descriptor) {
        whole.msg_control = &control;
        whole.msg_controllen = CMSG_LEN(sizeof *descriptor);
        *descriptor = -1;
    }
    long received = TEMP_FAILURE_RETRY(recvmsg(socket, &whole, MSG_CMSG_CLOEXEC));
    if (descriptor && received >= 0 && whole.msg_controllen >= CMSG_LEN(sizeof *descriptor)) {
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof *descriptor);
    }
    if (received >= 0 && (size_t)received != bytes) {
        errno = ECONNRESET;
    }
    return (size_t)received == bytes;
}
