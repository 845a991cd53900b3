/** An importer's connection to one exporter. All imports from that process share it. */
#ifndef WEIR_RESOURCES_IPC_CONTACT_H
#define WEIR_RESOURCES_IPC_CONTACT_H

#include "resources/ipc/wire.h"

typedef struct contact contact;

weir_status weir_contact_get(uint64_t server, contact **found);
void weir_contact_drop(contact *c);
bool weir_contact_is_self(const contact *c);

/** Passes on the exporter's status and sentence. A descriptor that comes is the caller's. */
weir_status weir_contact_ask(contact *c, wire_question question, wire_answer *answer,
                             int *descriptor);

#endif
