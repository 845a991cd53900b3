/* Prefetching of managed memory: the call, and the adaptor that makes it for each new block. */
#include "resources/adaptors/adaptor.h"
#include "src/reclaim.h"

/* A prefetch is only a hint, so a capture goes without it. */
static weir_status prefetch(const void *ptr, size_t bytes, int device, weir_stream stream) {
    stream_identity who;
    TRY(weir_driver.identify(stream, &who));
    return who.mode == STREAM_PLAIN && weir_driver_facts[device].shares_managed
               ? weir_driver.prefetch(ptr, bytes, device, stream)
               : WEIR_OK;
}

weir_status weir_prefetch(const void *ptr, size_t bytes, weir_device device, weir_stream stream) {
    int ordinal = 0;
    TRY(weir_driver_resolve(device, &ordinal));
    if (bytes == 0) {
        return WEIR_OK;
    }
    REQUIRE_ARGUMENT(ptr, "the memory to prefetch");
    return prefetch(ptr, bytes, ordinal, stream);
}

static weir_status prefetch_and_wait(const request *r, int device) {
    weir_stream stream = NULL;
    TRY(weir_note_shortage(weir_driver.stream_create(device, &stream), device, 0));
    weir_status status = prefetch(r->ptr, r->bytes, device, stream);
    status = status == WEIR_OK ? weir_driver.stream_wait(stream) : status;
    weir_driver.stream_destroy(stream);
    return status;
}

static weir_status prefetcher_allocate(weir_resource *self, request *r) {
    TRY(pass_allocate(self, r));
    weir_status status = r->order == ORDER_STREAM
                             ? prefetch(r->ptr, r->bytes, self->device, r->stream)
                             : prefetch_and_wait(r, self->device);
    if (status != WEIR_OK) {
        weir_undo_allocation(self->upstream, r);
    }
    return status;
}

weir_status weir_prefetch_create(weir_resource *upstream, weir_resource **resource) {
    static const resource_ops ops = {
        .allocate = prefetcher_allocate, .free = pass_free, .destroy = weir_adaptor_destroy};
    return weir_adaptor_create(sizeof **resource, &ops, upstream, resource);
}
