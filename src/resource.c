/* The public calls on any resource. They check arguments once, for all resources. */
#include "src/resource.h"

#include "src/numbers.h"
#include "src/postponed.h"
#include "src/reclaim.h"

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

__attribute__((noinline)) static weir_status retry_with_more_memory(request *r) {
    weir_status status =
        weir_postponed_wait() ? r->owner->ops->allocate(r->owner, r) : WEIR_OUT_OF_MEMORY;
    while (status == WEIR_OUT_OF_MEMORY && weir_reclaim()) {
        status = r->owner->ops->allocate(r->owner, r);
    }
    return status;
}

static inline weir_status allocate(request r, void **ptr) {
    REQUIRE_ARGUMENT(ptr, "the place for the new pointer");
    *ptr = NULL;
    TRY(check_alignment(r.alignment));
    TRY(check_size(r.bytes));
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&r.owner));
    if (unlikely(r.bytes == 0)) {
        return WEIR_OK;
    }
    r.alignment = max_of(r.alignment, WEIR_DEFAULT_ALIGNMENT);
    weir_status status = r.owner->ops->allocate(r.owner, &r);
    TRY(unlikely(status == WEIR_OUT_OF_MEMORY) ? retry_with_more_memory(&r) : status);
    *ptr = r.ptr;
    return WEIR_OK;
}

weir_status weir_alloc(weir_resource *resource, size_t bytes, weir_stream stream, void **ptr) {
    return allocate((request){.bytes = bytes,
                              .alignment = WEIR_DEFAULT_ALIGNMENT,
                              .stream = stream,
                              .owner = resource},
                    ptr);
}

weir_status weir_alloc_aligned(weir_resource *resource, size_t bytes, size_t alignment,
                               weir_stream stream, void **ptr) {
    return allocate(
        (request){.bytes = bytes, .alignment = alignment, .stream = stream, .owner = resource},
        ptr);
}

weir_status weir_alloc_sync(weir_resource *resource, size_t bytes, void **ptr) {
    return weir_alloc_aligned_sync(resource, bytes, WEIR_DEFAULT_ALIGNMENT, ptr);
}

weir_status weir_alloc_aligned_sync(weir_resource *resource, size_t bytes, size_t alignment,
                                    void **ptr) {
    return allocate(
        (request){.bytes = bytes, .alignment = alignment, .owner = resource, .order = ORDER_SYNC},
        ptr);
}

static inline weir_status check_library(weir_library library) {
    if (unlikely(library == 0 || library > WEIR_LAST_LIBRARY)) {
        return FAIL(WEIR_INVALID_ARGUMENT, "a library's number is 1 to %d, not %u",
                    WEIR_LAST_LIBRARY, library);
    }
    return WEIR_OK;
}

weir_status weir_library_alloc(weir_resource *resource, weir_library library, size_t bytes,
                               size_t alignment, weir_stream stream, void **ptr) {
    return weir_library_alloc_within(resource, library, bytes, alignment, stream, NULL, ptr);
}

// NOLINTBEGIN(readability-non-const-parameter): the pool writes to the allowance.
weir_status weir_library_alloc_within(weir_resource *resource, weir_library library, size_t bytes,
                                      size_t alignment, weir_stream stream, size_t *allowance,
                                      void **ptr) {
    TRY(check_library(library));
    if (unlikely(allowance && *allowance > PTRDIFF_MAX)) {
        return FAIL(WEIR_INVALID_ARGUMENT, "an allowance is at most PTRDIFF_MAX bytes");
    }
    return allocate((request){.bytes = bytes,
                              .alignment = alignment,
                              .stream = stream,
                              .owner = resource,
                              .allowance = allowance,
                              .library = (uint8_t)library},
                    ptr);
}
// NOLINTEND(readability-non-const-parameter)

/* A callback cannot ask which device is current, so each device's default gets a try. */
static weir_status free_through_any_default(request *r) {
    weir_status status = FAIL(WEIR_FOREIGN_POINTER, "%p is not a block of a default", r->ptr);
    for (int device = 0; device < weir_driver_devices && status == WEIR_FOREIGN_POINTER; device++) {
        r->owner = weir_default_so_far(device);
        status = r->owner ? weir_resource_free(r) : status;
    }
    return status;
}

/* By the time that the free runs, its stream's handle may be dead. */
__attribute__((noinline)) static weir_status postpone_in_callback(weir_status status, request *r) {
    if (status != WEIR_DRIVER_ERROR || process_is_over() || !weir_driver.in_callback()) {
        return status;
    }
    r->order = r->order == ORDER_STREAM ? ORDER_DETACHED : r->order;
    r->late = true;
    return weir_postpone(r->owner ? weir_resource_free : free_through_any_default, r);
}

static inline weir_status run_free(request *r) {
    if (unlikely(!r->ptr)) {
        return WEIR_OK;
    }
    weir_status status = weir_resource_or_default(&r->owner);
    if (likely(status == WEIR_OK)) {
        if (process_is_over()) {
            /* The layers still see the free: a log must show it, and a tolerant one forgives it. */
            weir_resource_leave_standing(r->owner);
        }
        status = r->owner->ops->free(r->owner, r);
    }
    if (unlikely(r->unpins)) {
        TRY(weir_release(r->owner));
    }
    return likely(status == WEIR_OK) ? WEIR_OK : postpone_in_callback(status, r);
}

weir_status weir_resource_free(request *r) {
    return run_free(r);
}

weir_status weir_free(weir_resource *resource, void *ptr, size_t bytes, weir_stream stream) {
    return run_free(&(request){.ptr = ptr, .bytes = bytes, .stream = stream, .owner = resource});
}

static inline weir_status free_on_origin(weir_resource *resource, weir_library library, void *ptr,
                                         size_t bytes, weir_stream current) {
    request r = {.ptr = ptr,
                 .bytes = bytes,
                 .stream = current,
                 .owner = resource,
                 .library = (uint8_t)library,
                 .on_origin = true};
    if (unlikely(weir_driver_devices > 1) && resource && stream_is_default(current) &&
        !process_is_over()) {
        /* To ask about another device's default stream would start that device. */
        int device = 0;
        bool is_here = weir_driver.current_device(&device) == WEIR_OK && device == resource->device;
        r.order = is_here ? ORDER_STREAM : ORDER_DETACHED;
    }
    return run_free(&r);
}

weir_status weir_free_on_origin(weir_resource *resource, void *ptr, size_t bytes,
                                weir_stream current) {
    return free_on_origin(resource, 0, ptr, bytes, current);
}

weir_status weir_library_free(weir_resource *resource, weir_library library, void *ptr,
                              size_t bytes, weir_stream current) {
    TRY(check_library(library));
    return free_on_origin(resource, library, ptr, bytes, current);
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
    weir_postponed_wait();
    return resource_stats(resource, reset_peaks, stats);
}

weir_status weir_get_stats_sized(size_t stats_size, weir_resource *resource, weir_stats *stats) {
    REQUIRE_ARGUMENT(stats, "the place for the statistics");
    weir_stats found = {};
    TRY(read_stats(resource, false, &found));
    weir_write_sized(stats, stats_size, &found, sizeof found);
    return WEIR_OK;
}

weir_status weir_reset_peaks(weir_resource *resource) {
    return read_stats(resource, true, &(weir_stats){});
}

weir_status weir_trim(weir_resource *resource, size_t keep_bytes) {
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&resource));
    weir_postponed_wait();
    return resource_trim(resource, keep_bytes);
}
