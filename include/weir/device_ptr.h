/**
 * Typed allocation, and access to single elements. Every call in weir takes both plain pointers and
 * device pointers (`weir_dev_int *` and its kin). The macros evaluate each argument once.
 */
#ifndef WEIR_DEVICE_PTR_H
#define WEIR_DEVICE_PTR_H

#include <weir/policy.h>
#include <weir/types.h>

/** The plain pointer under a device pointer. A plain pointer stays as it is. */
#define weir_raw(p) ((WEIR_RAW_TYPE_(p))(p))

/** The device pointer for a plain pointer to numbers. */
#define weir_device_cast(p) ((WEIR_WRAPPED_TYPE_(p))(p))

/**
 * `weir_new(policy, &p, count)` allocates `count` uninitialized elements from the policy's
 * resource. Like weir_delete(), it works in stream order and waits under neither policy.
 */
#define weir_new(policy, pp, count) \
    weir_new_untyped(policy, (void *)(pp), count, sizeof(**(pp)), __alignof__(**(pp)))
WEIR_API weir_status weir_new_untyped(weir_policy policy, void *pointer_address, size_t count,
                                      size_t element_size, size_t alignment);

/** `weir_delete(policy, p, count)` frees what weir_new() allocated. */
#define weir_delete(policy, p, count) weir_delete_untyped(policy, p, count, sizeof(*(p)))
WEIR_API weir_status weir_delete_untyped(weir_policy policy, const void *ptr, size_t count,
                                         size_t element_size);

/** `weir_get(policy, p, i, &value)` reads `p[i]` to the host, so it always waits. */
#define weir_get(policy, p, index, value)                         \
    (WEIR_REQUIRE_SAME_(p, value), WEIR_REQUIRE_WRITABLE_(value), \
     weir_get_untyped(policy, p, index, sizeof(*(p)), value))
WEIR_API weir_status weir_get_untyped(weir_policy policy, const void *ptr, size_t index,
                                      size_t element_size, void *value);

/** `weir_set(policy, p, i, &value)` writes `p[i]`. The value is read before the call returns. */
#define weir_set(policy, p, index, ...) \
    (WEIR_REQUIRE_WRITABLE_(p),         \
     weir_set_untyped(policy, p, index, sizeof(*(p)), WEIR_VALUE_OR_NULL_(p, __VA_ARGS__)))
WEIR_API weir_status weir_set_untyped(weir_policy policy, void *ptr, size_t index,
                                      size_t element_size, const void *value);

#endif
