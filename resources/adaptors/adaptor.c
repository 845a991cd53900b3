#include "resources/adaptors/adaptor.h"

#include <stdlib.h>
#include <string.h>

#include "src/numbers.h"
#include "src/spin.h"

weir_status weir_adaptor_create(size_t size, const resource_ops *ops, weir_resource *upstream,
                                weir_resource **resource) {
    TRY(weir_clear_result(resource));
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&upstream));
    *resource = aligned_alloc(CACHE_LINES_APART, round_up(size, CACHE_LINES_APART));
    if (!*resource) {
        return FAIL_HOST_MEMORY();
    }
    memset(*resource, 0, size);
    weir_resource_init(*resource, ops, upstream);
    return WEIR_OK;
}

weir_status weir_adaptor_finish(weir_status status, weir_resource **resource) {
    if (status != WEIR_OK) {
        weir_release_quietly(*resource);
        *resource = NULL;
    }
    return status;
}

weir_status weir_adaptor_destroy(weir_resource *self) {
    free(self);
    return WEIR_OK;
}

weir_status weir_adaptor_find(weir_resource **resource, const resource_ops *ops, const char *name) {
    if (in_forked_child()) {
        return FAIL_SHUTDOWN();
    }
    TRY(weir_resource_or_default(resource));
    while ((*resource)->ops != ops) {
        *resource = (*resource)->upstream;
        if (!*resource) {
            return FAIL(WEIR_INVALID_ARGUMENT, "this stack has no %s adaptor", name);
        }
    }
    return WEIR_OK;
}

void weir_undo_allocation(weir_resource *from, const request *r) {
    weir_failure failure;
    weir_failure_save(&failure);
    request undo = *r;
    from->ops->free(from, &undo);
    if (undo.unpins) {
        weir_release(undo.owner);
    }
    weir_failure_restore(&failure);
}
