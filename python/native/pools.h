/** The one resource of each device that all frameworks allocate from. */
#ifndef WEIR_PYTHON_POOLS_H
#define WEIR_PYTHON_POOLS_H

#include <weir/library.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Kernels and textures rely on what the frameworks' own allocators give: whole units of this. */
#define FRAMEWORK_ALIGNMENT ((size_t)512)

/** A device's default resource as of the first call, since blocks must go back where they came
 * from. */
weir_status pools_take(int device, weir_resource **resource);

/** The same without fixing the choice. */
weir_status pools_peek(int device, weir_resource **resource);

/** NULL until pools_take(), and for an ordinal that names no device. */
weir_resource *pools_taken(int device);

enum { POOLS_MAX_DEVICES = 64 };

weir_status pools_allocate(int device, weir_library library, size_t bytes, weir_stream stream,
                           void **ptr);

/** For destructors, which have no caller to tell. A failed driver is reported once. */
void pools_complain(weir_status status);

/** The bytes that a request could get at most: what the device has left, and what the pool has. */
weir_status pools_room(int device, size_t *free_bytes, size_t *total_bytes);

/** A size too large to round is left for weir to refuse. */
static inline size_t framework_size(size_t bytes) {
    return bytes > PTRDIFF_MAX ? bytes : (bytes + FRAMEWORK_ALIGNMENT - 1) & -FRAMEWORK_ALIGNMENT;
}

#ifdef __cplusplus
}
#endif

#endif
