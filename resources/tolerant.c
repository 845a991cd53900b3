/* The shutdown-tolerant adaptor. */
#include <stdlib.h>

#include <weir/adaptors.h>

#include "src/resource.h"

static weir_status tolerant_allocate(weir_resource *self, request *r) {
    return self->upstream->ops->allocate(self->upstream, r);
}

static weir_status tolerant_free(weir_resource *self, request *r) {
    weir_status status = self->upstream->ops->free(self->upstream, r);
    return status == WEIR_SHUTDOWN ? WEIR_OK : status;
}

static weir_status tolerant_destroy(weir_resource *self) {
    free(self);
    return WEIR_OK;
}

weir_status weir_shutdown_tolerant_create(weir_resource *upstream, weir_resource **resource) {
    static const resource_ops ops = {
        .allocate = tolerant_allocate, .free = tolerant_free, .destroy = tolerant_destroy};
    REQUIRE_ARGUMENT(resource, "the place for the new resource");
    *resource = NULL;
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&upstream));
    *resource = malloc(sizeof **resource);
    if (!*resource) {
        return FAIL_HOST_MEMORY();
    }
    weir_resource_init(*resource, &ops, upstream);
    return WEIR_OK;
}
