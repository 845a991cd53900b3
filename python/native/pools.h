/** The one resource of each device that all frameworks allocate from, and its named regions. */
#ifndef WEIR_PYTHON_POOLS_H
#define WEIR_PYTHON_POOLS_H

#include <weir/ipc.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { POOLS_MAX_DEVICES = 64 };

/** A name, and on each device the region with that name. It lasts until exit. */
typedef struct named_region named_region;

/** NULL if host memory is short. */
named_region *pools_add_region(const char *name);

/** Makes this thread allocate in a region, or in none. Returns the one before. */
named_region *pools_enter(named_region *region);

/** A device's resource, without fixing which one that is; or a region of it, which does fix it. */
weir_status pools_find(int device, named_region *region, weir_resource **resource);

/**
 * What this thread allocates from. The first call fixes the device's resource as its default of
 * that moment, since blocks must go back where they came from.
 */
weir_status pools_choose(int device, weir_resource **resource);

/** NULL until that is fixed, and for an ordinal that names no device. */
weir_resource *pools_taken(int device);

/** weir_record_stream() for a block of any device and region. */
weir_status pools_record_stream(void *ptr, weir_stream stream);

/** weir_ipc_export() for a block of any region. */
weir_status pools_export(int device, const void *ptr, size_t bytes, weir_stream stream,
                         weir_ipc_handle *handle);

/** For destructors, which have no caller to tell. A failed driver is reported once. */
void pools_complain(weir_status status);

/** The bytes that a request could get at most: what the device has left, and what the pool has. */
weir_status pools_room(int device, size_t *free_bytes, size_t *total_bytes);

#ifdef __cplusplus
}
#endif

#endif
