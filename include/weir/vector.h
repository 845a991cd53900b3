/** Growable arrays in device memory. One thread at a time may change a vector. */
#ifndef WEIR_VECTOR_H
#define WEIR_VECTOR_H

#include <weir/policy.h>
#include <weir/types.h>

/** What a vector remembers. Programs may read it. */
typedef struct weir_vector_state {
    size_t capacity_bytes;
    weir_resource *resource; /**< Where the memory came from. The vector holds a reference. */
    weir_stream stream;      /**< The stream of the last resize. It may be destroyed since. */
    uint64_t stream_id;      /**< Tells that stream from a later one with the same handle. */
} weir_vector_state;

/** The type of a vector of T. All zeros is an empty vector, so it can be a global. */
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define WEIR_VECTOR(T)           \
    struct {                     \
        T *data;                 \
        size_t size;             \
        weir_vector_state state; \
    }
// NOLINTEND(bugprone-macro-parentheses)

/**
 * `weir_vector_resize(policy, &v, count, fill)` keeps the first elements, and sets new ones to
 * `*fill`, or to zero bytes if `fill` is NULL. `data` may move.
 *
 * The first memory comes from the policy's resource, and all later memory from that same one.
 * Resizing to 0 frees it, in stream order. After a failure the size and contents are unchanged.
 */
#define weir_vector_resize(policy, v, count, ...)                                             \
    weir_vector_resize_untyped(policy, v, count, sizeof(*(v)->data), __alignof__(*(v)->data), \
                               WEIR_VALUE_OR_NULL_((v)->data, __VA_ARGS__))
WEIR_API weir_status weir_vector_resize_untyped(weir_policy policy, void *vector, size_t count,
                                                size_t element_size, size_t alignment,
                                                const void *fill);

/**
 * `weir_vector_destroy(&v)` frees the memory, behind the work on the vector's stream, and leaves
 * an empty vector. It is safe after that stream is destroyed, and after CUDA has shut down.
 */
#define weir_vector_destroy(v) ((void)sizeof((v)->state), weir_vector_destroy_untyped(v))
WEIR_API weir_status weir_vector_destroy_untyped(void *vector);

#endif
