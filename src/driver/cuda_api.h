/**
 * CUDA's driver API, loaded at run time, so that the library loads without a driver.
 * The CUDA filling's files share it.
 */
#ifndef WEIR_SRC_DRIVER_CUDA_API_H
#define WEIR_SRC_DRIVER_CUDA_API_H

#include <cuda.h>
#include <cudaTypedefs.h>

#include "src/driver/driver.h"

/* Each with the version whose signature it has. cuda.h renames some, and the members follow. */
#define CUDA_CALLS(X)                           \
    X(cuCtxGetCurrent, 4000)                    \
    X(cuCtxGetDevice, 2000)                     \
    X(cuCtxGetId, 12000)                        \
    X(cuCtxPopCurrent, 4000)                    \
    X(cuCtxPushCurrent, 4000)                   \
    X(cuCtxSetCurrent, 4000)                    \
    X(cuCtxSynchronize, 2000)                   \
    X(cuDeviceCanAccessPeer, 4000)              \
    X(cuDeviceGetAttribute, 2000)               \
    X(cuDeviceGetCount, 2000)                   \
    X(cuDeviceGetName, 2000)                    \
    X(cuDevicePrimaryCtxGetState, 7000)         \
    X(cuDevicePrimaryCtxRetain, 7000)           \
    X(cuDeviceTotalMem, 3020)                   \
    X(cuDriverGetVersion, 2020)                 \
    X(cuEventCreate, 2000)                      \
    X(cuEventDestroy, 4000)                     \
    X(cuEventQuery, 2000)                       \
    X(cuEventRecord, 2000)                      \
    X(cuEventSynchronize, 2000)                 \
    X(cuGetErrorName, 6000)                     \
    X(cuGetErrorString, 6000)                   \
    X(cuGraphNodeGetDependencies, 10000)        \
    X(cuGraphRetainUserObject, 11030)           \
    X(cuInit, 2000)                             \
    X(cuLaunchHostFunc, 10000)                  \
    X(cuLinkAddData, 6050)                      \
    X(cuLinkComplete, 5050)                     \
    X(cuLinkCreate, 6050)                       \
    X(cuLinkDestroy, 5050)                      \
    X(cuMemAddressFree, 10020)                  \
    X(cuMemAddressReserve, 10020)               \
    X(cuMemAlloc, 3020)                         \
    X(cuMemAllocFromPoolAsync, 11020)           \
    X(cuMemAllocManaged, 6000)                  \
    X(cuMemCreate, 10020)                       \
    X(cuMemExportToShareableHandle, 10020)      \
    X(cuMemFree, 3020)                          \
    X(cuMemFreeAsync, 11020)                    \
    X(cuMemFreeHost, 2000)                      \
    X(cuMemGetAllocationGranularity, 10020)     \
    X(cuMemGetInfo, 3020)                       \
    X(cuMemHostAlloc, 2020)                     \
    X(cuMemHostGetDevicePointer, 3020)          \
    X(cuMemHostRegister, 6050)                  \
    X(cuMemHostUnregister, 4000)                \
    X(cuMemImportFromShareableHandle, 10020)    \
    X(cuMemMap, 10020)                          \
    X(cuMemPoolCreate, 11020)                   \
    X(cuMemPoolDestroy, 11020)                  \
    X(cuMemPoolGetAttribute, 11020)             \
    X(cuMemPoolSetAttribute, 11020)             \
    X(cuMemPoolTrimTo, 11020)                   \
    X(cuMemPrefetchAsync, 12020)                \
    X(cuMemRelease, 10020)                      \
    X(cuMemSetAccess, 10020)                    \
    X(cuMemUnmap, 10020)                        \
    X(cuMemcpyAsync, 4000)                      \
    X(cuMemsetD8Async, 3020)                    \
    X(cuModuleLoadData, 2000)                   \
    X(cuModuleUnload, 2000)                     \
    X(cuPointerGetAttributes, 7000)             \
    X(cuStreamCreate, 2000)                     \
    X(cuStreamDestroy, 4000)                    \
    X(cuStreamGetCaptureInfo, 11030)            \
    X(cuStreamGetCtx, 9020)                     \
    X(cuStreamGetId, 12000)                     \
    X(cuStreamIsCapturing, 10000)               \
    X(cuStreamQuery, 2000)                      \
    X(cuStreamSynchronize, 2000)                \
    X(cuStreamWaitEvent, 3020)                  \
    X(cuStreamWaitValue32, 11070)               \
    X(cuStreamWriteValue32, 11070)              \
    X(cuThreadExchangeStreamCaptureMode, 10010) \
    X(cuUserObjectCreate, 11030)                \
    X(cuUserObjectRelease, 11030)

typedef struct cuda_calls {
#define CUDA_MEMBER(name, version) \
    PFN_##name##_v##version name; // NOLINT(bugprone-macro-parentheses)
    CUDA_CALLS(CUDA_MEMBER)
    /* Later forms of two of those. NULL before CUDA 12.3, whose graphs' edges have no data. */
    PFN_cuStreamGetCaptureInfo_v12030 capture_info_with_edges;
    PFN_cuGraphNodeGetDependencies_v12030 dependencies_with_edges;
} cuda_calls;

extern cuda_calls weir_cu;

/** Loads the driver, fills weir_cu, and starts CUDA. */
weir_status weir_cuda_load(int *device_count);

/** Turns a failed call's result into a status and a sentence. */
weir_status weir_cuda_fail(CUresult result, const char *call);

static inline weir_status cuda_check(CUresult result, const char *call) {
    return likely(result == CUDA_SUCCESS) ? WEIR_OK : weir_cuda_fail(result, call);
}

#define CU(name, ...) cuda_check(weir_cu.name(__VA_ARGS__), #name)

/**
 * Runs a statement in relaxed capture mode. In the default mode, allocations, queries and waits
 * would invalidate any capture in the process.
 */
#define RELAXED(...)                                                \
    do {                                                            \
        CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED; \
        weir_cu.cuThreadExchangeStreamCaptureMode(&mode_);          \
        __VA_ARGS__;                                                \
        weir_cu.cuThreadExchangeStreamCaptureMode(&mode_);          \
    } while (0)

/** Runs a statement with the device current, in relaxed mode. Returns if the device cannot start.
 */
#define ON_DEVICE(device, ...)        \
    do {                              \
        TRY(weir_cuda_enter(device)); \
        RELAXED(__VA_ARGS__);         \
        weir_cuda_leave();            \
    } while (0)

static inline CUmemLocation location_of(int device) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

/** Runs when weir has just started a device's context. That is current, and has no work yet. */
extern void (*weir_cuda_on_new_context)(int device);

weir_status weir_cuda_enter(int device);
void weir_cuda_leave(void);
uint64_t weir_cuda_context_id(int device);
weir_status weir_cuda_stream_device(weir_stream stream, int *device);
weir_status weir_cuda_current_device(int *device);

/** Gives this thread the current device's context, as the runtime does at any first call. */
weir_status weir_cuda_bind_thread(void);

/* cuda_pages.c */

weir_status weir_cuda_reserve(size_t bytes, uintptr_t *address);
void weir_cuda_unreserve(uintptr_t address, size_t bytes);
weir_status weir_cuda_pages_create(int device, size_t bytes, bool rdma, driver_pages *pages);
void weir_cuda_pages_release(driver_pages pages);
weir_status weir_cuda_pages_export(driver_pages pages, int *descriptor, uint64_t *tag);
weir_status weir_cuda_pages_import(int device, int descriptor, uint64_t tag, size_t bytes,
                                   driver_pages *pages);
weir_status weir_cuda_unmap(uintptr_t address, size_t bytes);
weir_status weir_cuda_map(uintptr_t address, size_t bytes, driver_pages pages, uint64_t devices);

/* cuda_wait.c */

weir_status weir_cuda_device_wait(int device);
void weir_cuda_prepare_waits(int device);
/** The same, with the device current, in relaxed mode. */
void weir_cuda_stock_modules(int device);
weir_status weir_cuda_device_mark(int device, uint64_t *mark);
bool weir_cuda_device_mark_passed(int device, uint64_t mark, uint64_t patience_ns);
/** A wait that is not prepared starts with these events. */
void weir_cuda_note_event(int device, driver_event event);
void weir_cuda_forget_event(driver_event event);

/* cuda_nvtx.c */

bool weir_cuda_sanitized(int device);
void *weir_cuda_sanitizer_add_heap(void *ptr, size_t bytes);
void weir_cuda_sanitizer_remove_heap(void *heap);
void weir_cuda_sanitizer_add_block(void *heap, void *ptr, size_t bytes);
void weir_cuda_sanitizer_remove_block(void *ptr);
void weir_cuda_range_push(const char *name, size_t bytes);
void weir_cuda_range_pop(void);

#endif
