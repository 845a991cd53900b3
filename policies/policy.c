#include "kernels/kernels.h"
#include "policies/call.h"
#include "src/reclaim.h"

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

static weir_status preload(int device) {
    TRY(weir_kernels_preload());
    return weir_mailbox_prepare(device);
}

weir_status weir_preload(weir_policy policy) {
    call c;
    policy.nosync = true;
    TRY(weir_call_begin(&c, policy, false));
    weir_status status = WEIR_OK;
    WITH_RECLAIM(status, c.device, c.on_host ? WEIR_OK : preload(c.device));
    weir_driver.prepare_waits(c.device);
    return weir_call_end(&c, status, NULL);
}
