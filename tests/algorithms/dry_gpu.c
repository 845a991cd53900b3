/*
 * Lets the device's side of every algorithm run without a GPU, up to the launch. Each call is made
 * as for a GPU, and then again on the host for its answer. So the tests show that every kernel
 * which a call names is prebuilt or compiles. The linker sends the calls below here.
 */
#include "tests/algorithms/dry_gpu.h"

#include <stdlib.h>
#include <string.h>

#include <cuda_runtime_api.h>

#include "policies/job.h"
#include "tests/rig/rig.h"

int dry_gpu_generation = 9;
bool dry_gpu_got_ptx;

/* Trials in these places need a GPU. */
rig_gate *rig_crowd(int left_free) {
    (void)left_free;
    abort();
}

weir_stream rig_green_stream(void) {
    abort();
}

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage,misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"

weir_status __real_weir_job_run(job *j, weir_policy policy, job_step *on_host, job_step *on_device);

static thread_local job_step *steps[2];

static weir_status both(job *j) {
    job dry = *j;
    dry.call.waits = false;
    dry.call.entered = false;
    /* Other sizes take other kernels. */
    for (size_t scale = 1;
         (dry.count || j->result.name) && scale <= 1024 && dry.count * scale <= 8 * MIB;
         scale *= 32) {
        job scaled = dry;
        scaled.a.count = scaled.count = dry.count * scale;
        TRY(weir_call_end(&scaled.call, steps[1](&scaled), NULL));
    }
    return steps[0](j);
}

weir_status __wrap_weir_job_run(job *j, weir_policy policy, job_step *on_host,
                                job_step *on_device) {
    steps[0] = on_host;
    steps[1] = on_device;
    return __real_weir_job_run(j, policy, both, on_device);
}

weir_status __wrap_weir_kernel_launch(const void *function, kernel_grid grid, weir_stream stream,
                                      const kernel_arguments *arguments) {
    return grid.blocks ? WEIR_OK : FAIL(WEIR_DRIVER_ERROR, "a launch has no blocks");
}

weir_status __wrap_weir_kernel_clear(void *ptr, size_t bytes, weir_stream stream) {
    return WEIR_OK;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    *value = attribute == cudaDevAttrComputeCapabilityMajor ? dry_gpu_generation : 0;
    return cudaSuccess;
}

cudaError_t __wrap_cudaLibraryLoadData(cudaLibrary_t *library, const void *code, ...) {
    dry_gpu_got_ptx = memcmp(code, "\177ELF", 4) != 0 && strstr(code, ".entry weir_kernel");
    return cudaSuccess;
}

cudaError_t __wrap_cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library,
                                        const char *name) {
    *kernel = (cudaKernel_t)name;
    return cudaSuccess;
}

cudaError_t __wrap_cudaGetKernel(cudaKernel_t *kernel, const void *function) {
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

cudaError_t __wrap_cudaFuncGetAttributes(struct cudaFuncAttributes *attributes,
                                         const void *function) {
    *attributes = (struct cudaFuncAttributes){};
    return cudaSuccess;
}

cudaError_t __wrap_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                                 int threads, size_t shared_bytes) {
    *blocks = 4;
    return cudaSuccess;
}

cudaError_t __wrap_cudaThreadExchangeStreamCaptureMode(const enum cudaStreamCaptureMode *mode) {
    return cudaSuccess;
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage,misc-unused-parameters)
