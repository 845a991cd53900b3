/* Memory that both the CPU and the GPU reach: the pinned, managed and system resources. */
#include <weir/direct.h>

#include "resources/ledger.h"

static const char *const names[] = {
    [SHARED_PINNED] = "pinned", [SHARED_MANAGED] = "managed", [SHARED_SYSTEM] = "system"};

/* The state is a number that holds the kind and the device. */

static shared_kind kind_of(void *state) {
    return (shared_kind)((intptr_t)state / DRIVER_MAX_DEVICES);
}

static int device_of(void *state) {
    return (int)((intptr_t)state % DRIVER_MAX_DEVICES);
}

static weir_status shared_allocate(void *state, size_t bytes, size_t alignment, weir_stream stream,
                                   void **ptr) {
    (void)alignment, (void)stream;
    return ledger_explain(weir_driver.shared_alloc(device_of(state), kind_of(state), bytes, ptr),
                          names[kind_of(state)], bytes);
}

static weir_status shared_free(void *state, void *ptr, size_t bytes, size_t alignment,
                               weir_stream stream) {
    (void)bytes, (void)alignment, (void)stream;
    return weir_driver.shared_free(device_of(state), kind_of(state), ptr);
}

static weir_status create(shared_kind kind, size_t options_size, const weir_cuda_options *options,
                          weir_resource **resource) {
    ledger_source source = {
        .table = {.allocate = shared_allocate, .free = shared_free, .flags = WEIR_HOST_VISIBLE},
        .name = names[kind],
        .dies_at_reset = kind != SHARED_SYSTEM};
    TRY(weir_ledger_read_options(options_size, options, &source, resource));
    if (kind == SHARED_SYSTEM && !weir_driver_facts[source.device].reads_pageable) {
        return FAIL(WEIR_UNSUPPORTED,
                    "device %d cannot reach ordinary host memory; use pinned or managed memory",
                    source.device);
    }
    /* There the CPU would crash on touching managed memory while any kernel runs. */
    if (kind == SHARED_MANAGED && !weir_driver_facts[source.device].shares_managed) {
        kind = SHARED_PINNED;
    }
    source.state = (void *)(((intptr_t)kind * DRIVER_MAX_DEVICES) + source.device);
    return weir_ledger_create(&source, resource);
}

weir_status weir_pinned_create_sized(size_t options_size, const weir_pinned_options *options,
                                     weir_resource **resource) {
    return create(SHARED_PINNED, options_size, options, resource);
}

weir_status weir_managed_create_sized(size_t options_size, const weir_managed_options *options,
                                      weir_resource **resource) {
    return create(SHARED_MANAGED, options_size, options, resource);
}

weir_status weir_system_create_sized(size_t options_size, const weir_system_options *options,
                                     weir_resource **resource) {
    return create(SHARED_SYSTEM, options_size, options, resource);
}
