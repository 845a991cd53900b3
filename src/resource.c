/* The public calls on any resource. They check arguments once, for all resources. */
#include "src/resource.h"

weir_status weir_resource_or_default(weir_resource **resource) {
    if (unlikely(!*resource)) {
        return weir_default_of(0, resource);
    }
    return WEIR_OK;
}

weir_status weir_fail_mismatch(uintptr_t mark, size_t bytes, const request *r) {
    if (!mark_names(mark, r->owner)) {
        return FAIL(WEIR_FOREIGN_POINTER,
                    "%p came from another layer of this stack; pass the resource that allocated it",
                    r->ptr);
    }
    return FAIL(WEIR_WRONG_SIZE, "%p has %zu bytes, not %zu", r->ptr, bytes, r->bytes);
}

static inline weir_status check_size(size_t bytes) {
    if (unlikely(bytes > PTRDIFF_MAX)) {
        return FAIL(WEIR_OVERFLOW, "%zu bytes overflow the address space", bytes);
    }
    return WEIR_OK;
}

static inline weir_status allocate(weir_resource *resource, size_t bytes, size_t alignment,
                                   request_order order, weir_stream stream, void **ptr) {
    REQUIRE_ARGUMENT(ptr, "the place for the new pointer");
    *ptr = NULL;
    TRY(check_alignment(alignment));
    TRY(check_size(bytes));
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&resource));
    if (unlikely(bytes == 0)) {
        return WEIR_OK;
    }
    request r = {.bytes = bytes,
                 .alignment =
                     alignment > WEIR_DEFAULT_ALIGNMENT ? alignment : WEIR_DEFAULT_ALIGNMENT,
                 .stream = stream,
                 .owner = resource,
                 .order = order};
    TRY(resource->ops->allocate(resource, &r));
    *ptr = r.ptr;
    return WEIR_OK;
}

weir_status weir_alloc(weir_resource *resource, size_t bytes, weir_stream stream, void **ptr) {
    return allocate(resource, bytes, WEIR_DEFAULT_ALIGNMENT, ORDER_STREAM, stream, ptr);
}

weir_status weir_alloc_aligned(weir_resource *resource, size_t bytes, size_t alignment,
                               weir_stream stream, void **ptr) {
    return allocate(resource, bytes, alignment, ORDER_STREAM, stream, ptr);
}

weir_status weir_alloc_sync(weir_resource *resource, size_t bytes, void **ptr) {
    return weir_alloc_aligned_sync(resource, bytes, WEIR_DEFAULT_ALIGNMENT, ptr);
}

weir_status weir_alloc_aligned_sync(weir_resource *resource, size_t bytes, size_t alignment,
                                    void **ptr) {
    return allocate(resource, bytes, alignment, ORDER_SYNC, NULL, ptr);
}

static inline weir_status run_free(request *r) {
    if (unlikely(!r->ptr)) {
        return WEIR_OK;
    }
    TRY(weir_resource_or_default(&r->owner));
    if (process_is_over()) {
        /* The layers still see the free: a log must show it, and a tolerant one forgives it. */
        weir_resource_leave_standing(r->owner);
    }
    weir_status status = r->owner->ops->free(r->owner, r);
    if (unlikely(r->unpins)) {
        TRY(weir_release(r->owner));
    }
    return status;
}

weir_status weir_resource_free(request *r) {
    return run_free(r);
}

weir_status weir_free(weir_resource *resource, void *ptr, size_t bytes, weir_stream stream) {
    return run_free(&(request){.ptr = ptr, .bytes = bytes, .stream = stream, .owner = resource});
}

weir_status weir_free_on_origin(weir_resource *resource, void *ptr, size_t bytes,
                                weir_stream current) {
    request r = {
        .ptr = ptr, .bytes = bytes, .stream = current, .owner = resource, .on_origin = true};
    if (unlikely(weir_driver_devices > 1) && resource && stream_is_default(current) &&
        !process_is_over()) {
        /* To ask about another device's default stream would start that device. */
        int device = 0;
        TRY(weir_driver.current_device(&device));
        r.order = device == resource->device ? ORDER_STREAM : ORDER_DETACHED;
    }
    return run_free(&r);
}

weir_status weir_free_aligned(weir_resource *resource, void *ptr, size_t bytes, size_t alignment,
                              weir_stream stream) {
    TRY(check_alignment(alignment));
    return weir_free(resource, ptr, bytes, stream);
}

weir_status weir_free_sync(weir_resource *resource, void *ptr, size_t bytes) {
    return weir_resource_free(
        &(request){.ptr = ptr, .bytes = bytes, .owner = resource, .order = ORDER_SYNC});
}

weir_status weir_free_aligned_sync(weir_resource *resource, void *ptr, size_t bytes,
                                   size_t alignment) {
    TRY(check_alignment(alignment));
    return weir_free_sync(resource, ptr, bytes);
}

static weir_status move_by_copy(request *old, size_t new_bytes, void **ptr) {
    void *fresh = NULL;
    TRY(weir_alloc_aligned(old->owner, new_bytes, old->alignment, old->stream, &fresh));
    weir_status status = weir_driver.copy(
        fresh, old->ptr, old->bytes < new_bytes ? old->bytes : new_bytes, old->stream);
    if (status == WEIR_OK) {
        status = weir_resource_free(old);
    }
    if (status != WEIR_OK) {
        weir_failure failure;
        weir_failure_save(&failure);
        weir_free(old->owner, fresh, new_bytes, old->stream);
        weir_failure_restore(&failure);
        return status;
    }
    *ptr = fresh;
    return WEIR_OK;
}

weir_status weir_realloc(weir_resource *resource, void **ptr, size_t old_bytes, size_t new_bytes,
                         weir_stream stream) {
    return weir_resource_realloc(resource, ptr, old_bytes, new_bytes, WEIR_DEFAULT_ALIGNMENT,
                                 stream);
}

weir_status weir_resource_realloc(weir_resource *resource, void **ptr, size_t old_bytes,
                                  size_t new_bytes, size_t alignment, weir_stream stream) {
    REQUIRE_ARGUMENT(ptr, "the address of the pointer");
    if (!*ptr) {
        return weir_alloc_aligned(resource, new_bytes, alignment, stream, ptr);
    }
    if (new_bytes == 0) {
        TRY(weir_free(resource, *ptr, old_bytes, stream));
        *ptr = NULL;
        return WEIR_OK;
    }
    TRY(check_size(new_bytes));
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&resource));
    request r = {.ptr = *ptr,
                 .bytes = old_bytes,
                 .alignment = alignment,
                 .stream = stream,
                 .owner = resource};
    bool done = false;
    TRY(resource_resize(resource, &r, new_bytes, &done));
    if (!done) {
        return move_by_copy(&r, new_bytes, ptr);
    }
    *ptr = r.ptr;
    return WEIR_OK;
}

weir_status weir_record_stream(weir_resource *resource, void *ptr, weir_stream stream) {
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&resource));
    if (!ptr) {
        return WEIR_OK;
    }
    return resource_record_stream(
        resource,
        &(request){.ptr = ptr, .bytes = WEIR_SIZE_UNKNOWN, .stream = stream, .owner = resource});
}

static weir_status read_stats(weir_resource *resource, bool reset_peaks, weir_stats *stats) {
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&resource));
    return resource_stats(resource, reset_peaks, stats);
}

weir_status weir_get_stats_sized(size_t stats_size, weir_resource *resource, weir_stats *stats) {
    REQUIRE_ARGUMENT(stats, "the place for the statistics");
    weir_stats found = {0};
    TRY(read_stats(resource, false, &found));
    weir_write_sized(stats, stats_size, &found, sizeof found);
    return WEIR_OK;
}

weir_status weir_reset_peaks(weir_resource *resource) {
    return read_stats(resource, true, &(weir_stats){0});
}

weir_status weir_trim(weir_resource *resource, size_t keep_bytes) {
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&resource));
    return resource_trim(resource, keep_bytes);
}
