/** An importer's connection to one exporter. All imports from that process share it.
 * It lasts while one is open, or a mapping is kept. */
#ifndef WEIR_RESOURCES_IPC_CONTACT_H
#define WEIR_RESOURCES_IPC_CONTACT_H

#include "resources/ipc/mappings.h"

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

mapping_table *weir_contact_mappings(contact *c);

#endif
