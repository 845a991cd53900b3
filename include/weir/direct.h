/** Resources that send every request straight to CUDA. Both refuse a capturing stream. */
#ifndef WEIR_DIRECT_H
#define WEIR_DIRECT_H

#include <weir/resource.h>

typedef struct weir_cuda_options {
    size_t max_bytes;   /**< The most that may be live. Default: no limit. */
    weir_device device; /**< Default: the current device. */
} weir_cuda_options;

/**
 * `weir_cuda_create(options, &resource)`: `cudaMalloc` and `cudaFree`.
 * Each call takes microseconds, and a free waits for the whole device.
 */
#define weir_cuda_create(...) weir_cuda_create_sized(sizeof(weir_cuda_options), __VA_ARGS__)
WEIR_API weir_status weir_cuda_create_sized(size_t options_size, const weir_cuda_options *options,
                                            weir_resource **resource);

typedef struct weir_async_options {
    size_t max_bytes;   /**< The most that may be live, and CUDA's `maxSize`. Default: no limit. */
    weir_device device; /**< Default: the current device. */
} weir_async_options;

/**
 * `weir_async_create(options, &resource)`: `cudaMallocAsync` on a CUDA pool of its own, which
 * keeps freed memory until weir_trim(). That gives back only what the program has waited for.
 */
#define weir_async_create(...) weir_async_create_sized(sizeof(weir_async_options), __VA_ARGS__)
WEIR_API weir_status weir_async_create_sized(size_t options_size, const weir_async_options *options,
                                             weir_resource **resource);

#endif
