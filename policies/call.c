#include "policies/call.h"

#include "kernels/kernels.h"

/* The runtime then has its exit handler in place before weir's own, and so outlasts it. */
__attribute__((constructor(101))) static void start_runtime_with_driver(void) {
    weir_driver_on_start = weir_kernels_start;
}

weir_status weir_call_begin(call *c, weir_policy policy, bool result_on_host) {
    *c = (call){.policy = policy, .waits = !policy.nosync || result_on_host};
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
    c->on_host = weir_driver.backend == WEIR_BACKEND_HOST;
    return WEIR_OK;
}

static bool reaches(int device, int owner) {
    return device == owner || (weir_driver_facts[owner].peers >> device & 1);
}

/* Most arrays come from the policy's own pool, and then the driver need not be asked. */
static bool is_in_own_pool(const call *c, const void *ptr) {
    const weir_resource *r =
        c->policy.resource ? c->policy.resource : weir_default_so_far(c->device);
    return r && r->device == c->device && r->ranges && own_ranges_contain(r->ranges, ptr);
}

weir_status weir_call_check(call *c, const void *ptr, size_t alignment, const char *name,
                            bool written) {
    REQUIRE_ARGUMENT(ptr, name);
    if ((uintptr_t)ptr % alignment) {
        return FAIL(WEIR_BAD_ALIGNMENT, "%s, %p, is not aligned for its %zu-byte elements", name,
                    ptr, alignment);
    }
    if (is_in_own_pool(c, ptr)) {
        return WEIR_OK;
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
    c->writes_far |= written && (place.kind != MEMORY_DEVICE || place.device != c->device);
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

weir_status weir_call_scratch(call *c, size_t bytes, void **ptr) {
    if (c->rehearses_for) {
        alignas(16) static char never_used;
        *ptr = bytes ? &never_used : NULL;
        return WEIR_OK;
    }
    TRY(weir_resource_or_default(&c->policy.resource));
    if (c->policy.resource->device != c->device &&
        !(c->policy.resource->flags & WEIR_HOST_VISIBLE)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "the policy's stream is on device %d, and its resource on device %d", c->device,
                    c->policy.resource->device);
    }
    TRY(weir_alloc(c->policy.resource, bytes, c->policy.stream, ptr));
    c->scratch[c->scratch_count].ptr = *ptr;
    c->scratch[c->scratch_count++].bytes = bytes;
    return WEIR_OK;
}

weir_status weir_call_end(call *c, weir_status status, void *result) {
    while (c->scratch_count > 0) {
        size_t last = --c->scratch_count;
        weir_status freed = weir_free(c->policy.resource, c->scratch[last].ptr,
                                      c->scratch[last].bytes, c->policy.stream);
        status = freed != WEIR_OK ? freed : status;
    }
    weir_status waited = WEIR_OK;
    if (c->waits && c->queued && !(c->polls && weir_mailbox_poll(&c->lease))) {
        waited = weir_driver.stream_wait(c->policy.stream);
    }
    if (c->entered) {
        weir_driver.leave();
    }
    TRY(waited); /* The mailbox stays taken, since the kernel may yet post. */
    status = status == WEIR_OK && c->waits ? weir_stream_verify(c->policy.stream) : status;
    if (c->lease.words) {
        weir_mailbox_return(&c->lease, status == WEIR_OK ? result : NULL);
    }
    return status;
}
