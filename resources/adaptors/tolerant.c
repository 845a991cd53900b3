/* The shutdown-tolerant adaptor. */
#include "resources/adaptors/adaptor.h"

static weir_status tolerant_free(weir_resource *self, request *r) {
    weir_status status = pass_free(self, r);
    return status == WEIR_SHUTDOWN ? WEIR_OK : status;
}

weir_status weir_shutdown_tolerant_create(weir_resource *upstream, weir_resource **resource) {
    static const resource_ops ops = {
        .allocate = pass_allocate, .free = tolerant_free, .destroy = weir_adaptor_destroy};
    return weir_adaptor_create(sizeof **resource, &ops, upstream, resource);
}
