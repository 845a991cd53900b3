/* NVRTC, which is loaded at the first use of an operator. */
#include "kernels/compile.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include "kernels/catalog.h"
#include "src/status.h"

// clang-format off
#define NVRTC_CALLS(X)                                                                         \
    X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) X(nvrtcGetErrorString) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)   \
    X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)
// clang-format on

enum { MOST_HEADERS = 32 };

static struct {
#define MEMBER(name) typeof(name) *name; // NOLINT(bugprone-macro-parentheses)
    NVRTC_CALLS(MEMBER)
} nvrtc;

/* The catalog lets one thread compile at a time. */
static weir_status load_nvrtc(void) {
    static void *library;
    char name[32];
    (void)snprintf(name, sizeof name, "libnvrtc.so.%d", CUDART_VERSION / 1000);
    if (!library && !(library = dlopen(name, RTLD_NOW | RTLD_LOCAL))) {
        return FAIL(WEIR_DRIVER_ERROR,
                    "an operator of your own needs NVRTC on the library path: %s", dlerror());
    }
#define LOAD(call) *(void **)&nvrtc.call = dlsym(library, #call);
    NVRTC_CALLS(LOAD)
    return WEIR_OK;
}

static weir_status fail_with_log(nvrtcProgram program, nvrtcResult result) {
    size_t size = 0;
    nvrtc.nvrtcGetProgramLogSize(program, &size);
    char *log = calloc(1, size + 1);
    if (!log) {
        return FAIL_HOST_MEMORY();
    }
    nvrtc.nvrtcGetProgramLog(program, log);
    weir_status status =
        weir_fail(result == NVRTC_ERROR_COMPILATION ? WEIR_INVALID_ARGUMENT : WEIR_DRIVER_ERROR,
                  "an operator does not compile for the GPU: %s",
                  *log ? log : nvrtc.nvrtcGetErrorString(result));
    free(log);
    return status;
}

/* The GPU's own architecture if NVRTC knows it, and else the newest one before that. */
static int closest_architecture(int architecture) {
    enum { MOST = 128 };
    int known[MOST];
    int count = 0;
    int closest = 0;
    if (nvrtc.nvrtcGetNumSupportedArchs(&count) == NVRTC_SUCCESS && count <= MOST &&
        nvrtc.nvrtcGetSupportedArchs(known) == NVRTC_SUCCESS) {
        for (int i = 0; i < count; i++) {
            closest = known[i] <= architecture && known[i] > closest ? known[i] : closest;
        }
    }
    return closest ? closest : architecture;
}

/* For a GPU that is newer than NVRTC the result is PTX, which the driver compiles in turn. */
static weir_status run_compiler(nvrtcProgram program, int architecture, char **code) {
    char target[32];
    int closest = closest_architecture(architecture);
    bool native = closest == architecture;
    (void)snprintf(target, sizeof target, "-arch=%s_%d", native ? "sm" : "compute", closest);
    /* C++20 has C's designated initializers. The diagnostics are for jumps past an initializer
     * and for narrowing, which C allows.
     */
    const char *options[] = {target,
                             "-std=c++20",
                             "-default-device",
                             "-fmad=false",
                             "-minimal",
                             "-w",
                             "-diag-suppress=546,2361,2362"};
    size_t size = 0;
    nvrtcResult result =
        nvrtc.nvrtcCompileProgram(program, sizeof options / sizeof *options, options);
    result = result == NVRTC_SUCCESS
                 ? (native ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(program, &size)
                 : result;
    if (result != NVRTC_SUCCESS) {
        return fail_with_log(program, result);
    }
    *code = malloc(size);
    if (!*code) {
        return FAIL_HOST_MEMORY();
    }
    (native ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(program, *code);
    return WEIR_OK;
}

weir_status weir_kernel_build(const char *name, kernel_operators operators, int architecture,
                              char **code) {
    TRY(load_nvrtc());
    const char *names[MOST_HEADERS];
    const char *texts[MOST_HEADERS];
    int count = 0;
    for (; weir_device_headers[count].name; count++) {
        names[count] = weir_device_headers[count].name;
        texts[count] = weir_device_headers[count].text;
    }
    char *source = NULL;
    TRY(weir_kernel_source(name, operators, &source));
    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&program, source, "weir", count, texts, names);
    free(source);
    if (result != NVRTC_SUCCESS) {
        return FAIL(WEIR_DRIVER_ERROR, "NVRTC failed: %s", nvrtc.nvrtcGetErrorString(result));
    }
    weir_status status = run_compiler(program, architecture, code);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}

static cudaError_t load(const char *code, const void **function) {
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaLibrary_t library = NULL;
    cudaKernel_t kernel = NULL;
    cudaError_t error = cudaLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0);
    error = error == cudaSuccess ? cudaLibraryGetKernel(&kernel, library, "weir_kernel") : error;
    cudaThreadExchangeStreamCaptureMode(&mode);
    *function = kernel;
    return error;
}

weir_status weir_kernel_compile(const char *name, kernel_operators operators, int device,
                                const void **function) {
    int major = 0;
    int minor = 0;
    cudaError_t error = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    error = error == cudaSuccess
                ? cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device)
                : error;
    TRY(weir_kernel_check((int)error, "asking for the GPU's architecture"));
    char *code = NULL;
    TRY(weir_kernel_build(name, operators, (10 * major) + minor, &code));
    error = load(code, function);
    free(code);
    return weir_kernel_check((int)error, "loading an operator's kernel");
}
