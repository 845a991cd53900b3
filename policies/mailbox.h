/**
 * Mailboxes: mapped host words that a kernel posts to and the caller polls. That spares a waiting
 * call a copy and a stream wait, which are most of the time of a small one.
 */
#ifndef WEIR_POLICIES_MAILBOX_H
#define WEIR_POLICIES_MAILBOX_H

#include <weir/status.h>

typedef struct lease {
    unsigned long long *words;
    uint32_t serial; /**< The top half of each word that has arrived. */
    short ticket;    /**< The mailbox's own block counter on the device. */
    bool expects_done;
    size_t result_bytes;
} lease;

/** Makes the device's mailboxes, if it has none in its present context. */
weir_status weir_mailbox_prepare(int device);

/** Sets the words, serial number and ticket. */
weir_status weir_mailbox_lease(int device, lease *l);

/** Whether all that is expected arrived soon. If not, a stream wait must take over. */
bool weir_mailbox_poll(const lease *l);

/** Copies the result out, unless `result` is NULL. */
void weir_mailbox_return(const lease *l, void *result);

#endif
