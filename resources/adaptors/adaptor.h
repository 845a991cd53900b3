/** What adaptors share. */
#ifndef WEIR_RESOURCES_ADAPTOR_H
#define WEIR_RESOURCES_ADAPTOR_H

#include <weir/adaptors.h>

#include "src/resource.h"

/** Makes a zeroed layer of `size` bytes over `upstream`, or over the default resource. */
weir_status weir_adaptor_create(size_t size, const resource_ops *ops, weir_resource *upstream,
                                weir_resource **resource);

/** Ends a constructor. After a failure it destroys the new layer, and keeps the sentence. */
weir_status weir_adaptor_finish(weir_status status, weir_resource **resource);

/** For a layer that owns nothing else. */
weir_status weir_adaptor_destroy(weir_resource *self);

/** Replaces `*resource` with the first layer from it down that has these operations. */
weir_status weir_adaptor_find(weir_resource **resource, const resource_ops *ops, const char *name);

/** Gives a new block back to the layer that it came from, and keeps the last failure's sentence. */
void weir_undo_allocation(weir_resource *from, const request *r);

static inline weir_status pass_allocate(weir_resource *self, request *r) {
    return self->upstream->ops->allocate(self->upstream, r);
}

static inline weir_status pass_free(weir_resource *self, request *r) {
    return self->upstream->ops->free(self->upstream, r);
}

/** Once CUDA is gone a free cannot succeed, but the program has done its part. */
static inline bool counts_as_freed(weir_status status) {
    return status == WEIR_OK || status == WEIR_SHUTDOWN;
}

/** A lock may be held for ever there, so layers that have one stand aside. */
static inline bool in_forked_child(void) {
    return process_is_over() && weir_process_state == PROCESS_FORKED;
}

#endif
