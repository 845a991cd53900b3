/**
 * The physical handles that importers may have mapped.
 *
 * An importer keeps a handle mapped after it has closed the block, for the next one. That would
 * keep the memory from going back to the driver, so the exporter recalls a handle before it
 * releases it.
 */
#ifndef WEIR_RESOURCES_IPC_LOANS_H
#define WEIR_RESOURCES_IPC_LOANS_H

#include "resources/ipc/wire.h"
#include "src/list.h"

/** One importing process. The fields are loans.c's own. */
typedef struct borrower {
    list node;
    int socket;
    size_t unanswered;
    bool is_awaited; /**< One that is behind with its answers is not waited for again. */
} borrower;

/** A number for a handle that no other ever gets, though the driver reuses the handle's own. */
weir_status weir_loan_id(driver_pages pages, uint64_t *id);

/** Asks all importers to unmap the handle, if it has a number. It waits for them only briefly. */
void weir_loan_recall(driver_pages pages);

/** Takes over the socket on which that process hears of recalls. */
void weir_borrower_add(borrower *b, int socket);
void weir_borrower_remove(borrower *b);

#endif
