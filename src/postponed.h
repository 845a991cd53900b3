/**
 * Frees and releases that come from a stream callback, where CUDA allows no call. A garbage
 * collector makes them there without anyone choosing to. A thread of weir's finishes them, and
 * closes that must not hold up their caller.
 */
#ifndef WEIR_SRC_POSTPONED_H
#define WEIR_SRC_POSTPONED_H

#include "src/resource.h"

/** Queues `call` on a copy of the request. A failure of that call goes to standard error. */
weir_status weir_postpone(weir_status (*call)(request *), const request *r);

/** Waits until the queue is empty, for two seconds at most. Returns whether it had a call. */
bool weir_postponed_wait(void);

#endif
