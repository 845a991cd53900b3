#include "kernels/kernels.h"
#include "policies/call.h"

/* A failure leaves the resource NULL. The call that takes the policy then meets it again. */
static weir_policy make_policy(weir_stream stream, weir_resource *resource, bool nosync) {
    int device = 0;
    if (!resource && weir_driver_start() == WEIR_OK &&
        weir_driver.stream_device(stream, &device) == WEIR_OK) {
        weir_default_of(WEIR_DEVICE(device), &resource);
    }
    return (weir_policy){stream, resource, nosync, NULL};
}

weir_policy weir_exec_policy(weir_stream stream, weir_resource *resource) {
    return make_policy(stream, resource, false);
}

weir_policy weir_exec_policy_nosync(weir_stream stream, weir_resource *resource) {
    return make_policy(stream, resource, true);
}

weir_status weir_policy_wait(weir_policy policy) {
    return weir_stream_wait(policy.stream);
}

weir_status weir_preload(weir_policy policy) {
    call c;
    policy.nosync = true;
    TRY(weir_call_begin(&c, policy, false));
    weir_status status = c.on_host ? WEIR_OK : weir_kernels_preload();
    weir_driver.prepare_waits(c.device);
    return weir_call_end(
        &c, status == WEIR_OK && !c.on_host ? weir_mailbox_prepare(c.device) : status, NULL);
}
