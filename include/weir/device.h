/** Back ends and devices. */
#ifndef WEIR_DEVICE_H
#define WEIR_DEVICE_H

#include <weir/status.h>

/** Names the device with this CUDA ordinal. Plain 0 means the calling thread's current device. */
#define WEIR_DEVICE(ordinal) ((weir_device)(ordinal) + 1)
typedef int64_t weir_device;

typedef enum weir_backend {
    WEIR_BACKEND_CUDA = 1, /**< Real GPUs. The default. */
    WEIR_BACKEND_HOST = 2  /**< Host memory, and streams that finish at once. Needs no GPU. */
} weir_backend;

/**
 * Picks the back end and starts it. This overrides the environment variable `WEIR_BACKEND`
 * (`cuda` or `host`). Once a back end has started, no other can be picked.
 */
WEIR_API weir_status weir_set_backend(weir_backend backend);

/** Starts the back end if need be, and says which it is. */
WEIR_API weir_status weir_get_backend(weir_backend *backend);

WEIR_API weir_status weir_get_device_count(int *count);

/** The CUDA ordinal of the calling thread's current device. */
WEIR_API weir_status weir_get_current_device(int *ordinal);

/** Waits for all streams of a device. Unlike `cudaDeviceSynchronize`, it breaks no capture. */
WEIR_API weir_status weir_device_wait(weir_device device);

typedef struct weir_device_info {
    char name[256];
    size_t total_bytes;
    size_t free_bytes; /**< What no process holds now. Pools' idle memory is not part of it. */
} weir_device_info;

/** `weir_get_device_info(device, &info)` describes a device, and starts it if need be. */
#define weir_get_device_info(...) weir_get_device_info_sized(sizeof(weir_device_info), __VA_ARGS__)
WEIR_API weir_status weir_get_device_info_sized(size_t info_size, weir_device device,
                                                weir_device_info *info);

#endif
