/**
 * Mailboxes: mapped host words that a kernel posts to and the caller polls. That spares a waiting
 * call a copy and a stream wait, which are most of the time of a small one.
 */
#ifndef WEIR_POLICIES_MAILBOX_H
#define WEIR_POLICIES_MAILBOX_H

#include "kernels/kernels.h"

/** Makes the device's mailboxes, if it has none in its present context. */
weir_status weir_mailbox_prepare(int device);

/** Sets the launch's mailbox, serial number and ticket. */
weir_status weir_mailbox_lease(int device, kernel_launch *launch);

/** Waits for the post, or for the stream to fail. */
weir_status weir_mailbox_wait(const kernel_launch *launch, uint64_t *value);

void weir_mailbox_return(int device, const kernel_launch *launch);

#endif
