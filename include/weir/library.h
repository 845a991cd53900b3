/**
 * Blocks of a library that has a caching allocator of its own, such as PyTorch or CuPy.
 *
 * Those allocators give a freed block to no other stream until they have waited for the device, and
 * programs lean on that: they drop an array while a side stream still reads it. These calls make
 * the same promise. A freed block may be reused at once by the same library on the stream that
 * allocated it. Any other stream or library gets it only after a wait for the whole device.
 */
#ifndef WEIR_LIBRARY_H
#define WEIR_LIBRARY_H

#include <weir/resource.h>

/** Tells libraries apart. One of your own takes a number from 128 to WEIR_LAST_LIBRARY. */
typedef uint32_t weir_library;
enum { WEIR_LIBRARY_PYTORCH = 1, WEIR_LIBRARY_CUPY = 2, WEIR_LAST_LIBRARY = 254 };

/**
 * weir_alloc_aligned() for a library. A pool waits for the device here, for a bounded time, if that
 * saves it from growing by much. Its first such call waits for running kernels, as loading one
 * does.
 */
WEIR_API weir_status weir_library_alloc(weir_resource *resource, weir_library library, size_t bytes,
                                        size_t alignment, weir_stream stream, void **ptr);

/**
 * The same, for a library that keeps its own account of what the pool holds for it. The pool grows
 * by at most `*allowance` bytes, and beyond that acts as at its limit. Also after a failure,
 * `*allowance` is less by what the pool took from the driver, and more by what it gave back.
 * PTRDIFF_MAX sets no limit. A stack with no pool leaves it unchanged.
 */
WEIR_API weir_status weir_library_alloc_within(weir_resource *resource, weir_library library,
                                               size_t bytes, size_t alignment, weir_stream stream,
                                               size_t *allowance, void **ptr);

/**
 * weir_free_on_origin() for such a block. A stack with no pool waits for the device here, as
 * cudaFree does.
 */
WEIR_API weir_status weir_library_free(weir_resource *resource, weir_library library, void *ptr,
                                       size_t bytes, weir_stream current);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define weir_library_alloc(r, library, bytes, a, s, ptr) \
    weir_library_alloc(r, library, bytes, a, weir_stream_here(s), ptr)
#define weir_library_alloc_within(r, library, bytes, a, s, allowance, ptr) \
    weir_library_alloc_within(r, library, bytes, a, weir_stream_here(s), allowance, ptr)
#define weir_library_free(r, library, ptr, bytes, s) \
    weir_library_free(r, library, ptr, bytes, weir_stream_here(s))
#endif

#endif
