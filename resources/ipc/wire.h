/**
 * What passes between an exporter and its importers.
 *
 * CUDA shares a physical handle as a file descriptor, which only a Unix socket can carry. So the
 * bytes that users pass name a socket and a share, and the importer asks for the rest. It keeps
 * the connection, whose end tells either side that the other has died. Its first message carries a
 * second socket, on which the exporter recalls handles by their ids, and the importer confirms
 * each.
 */
#ifndef WEIR_RESOURCES_IPC_WIRE_H
#define WEIR_RESOURCES_IPC_WIRE_H

#include <sys/socket.h>
#include <sys/un.h>

#include <weir/ipc.h>

#include "src/driver/driver.h"

/** Changes with any struct in this file. */
#define WIRE_MAGIC "weir/3"

/** Random, so that only the holder of a handle can name a share. */
typedef struct share_token {
    uint64_t words[2];
} share_token;

/** An export's place on the exporter's board. */
typedef struct board_ticket {
    uint32_t word, value;
} board_ticket;

/** The contents of a weir_ipc_handle. `offset` counts from the share's first page. */
typedef struct wire_handle {
    char magic[8];
    uint64_t server;
    share_token token;
    uint64_t offset, bytes;
    board_ticket ticket;
} wire_handle;

typedef enum wire_verb {
    WIRE_OPEN,  /**< Its answer is that of WIRE_UNITS too. */
    WIRE_BOARD, /**< Asks for a descriptor of the board. */
    WIRE_UNITS, /**< Describes the physical handles from `offset` to `end`, or the first of them. */
    WIRE_EXPORT, /**< Asks for a descriptor of the one at `offset`. */
    WIRE_CLOSE
} wire_verb;

typedef struct wire_question {
    uint64_t verb;
    share_token token;
    uint64_t offset, end;
    board_ticket ticket; /**< With WIRE_OPEN. */
} wire_question;

typedef struct wire_unit {
    uint64_t offset, bytes;
    uint64_t id; /**< From weir_loan_id(). */
} wire_unit;

enum { WIRE_MOST_UNITS = 64 };

typedef struct wire_answer {
    weir_status status;
    bool pending; /**< The work before the export has not finished. */
    uint64_t tag; /**< It travels with a handle's descriptor. */
    uint64_t unit_count;
    union {
        weir_failure failure;
        wire_unit units[WIRE_MOST_UNITS];
    };
} wire_answer;

/** For tsearch(), over structs that begin with a token, or with a 64-bit number. */
int weir_wire_compare_tokens(const void *a, const void *b);
int weir_wire_compare_numbers(const void *a, const void *b);

socklen_t weir_wire_address(uint64_t server, struct sockaddr_un *address);

/**
 * Passes on a new socket or -1, and has forked children close their copy of it: that would hide
 * this process's end from the other side.
 */
int weir_wire_keep_from_children(int socket);
void weir_wire_close(int socket);

/** The process at the other end, or -1 if it is another user's. */
pid_t weir_wire_peer(int socket);

/** One whole message, with a descriptor unless that is -1. After false, errno says why. */
bool weir_wire_send(int socket, const void *message, size_t bytes, int descriptor);
bool weir_wire_receive(int socket, void *message, size_t bytes, int *descriptor);

#endif
