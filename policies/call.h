/** One call under a policy: its device, its checks, its scratch memory and its closing wait. */
#ifndef WEIR_POLICIES_CALL_H
#define WEIR_POLICIES_CALL_H

#include <weir/algorithms/common.h>

#include "policies/mailbox.h"
#include "src/resource.h"

enum { CALL_MOST_SCRATCH = 16 };

typedef struct call {
    weir_policy policy;
    stream_identity identity;
    int device;
    int rehearses_for; /**< If not 0, the architecture that it only compiles kernels for. */
    bool on_host;      /**< The host back end runs it. */
    bool waits;
    bool entered;
    bool queued;     /**< There is work to wait for. */
    bool polls;      /**< That work ends with posts to the mailbox. */
    bool writes_far; /**< It writes memory that is not its device's own. */
    lease lease;
    size_t scratch_count;
    struct {
        void *ptr;
        size_t bytes;
    } scratch[CALL_MOST_SCRATCH];
} call;

/** Refuses a call that must wait during a capture. After a success, weir_call_end() must follow. */
weir_status weir_call_begin(call *c, weir_policy policy, bool result_on_host);

/** Checks that the call's device can reach a range that is not empty. `name` is like "the input".
 */
weir_status weir_call_check(call *c, const void *ptr, size_t alignment, const char *name,
                            bool written);

/** Checks that the CPU can reach a value. */
weir_status weir_call_check_host(const void *ptr, const char *name);

/** Takes memory from the policy's resource, until the call ends. */
weir_status weir_call_scratch(call *c, size_t bytes, void **ptr);

/**
 * Frees the scratch memory, and makes the closing wait. Returns `status`, or a later failure.
 * On success `result` gets the bytes that the lease expects.
 */
weir_status weir_call_end(call *c, weir_status status, void *result);

#endif
