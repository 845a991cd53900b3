/* Typed allocation, and single elements. */
#include <string.h>

#include <weir/algorithms.h>
#include <weir/device_ptr.h>

#include "policies/call.h"

weir_status weir_new_untyped(weir_policy policy, void *pointer_address, size_t count,
                             size_t element_size, size_t alignment) {
    REQUIRE_ARGUMENT(pointer_address, "the place for the new pointer");
    size_t bytes = 0;
    void *ptr = NULL;
    weir_status status = weir_count_bytes(count, element_size, &bytes);
    if (status == WEIR_OK) {
        status = weir_alloc_aligned(policy.resource, bytes, alignment, policy.stream, &ptr);
    }
    memcpy(pointer_address, (const void *)&ptr, sizeof ptr);
    return status;
}

weir_status weir_delete_untyped(weir_policy policy, const void *ptr, size_t count,
                                size_t element_size) {
    size_t bytes = WEIR_SIZE_UNKNOWN;
    if (count != WEIR_SIZE_UNKNOWN) {
        TRY(weir_count_bytes(count, element_size, &bytes));
    }
    return weir_free(policy.resource, (void *)ptr, bytes, policy.stream);
}

static weir_status check_element(const void *ptr, size_t index, size_t element_size,
                                 const void *value, size_t *offset) {
    REQUIRE_ARGUMENT(ptr, "the array");
    TRY(weir_count_bytes(index, element_size, offset));
    TRY(weir_driver_start());
    return weir_call_check_host(value, "the value");
}

weir_status weir_get_untyped(weir_policy policy, const void *ptr, size_t index, size_t element_size,
                             void *value) {
    size_t offset = 0;
    TRY(check_element(ptr, index, element_size, value, &offset));
    policy.nosync = false;
    policy.bound = NULL;
    return weir_copy_tagged(policy,
                            weir_array_of((const char *)ptr + offset, element_size, WEIR_OTHER), 1,
                            weir_array_of(value, element_size, WEIR_OTHER));
}

weir_status weir_set_untyped(weir_policy policy, void *ptr, size_t index, size_t element_size,
                             const void *value) {
    size_t offset = 0;
    TRY(check_element(ptr, index, element_size, value, &offset));
    return weir_fill_tagged(weir_bounded(policy, NULL),
                            weir_array_of((char *)ptr + offset, element_size, WEIR_OTHER), 1,
                            value);
}
