/* Reference counts of resources. */
#include "src/postponed.h"

/* Resources that CUDA's end left standing. Listing them keeps leak checkers quiet. */
static weir_resource *_Atomic remains;

void weir_resource_leave_standing(weir_resource *resource) {
    if (!atomic_exchange(&resource->remains, true)) {
        resource->next_remains = atomic_exchange(&remains, resource);
    }
}

void weir_resource_init(weir_resource *self, const resource_ops *ops, weir_resource *upstream) {
    *self = (weir_resource){
        .ops = ops, .upstream = weir_retain(upstream), .references = RESOURCE_UNPINNED | 1};
    if (upstream) {
        self->device = upstream->device;
        self->flags = upstream->flags;
        self->ranges = upstream->ranges;
    }
}

weir_resource *weir_retain(weir_resource *resource) {
    if (resource) {
        atomic_fetch_add_explicit(&resource->references, 1, memory_order_relaxed);
    }
    return resource;
}

/* Returns whether that was the last reference of any kind. */
static bool drop_reference(weir_resource *resource) {
    uint64_t seen = resource->references;
    while (seen & RESOURCE_UNPINNED) {
        bool last = seen == (RESOURCE_UNPINNED | 1);
        if (atomic_compare_exchange_weak(&resource->references, &seen, last ? 1 : seen - 1)) {
            if (!last) {
                return false;
            }
            resource_pin_blocks(resource, resource);
            break;
        }
    }
    return --resource->references == 0;
}

static weir_status release_owner(request *r) {
    return weir_release(r->owner);
}

weir_status weir_release(weir_resource *resource) {
    if (resource && process_is_over()) {
        weir_resource_leave_standing(resource);
        return WEIR_OK;
    }
    if (resource && weir_driver.in_callback()) {
        return weir_postpone(release_owner, &(request){.owner = resource});
    }
    weir_status status = WEIR_OK;
    while (resource && drop_reference(resource)) {
        weir_resource *upstream = resource->upstream;
        weir_status destroyed = resource->ops->destroy(resource);
        status = destroyed != WEIR_OK ? destroyed : status;
        resource = upstream;
    }
    return status;
}

void weir_release_quietly(weir_resource *resource) {
    weir_failure failure;
    weir_failure_save(&failure);
    weir_release(resource);
    weir_failure_restore(&failure);
}
