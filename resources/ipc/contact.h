/** An importer's connection to one exporter. All imports from that process share it. */
#ifndef WEIR_RESOURCES_IPC_CONTACT_H
#define WEIR_RESOURCES_IPC_CONTACT_H

#include "resources/ipc/wire.h"

typedef struct contact contact;

weir_status weir_contact_get(uint64_t server, contact **found);
void weir_contact_drop(contact *c);

/** Passes on the exporter's status and sentence. A descriptor that comes is the caller's. */
weir_status weir_contact_ask(contact *c, wire_question question, wire_answer *answer,
                             int *descriptor);

/** Holds the stream until the work before an open export has finished, or the exporter has died. */
weir_status weir_contact_follow(contact *c, const wire_handle *handle, int device,
                                weir_stream stream);
/** Whether a stream that follows another process is still held. */
bool weir_contact_is_pending(contact *c, board_ticket ticket);
/** Whether the exporter died first. */
bool weir_contact_abandoned(contact *c, board_ticket ticket);

/** An imported physical handle. Each takes a millisecond, so blocks that lie in one share it. */
typedef struct contact_unit {
    uint64_t id;
    driver_pages pages;
    size_t references;
} contact_unit;

/** Gets the unit that an answer to `question`, a WIRE_UNIT, has described. */
weir_status weir_contact_get_unit(contact *c, int device, wire_question question, uint64_t id,
                                  contact_unit **found);
/** Call it before the share is closed. */
void weir_contact_drop_unit(contact *c, contact_unit *unit);

#endif
