/* cudaMallocAsync on the device's own pool, told to keep its memory. */
#include <cuda_runtime_api.h>

#include "benchmarks/subject.h"

static bool allocate(void *self, size_t bytes, weir_stream stream, void **ptr) {
    (void)self;
    return cudaMallocAsync(ptr, bytes, stream) == cudaSuccess;
}

static bool deallocate(void *self, void *ptr, size_t bytes, weir_stream stream) {
    (void)self, (void)bytes;
    return cudaFreeAsync(ptr, stream) == cudaSuccess;
}

static bool create(const char *variant, allocator *made) {
    (void)variant;
    cudaMemPool_t pool = NULL;
    uint64_t keep_all = UINT64_MAX;
    bool ready =
        cudaDeviceGetDefaultMemPool(&pool, 0) == cudaSuccess &&
        cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all) == cudaSuccess;
    *made = (allocator){pool, allocate, deallocate};
    return ready;
}

static void trim(allocator made) {
    cudaDeviceSynchronize();
    cudaMemPoolTrimTo(made.self, 0);
}

const subject benchmark_subject = {create, trim, trim, NULL};
