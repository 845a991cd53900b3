/** Resources that send every request straight to CUDA or the host. All refuse a capturing stream.
 */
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
    /** A `cudaMemPool_t` of `device` to use as it is. It must outlive the resource and its blocks.
     * Default: a pool of its own. */
    struct CUmemPoolHandle_st *cuda_pool;
} weir_async_options;

/**
 * `weir_async_create(options, &resource)`: `cudaMallocAsync` on a CUDA pool. One of its own
 * keeps freed memory until weir_trim(), which gives back only what the program has waited for.
 * Destroying that pool waits for the device.
 */
#define weir_async_create(...) weir_async_create_sized(sizeof(weir_async_options), __VA_ARGS__)
WEIR_API weir_status weir_async_create_sized(size_t options_size, const weir_async_options *options,
                                             weir_resource **resource);

/*
 * Memory that the CPU can use too, at once and at the same address. A free waits for its stream.
 * These calls are slow, so put a pool over them.
 */

typedef weir_cuda_options weir_pinned_options, weir_managed_options, weir_system_options;

/** `weir_pinned_create(options, &resource)`: page-locked host memory, for fast copies. */
#define weir_pinned_create(...) weir_pinned_create_sized(sizeof(weir_pinned_options), __VA_ARGS__)
WEIR_API weir_status weir_pinned_create_sized(size_t options_size,
                                              const weir_pinned_options *options,
                                              weir_resource **resource);

/** `weir_managed_create(options, &resource)`: `cudaMallocManaged`, whose pages move on demand. */
#define weir_managed_create(...) \
    weir_managed_create_sized(sizeof(weir_managed_options), __VA_ARGS__)
WEIR_API weir_status weir_managed_create_sized(size_t options_size,
                                               const weir_managed_options *options,
                                               weir_resource **resource);

/**
 * `weir_system_create(options, &resource)`: ordinary host memory. It returns WEIR_UNSUPPORTED if
 * the device cannot reach that, which takes HMM or a coherent link such as Grace Hopper's.
 */
#define weir_system_create(...) weir_system_create_sized(sizeof(weir_system_options), __VA_ARGS__)
WEIR_API weir_status weir_system_create_sized(size_t options_size,
                                              const weir_system_options *options,
                                              weir_resource **resource);

#endif
