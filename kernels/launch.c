/* Launches. Each call reports its own error, and never an earlier one. */
#include <cuda_runtime_api.h>

#include "kernels/compile.h"
#include "src/status.h"

weir_status weir_kernel_check(int cuda_error, const char *what) {
    if (likely(cuda_error == cudaSuccess)) {
        return WEIR_OK;
    }
    if (cuda_error == cudaErrorNoKernelImageForDevice ||
        cuda_error == cudaErrorUnsupportedPtxVersion) {
        return FAIL(WEIR_UNSUPPORTED,
                    "this build of weir has no kernels for this GPU and driver; it needs Turing or "
                    "later, and a gpu_arch that names the GPU");
    }
    if (cuda_error == cudaErrorInsufficientDriver) {
        return FAIL(WEIR_NO_DEVICE, "weir's algorithms need an NVIDIA driver for CUDA %d",
                    CUDART_VERSION / 1000);
    }
    return weir_fail(cuda_error == cudaErrorMemoryAllocation ? WEIR_OUT_OF_MEMORY
                                                             : WEIR_DRIVER_ERROR,
                     "%s failed: %s", what, cudaGetErrorString((cudaError_t)cuda_error));
}

void weir_kernels_start(void) {
    int count = 0;
    cudaGetDeviceCount(&count);
}

weir_status weir_kernel_launch(const void *function, kernel_grid grid, weir_stream stream,
                               const kernel_arguments *arguments) {
    if (grid.blocks > INT32_MAX) {
        return FAIL(WEIR_OVERFLOW, "the range needs %zu blocks, more than one launch can have",
                    grid.blocks);
    }
    dim3 grid_dim = {(unsigned)grid.blocks, 1, 1};
    dim3 block_dim = {grid.threads, 1, 1};
    void *passed = (void *)arguments;
    if (grid.overlaps) {
        cudaLaunchAttribute early = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                     .val.programmaticStreamSerializationAllowed = 1};
        cudaLaunchConfig_t config = {grid_dim, block_dim, 0, stream, &early, 1};
        return weir_kernel_check((int)cudaLaunchKernelExC(&config, function, &passed),
                                 "a kernel launch");
    }
    return weir_kernel_check(
        (int)cudaLaunchKernel(function, grid_dim, block_dim, &passed, 0, stream),
        "a kernel launch");
}

weir_status weir_kernel_clear(void *ptr, size_t bytes, weir_stream stream) {
    return weir_kernel_check((int)cudaMemsetAsync(ptr, 0, bytes, stream), "clearing memory");
}
