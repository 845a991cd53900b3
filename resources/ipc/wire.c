#include "resources/ipc/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

_Static_assert(sizeof(wire_handle) <= sizeof(weir_ipc_handle), "a handle must fit its bytes");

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

pid_t weir_wire_peer(int socket) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return known && peer.uid == geteuid() ? peer.pid : -1;
}

bool weir_wire_send(int socket, const void *message, size_t bytes, int descriptor) {
    envelope control = {.bytes = {0}};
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
    envelope control = {.bytes = {0}};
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
