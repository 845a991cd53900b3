/* NVTX ranges: the calls for programs, and the adaptor that marks each allocation and free. */
#include "resources/adaptors/adaptor.h"

weir_status weir_nvtx_push(const char *name) {
    REQUIRE_ARGUMENT(name, "the range's name");
    TRY(weir_driver_start());
    weir_driver.range_push(name, 0);
    return WEIR_OK;
}

weir_status weir_nvtx_pop(void) {
    TRY(weir_driver_start());
    weir_driver.range_pop();
    return WEIR_OK;
}

static weir_status marked_allocate(weir_resource *self, request *r) {
    weir_driver.range_push("allocate", r->bytes);
    weir_status status = pass_allocate(self, r);
    weir_driver.range_pop();
    return status;
}

static weir_status marked_free(weir_resource *self, request *r) {
    if (process_is_over()) {
        return pass_free(self, r);
    }
    weir_driver.range_push("free", r->bytes == WEIR_SIZE_UNKNOWN ? 0 : r->bytes);
    weir_status status = pass_free(self, r);
    weir_driver.range_pop();
    return status;
}

weir_status weir_nvtx_create(weir_resource *upstream, weir_resource **resource) {
    static const resource_ops ops = {
        .allocate = marked_allocate, .free = marked_free, .destroy = weir_adaptor_destroy};
    return weir_adaptor_create(sizeof **resource, &ops, upstream, resource);
}
