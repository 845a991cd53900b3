/*
 * As much of CUDA's runtime, driver and NVML as the allocators of PyTorch and CuPy call, so that
 * the real libraries run beside weir's host back end. Memory is the host's, and no kernel runs.
 * fake_cuda.py adds every other function, as one that does nothing.
 */

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include <cuda_runtime_api.h>

#include <weir/device.h>
#include <weir/resource.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-use-internal-linkage)

enum { HEADER_BYTES = 4096 };

static _Atomic uintptr_t next_handle = 0x10000;
static _Atomic(cudaStream_t) capturing;
static atomic_ullong capture_id;

static void *new_handle(void) {
    return (void *)(next_handle += 0x100);
}

static size_t total_bytes(void) {
    weir_device_info info = {};
    weir_get_device_info(0, &info);
    return info.total_bytes;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){.totalGlobalMem = total_bytes(),
                                          .major = 9,
                                          .pciBusID = device,
                                          .warpSize = 32,
                                          .multiProcessorCount = 132,
                                          .maxThreadsPerBlock = 1024,
                                          .maxThreadsPerMultiProcessor = 2048};
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total) {
    *free_bytes = *total = total_bytes();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **ptr, size_t bytes) {
    size_t *header = bytes > total_bytes()
                         ? MAP_FAILED
                         : mmap(NULL, HEADER_BYTES + bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (header == MAP_FAILED) {
        return cudaErrorMemoryAllocation;
    }
    *header = HEADER_BYTES + bytes;
    *ptr = (char *)header + HEADER_BYTES;
    return cudaSuccess;
}

cudaError_t cudaFree(void *ptr) {
    if (ptr) {
        size_t *header = (size_t *)((char *)ptr - HEADER_BYTES);
        munmap(header, *header);
    }
    return cudaSuccess;
}

/* As CUDA does, it refuses the pages of weir's pool. */
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *ptr) {
    *handle = (cudaIpcMemHandle_t){};
    return weir_record_stream(NULL, ptr, NULL) == WEIR_OK ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaHostAlloc(void **ptr, size_t bytes, unsigned flags) {
    (void)flags;
    return cudaMalloc(ptr, bytes);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    (void)kind, (void)stream;
    memmove(to, from, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    return cudaMemcpyAsync(to, from, bytes, kind, NULL);
}

const char *cudaGetErrorName(cudaError_t error) {
    return error == cudaErrorMemoryAllocation ? "cudaErrorMemoryAllocation" : "cudaErrorUnknown";
}

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorMemoryAllocation ? "out of memory" : "unknown error";
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    *least = 0;
    *greatest = -3;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    (void)flags, (void)priority;
    *stream = new_handle();
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    (void)flags;
    *event = new_handle();
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    (void)mode;
    capture_id++;
    capturing = stream;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    (void)stream;
    capturing = NULL;
    *graph = new_handle();
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    *status =
        stream && stream == capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
                                     size_t *count) {
    (void)graph, (void)nodes, (void)edges;
    if (count) {
        *count = 0;
    }
    if (id) {
        *id = capture_id;
    }
    return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    (void)graph, (void)nodes;
    *count = 1;
    return cudaSuccess;
}

static int do_nothing(void) {
    return 0;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
    (void)name, (void)version, (void)flags;
    *(int (**)(void))function = do_nothing;
    if (result) {
        *result = cudaDriverEntryPointSuccess;
    }
    return cudaSuccess;
}

int cuCtxGetCurrent(void **context);
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active);

int cuCtxGetCurrent(void **context) {
    *context = (void *)&next_handle;
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    *flags = (unsigned)device;
    *active = 1;
    return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-use-internal-linkage)
