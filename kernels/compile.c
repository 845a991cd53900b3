/* Gets a kernel's code from the disk cache, or else from NVRTC, which is loaded only then. */
#include "kernels/compile.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <weir/compiler.h>

#include "kernels/cache.h"
#include "kernels/catalog.h"
#include "kernels/messages.h"
#include "src/status.h"

// clang-format off
#define NVRTC_CALLS(X)                                                                         \
    X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) X(nvrtcGetErrorString) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)   \
    X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)
// clang-format on

enum { MOST_HEADERS = 64 };

/* C++20 has C's designated initializers. The diagnostics are for jumps past an initializer and for
 * narrowing, which C allows. NVRTC's own cache would start the driver, and keep a second copy.
 */
#define COMMON_OPTIONS \
    "-std=c++20", "-default-device", "-minimal", "-w", "-diag-suppress=546,2361,2362", "-no-cache"

/* With the device headers and the common options, this is all that decides a kernel's code. */
typedef struct compilation {
    const char *source, *fmad_option;
    int architecture;
} compilation;

static struct {
#define MEMBER(name) typeof(name) *name; // NOLINT(bugprone-macro-parentheses)
    NVRTC_CALLS(MEMBER)
} nvrtc;

static const char *nvrtc_file_name(char name[static 32]) {
    (void)snprintf(name, 32, "libnvrtc.so.%d", CUDART_VERSION / 1000);
    return name;
}

static weir_status load_nvrtc(void) {
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
    static void *library;
    pthread_mutex_lock(&loading);
    if (!library && (library = dlopen(nvrtc_file_name((char[32]){}), RTLD_NOW | RTLD_LOCAL))) {
#define LOAD(call) *(void **)&nvrtc.call = dlsym(library, #call);
        NVRTC_CALLS(LOAD)
    }
    bool is_loaded = library != NULL;
    pthread_mutex_unlock(&loading);
    return is_loaded ? WEIR_OK
                     : FAIL(WEIR_DRIVER_ERROR,
                            "this call's kernel is not in the disk cache, and compiling it needs "
                            "NVRTC on the library path: %s",
                            dlerror());
}

static weir_status fail_with_log(nvrtcProgram program, const char *name,
                                 kernel_operators operators) {
    size_t size = 0;
    nvrtc.nvrtcGetProgramLogSize(program, &size);
    char *log = calloc(1, size + 1);
    if (!log) {
        return FAIL_HOST_MEMORY();
    }
    nvrtc.nvrtcGetProgramLog(program, log);
    weir_status status = weir_fail_with_log(log, name, operators);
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

static nvrtcResult create_program(const char *source, nvrtcProgram *program) {
    const char *names[MOST_HEADERS];
    const char *texts[MOST_HEADERS];
    int count = 0;
    for (; weir_device_headers[count].name; count++) {
        names[count] = weir_device_headers[count].name;
        texts[count] = weir_device_headers[count].text;
    }
    return nvrtc.nvrtcCreateProgram(program, source, "weir", count, texts, names);
}

/* For a GPU that is newer than NVRTC the result is PTX, which the driver compiles in turn. */
static nvrtcResult run_compiler(nvrtcProgram program, const compilation *c, char **code,
                                size_t *size) {
    char target[32];
    int closest = closest_architecture(c->architecture);
    bool native = closest == c->architecture;
    (void)snprintf(target, sizeof target, "-arch=%s_%d", native ? "sm" : "compute", closest);
    const char *options[] = {target, c->fmad_option, COMMON_OPTIONS};
    nvrtcResult result =
        nvrtc.nvrtcCompileProgram(program, sizeof options / sizeof *options, options);
    result = result == NVRTC_SUCCESS
                 ? (native ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(program, size)
                 : result;
    if (result != NVRTC_SUCCESS) {
        return result;
    }
    *code = malloc(*size);
    return *code ? (native ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(program, *code)
                 : NVRTC_ERROR_OUT_OF_MEMORY;
}

static weir_status compile(const compilation *c, const char *name, kernel_operators operators,
                           char **code, size_t *size) {
    TRY(load_nvrtc());
    nvrtcProgram program = NULL;
    nvrtcResult result = create_program(c->source, &program);
    result = result == NVRTC_SUCCESS ? run_compiler(program, c, code, size) : result;
    weir_status status = WEIR_OK;
    if (result == NVRTC_ERROR_COMPILATION) {
        status = fail_with_log(program, name, operators);
    } else if (result == NVRTC_ERROR_OUT_OF_MEMORY) {
        status = FAIL_HOST_MEMORY();
    } else if (result != NVRTC_SUCCESS) {
        status = FAIL(WEIR_DRIVER_ERROR, "NVRTC cannot compile for sm_%d: %s", c->architecture,
                      nvrtc.nvrtcGetErrorString(result));
    }
    if (program) {
        nvrtc.nvrtcDestroyProgram(&program);
    }
    if (status != WEIR_OK) {
        free(*code);
        *code = NULL;
    }
    return status;
}

/* NVRTC has one switch for a whole kernel. So it stays off if any operator there might multiply
 * and did not ask: one of the user's without the marker, or WEIR_MULTIPLIES. A histogram's exact
 * edges count on rounded products too (device/bins.h). */
static const char *fmad_option_for(const char *name, kernel_operators operators) {
    int users = 0;
    int asking = 0;
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        users += operators.at[i] != NULL;
        asking += operators.at[i] && strstr(operators.at[i]->body, WEIR_EXPANDED_TEXT_(WEIR_FUSED));
    }
    bool fuses =
        users > 0 && asking == users && !strstr(name, "multiplies<") && !strstr(name, "histogram");
    return fuses ? "-fmad=true" : "-fmad=false";
}

/* The part of the key that all kernels share. A hit does not load NVRTC, so the key has only its
 * major version, within which any version's code runs on any driver. */
static digest common_key;

static void make_common_key(void) {
    const char *texts[] = {nvrtc_file_name((char[32]){}), COMMON_OPTIONS};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        common_key = weir_digest_append(common_key, texts[i]);
    }
    for (const device_header *header = weir_device_headers; header->name; header++) {
        common_key = weir_digest_append(weir_digest_append(common_key, header->name), header->text);
    }
}

static digest key_for(const compilation *c) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_common_key);
    char options[48];
    (void)snprintf(options, sizeof options, "%d %s", c->architecture, c->fmad_option);
    return weir_digest_append(weir_digest_append(common_key, options), c->source);
}

weir_status weir_kernel_build(const char *name, kernel_operators operators, int architecture,
                              char **code) {
    *code = NULL;
    cache_folder folder;
    TRY(weir_cache_folder_find(&folder));
    char *source = NULL;
    TRY(weir_kernel_source(name, operators, &source));
    compilation c = {source, fmad_option_for(name, operators), architecture};
    digest key = key_for(&c);
    weir_status status = WEIR_OK;
    if (!(*code = weir_cache_load(&folder, key))) {
        size_t size = 0;
        status = compile(&c, name, operators, code, &size);
        if (status == WEIR_OK) {
            weir_cache_store(&folder, key, *code, size);
        }
    }
    free(source);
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
    return weir_kernel_check((int)error, "loading a compiled kernel");
}
