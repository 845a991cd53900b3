#include "policies/call.h"

#include "policies/mailbox.h"

weir_status weir_call_begin(call *c, weir_policy policy, call_result result) {
    *c = (call){.policy = policy, .waits = !policy.nosync || result == RESULT_ON_HOST};
    TRY(weir_driver_start());
    TRY(weir_driver.identify(policy.stream, &c->identity));
    if (c->identity.mode == STREAM_UNUSABLE) {
        return FAIL(WEIR_CAPTURING,
                    "stream %p cannot be used: its capture has failed, or it is the legacy stream "
                    "while another captures",
                    (void *)policy.stream);
    }
    if (c->identity.mode == STREAM_CAPTURING && c->waits) {
        return FAIL(WEIR_CAPTURING,
                    "this call waits, and stream %p is being captured; use the no-sync policy, and "
                    "the _into form for a result",
                    (void *)policy.stream);
    }
    if (weir_driver_devices > 1) {
        TRY(weir_driver.stream_device(policy.stream, &c->device));
        TRY(weir_driver.enter(c->device));
        c->entered = true;
    }
    c->launch = (kernel_launch){.stream = policy.stream,
                                .on_host = weir_driver.backend == WEIR_BACKEND_HOST,
                                .multiprocessors = weir_driver_facts[c->device].multiprocessors};
    return WEIR_OK;
}

static bool reaches(int device, int owner) {
    return device == owner || (weir_driver_facts[owner].peers >> device & 1);
}

weir_status weir_call_check(const call *c, const void *ptr, size_t alignment, const char *name) {
    REQUIRE_ARGUMENT(ptr, name);
    if ((uintptr_t)ptr % alignment) {
        return FAIL(WEIR_BAD_ALIGNMENT, "%s, %p, is not aligned for its %zu-byte elements", name,
                    ptr, alignment);
    }
    memory_place place;
    TRY(weir_driver.locate(ptr, &place));
    if (place.kind == MEMORY_PAGEABLE && !weir_driver_facts[c->device].reads_pageable) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s, %p, is not memory that this GPU can reach; allocate it from a resource, "
                    "and weir_copy() the data",
                    name, ptr);
    }
    if (place.kind == MEMORY_DEVICE && !reaches(c->device, place.device)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s, %p, is on device %d, which the stream's device %d cannot reach", name, ptr,
                    place.device, c->device);
    }
    return WEIR_OK;
}

weir_status weir_call_check_host(const void *ptr, const char *name) {
    REQUIRE_ARGUMENT(ptr, name);
    memory_place place;
    TRY(weir_driver.locate(ptr, &place));
    if (place.kind == MEMORY_DEVICE) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s, %p, is device memory; it must be on the host", name,
                    ptr);
    }
    return WEIR_OK;
}

weir_status weir_call_scratch(call *c, size_t bytes) {
    TRY(weir_resource_or_default(&c->policy.resource));
    if (c->policy.resource->device != c->device &&
        !(c->policy.resource->flags & WEIR_HOST_VISIBLE)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "the policy's stream is on device %d, and its resource on device %d", c->device,
                    c->policy.resource->device);
    }
    c->scratch_bytes = bytes;
    return weir_alloc(c->policy.resource, bytes, c->policy.stream, &c->scratch);
}

weir_status weir_call_poll(call *c) {
    return c->waits && !c->launch.on_host ? weir_mailbox_lease(c->device, &c->launch) : WEIR_OK;
}

weir_status weir_call_launched(call *c, kernel_error error) {
    c->launched = c->launched || !error;
    return error ? FAIL(WEIR_DRIVER_ERROR, "a kernel launch failed: %s", error) : WEIR_OK;
}

weir_status weir_call_end(call *c, weir_status status) {
    if (c->scratch) {
        weir_status freed =
            weir_free(c->policy.resource, c->scratch, c->scratch_bytes, c->policy.stream);
        status = freed != WEIR_OK ? freed : status;
    }
    weir_status waited = WEIR_OK;
    if (c->launch.mailbox) {
        waited = c->launched ? weir_mailbox_wait(&c->launch, &c->posted) : WEIR_OK;
        if (waited == WEIR_OK) {
            weir_mailbox_return(c->device, &c->launch); /* Otherwise the kernel may yet post. */
        }
    } else if (c->waits && c->launched) {
        waited = weir_driver.stream_wait(c->policy.stream);
    }
    if (c->entered) {
        weir_driver.leave();
    }
    return waited != WEIR_OK ? waited : status;
}
