/** One algorithm call under a policy: its device, its checks, its scratch memory and its wait. */
#ifndef WEIR_POLICIES_CALL_H
#define WEIR_POLICIES_CALL_H

#include <weir/policy.h>

#include "kernels/kernels.h"
#include "src/resource.h"

typedef struct call {
    weir_policy policy;
    stream_identity identity;
    int device;
    bool waits;
    bool entered;
    bool launched;
    kernel_launch launch;
    void *scratch;
    size_t scratch_bytes;
    uint64_t posted; /**< What the kernel sent to the mailbox. */
} call;

typedef enum call_result { RESULT_ON_DEVICE, RESULT_ON_HOST } call_result;

/** Refuses a call that must wait during a capture. After a success, weir_call_end() must follow. */
weir_status weir_call_begin(call *c, weir_policy policy, call_result result);

/** Checks that the call's device can reach a range that is not empty. `name` is as in "the input".
 */
weir_status weir_call_check(const call *c, const void *ptr, size_t alignment, const char *name);

/** Checks that the CPU can reach a value. */
weir_status weir_call_check_host(const void *ptr, const char *name);

/** Takes the call's scratch memory from the policy's resource. */
weir_status weir_call_scratch(call *c, size_t bytes);

/** In a waiting call, has the one launch that follows post to a mailbox, which is quicker. */
weir_status weir_call_poll(call *c);

/** Notes a launch's outcome. */
weir_status weir_call_launched(call *c, kernel_error error);

/** Frees the scratch memory, and makes the closing wait. Returns `status`, or a later failure. */
weir_status weir_call_end(call *c, weir_status status);

#endif
