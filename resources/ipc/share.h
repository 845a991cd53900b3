/** An exported block, as its pool and the thread that answers importers both see it. */
#ifndef WEIR_RESOURCES_IPC_SHARE_H
#define WEIR_RESOURCES_IPC_SHARE_H

#include "resources/ipc/wire.h"

typedef struct share share;

/** One physical handle. `offset` counts from the share's first page. */
typedef struct share_unit {
    uint64_t offset, bytes;
    driver_pages pages;
} share_unit;

/* The pool's side. It keeps the units in place until it destroys the share. */

/** Takes over `units`, which come from malloc, also after a failure. */
weir_status weir_share_create(share_unit *units, size_t count, share **made);
/** Fills in who to ask for what, and a ticket behind the stream's work. */
weir_status weir_share_offer(share *s, int device, weir_stream stream, wire_handle *handle);
/** Refuses new importers. */
void weir_share_revoke(share *s);
bool weir_share_is_imported(const share *s);
/** It must have no importers. */
void weir_share_destroy(share *s);

/* The answering side. An open share stays until it is closed. */

weir_status weir_share_open(share_token token, share **opened);
weir_status weir_share_describe(const share *s, const wire_question *question, wire_answer *answer);
weir_status weir_share_export(const share *s, uint64_t offset, wire_answer *answer,
                              int *descriptor);
void weir_share_close(share *s);

/** server.c: starts to answer importers if need be, and gives the socket's name. */
weir_status weir_share_server(uint64_t *server);

#endif
