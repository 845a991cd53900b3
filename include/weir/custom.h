/** Resources of your own. */
#ifndef WEIR_CUSTOM_H
#define WEIR_CUSTOM_H

#include <weir/resource.h>

/** What a resource declares about itself. Adaptors inherit these from their upstream. */
enum {
    /** It may be called on a capturing stream. Otherwise weir refuses such calls for it. */
    WEIR_CAPTURE_SAFE = 1,
    /** The CPU can write its memory, so a pool must not reuse a block before its work is done. */
    WEIR_HOST_VISIBLE = 2
};

/**
 * The functions of a resource. Any thread may call them, several at once, and weir holds no lock
 * meanwhile. They report a failure with `return weir_fail(status, "...")`.
 *
 * weir keeps the books around them. They never see zero bytes, a bad alignment, a foreign pointer
 * or a wrong size, and are not called once CUDA is gone. Statistics, weir_record_stream() and
 * the `_sync` calls need no code either.
 */
typedef struct weir_custom_table {
    /** Required. `alignment` is a power of two, at least 256. */
    weir_status (*allocate)(void *state, size_t bytes, size_t alignment, weir_stream stream,
                            void **ptr);
    /** Required. Gets the size and alignment of the allocation. Work on `stream` may still use
     * the block. */
    weir_status (*free)(void *state, void *ptr, size_t bytes, size_t alignment, weir_stream stream);
    /** Optional. Called once, when the last reference and the last block are gone. */
    void (*destroy)(void *state);
    /** Optional. See weir_trim(). */
    weir_status (*trim)(void *state, size_t keep_bytes);
    /** WEIR_CAPTURE_SAFE and WEIR_HOST_VISIBLE, or 0. */
    uint64_t flags;
} weir_custom_table;

/**
 * `weir_custom_create(table, state, &resource)` copies the table. The resource belongs to the
 * current device. After a failure `destroy` has not been called, and `state` is still yours.
 */
#define weir_custom_create(...) weir_custom_create_sized(sizeof(weir_custom_table), __VA_ARGS__)
WEIR_API weir_status weir_custom_create_sized(size_t table_size, const weir_custom_table *table,
                                              void *state, weir_resource **resource);

#endif
