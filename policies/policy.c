#include "policies/call.h"
#include "policies/mailbox.h"

/* A failure leaves the resource NULL. The call that takes the policy then meets it again. */
static weir_policy make_policy(weir_stream stream, weir_resource *resource, bool nosync) {
    int device = 0;
    if (!resource && weir_driver_start() == WEIR_OK &&
        weir_driver.stream_device(stream, &device) == WEIR_OK) {
        resource = weir_device_default_resource(WEIR_DEVICE(device));
    }
    return (weir_policy){stream, resource, nosync};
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

static weir_status preload(const call *c) {
    kernel_error error = weir_kernel_preload_writes();
    error = error ? error : weir_kernel_preload_reductions();
    return error ? FAIL(WEIR_DRIVER_ERROR, "loading the kernels failed: %s", error)
                 : weir_mailbox_prepare(c->device);
}

weir_status weir_preload(weir_policy policy) {
    call c;
    policy.nosync = true;
    TRY(weir_call_begin(&c, policy, RESULT_ON_DEVICE));
    return weir_call_end(&c, c.launch.on_host ? WEIR_OK : preload(&c));
}
