#include "kernels/testing/probes.h"

#include <algorithm>

#include <cuda_runtime.h>

namespace {

constexpr unsigned threads = 256;

__device__ uint64_t now_ns() {
    uint64_t ns = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__device__ void spin(const volatile int *open, uint64_t timeout_ns, unsigned *faults) {
    uint64_t start = now_ns();
    while (!*open) {
        if (now_ns() - start > timeout_ns) {
            *faults = 1;
            return;
        }
    }
}

__global__ void gate(const volatile int *open, uint64_t timeout_ns, unsigned *faults) {
    spin(open, timeout_ns, faults);
}

/* Its shared memory keeps every other block off its multiprocessor. */
__global__ void hog(const volatile int *open, volatile int *started, uint64_t timeout_ns,
                    unsigned *faults) {
    started[blockIdx.x] = 1;
    spin(open, timeout_ns, faults);
}

__global__ void visit(uint8_t *ptr, size_t bytes, uint8_t value, unsigned *faults) {
    for (size_t i = (size_t{blockIdx.x} * threads) + threadIdx.x; i < bytes;
         i += size_t{gridDim.x} * threads) {
        auto pattern = static_cast<uint8_t>(value + (i % 251));
        if (!faults) {
            ptr[i] = pattern;
        } else if (ptr[i] != pattern) {
            *faults = 1;
        }
    }
}

bool launch_visit(weir_stream stream, const void *ptr, size_t bytes, uint8_t value,
                  unsigned *faults) {
    auto blocks = static_cast<unsigned>(std::min<size_t>((bytes / threads / 16) + 1, 1024));
    void *arguments[] = {static_cast<void *>(&ptr), &bytes, &value, static_cast<void *>(&faults)};
    return cudaLaunchKernel(reinterpret_cast<const void *>(visit), blocks, threads, arguments, 0,
                            stream) == cudaSuccess;
}

} // namespace

bool probe_preload(void) {
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(gate)) ==
               cudaSuccess &&
           cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(visit)) == cudaSuccess;
}

bool probe_gate(weir_stream stream, const volatile int *open, uint64_t timeout_ns,
                unsigned *faults) {
    void *arguments[] = {static_cast<void *>(&open), &timeout_ns, static_cast<void *>(&faults)};
    return cudaLaunchKernel(reinterpret_cast<const void *>(gate), 1, 1, arguments, 0, stream) ==
           cudaSuccess;
}

bool probe_hog(weir_stream stream, int blocks, const volatile int *open, volatile int *started,
               uint64_t timeout_ns, unsigned *faults) {
    const auto *kernel = reinterpret_cast<const void *>(hog);
    void *arguments[] = {static_cast<void *>(&open), static_cast<void *>(&started), &timeout_ns,
                         static_cast<void *>(&faults)};
    int bytes = 0;
    return cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0) ==
               cudaSuccess &&
           cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes) ==
               cudaSuccess &&
           cudaLaunchKernel(kernel, blocks, 1, arguments, bytes, stream) == cudaSuccess;
}

bool probe_write(weir_stream stream, void *ptr, size_t bytes, uint8_t value) {
    return launch_visit(stream, ptr, bytes, value, nullptr);
}

bool probe_expect(weir_stream stream, const void *ptr, size_t bytes, uint8_t value,
                  unsigned *faults) {
    return launch_visit(stream, ptr, bytes, value, faults);
}
