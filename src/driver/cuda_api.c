/* Loads the driver API, names its errors, and finds devices' primary contexts. */
#include "src/driver/cuda_api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

cuda_calls weir_cu;
void (*weir_cuda_on_new_context)(int device);

static _Atomic(CUcontext) contexts[DRIVER_MAX_DEVICES];

enum { OLDEST_DRIVER = 12020, DRIVER_WITH_EDGE_DATA = 12030 };

#define NO_GPU(format, ...)                                                            \
    FAIL(WEIR_NO_DEVICE,                                                               \
         "there is no usable GPU" format "; set WEIR_BACKEND=host to run without one", \
         __VA_ARGS__)

static void *find(PFN_cuGetProcAddress_v12000 lookup, const char *name, int version) {
    void *function = NULL;
    CUresult result = lookup(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    return result == CUDA_SUCCESS ? function : NULL;
}

static weir_status find_calls(void *library) {
    static const struct {
        const char *name;
        int version;
        void **function;
    } calls[] = {
#define CUDA_ROW(name, version) {#name, version, (void **)&weir_cu.name},
        CUDA_CALLS(CUDA_ROW)};
    int version = 0;
    PFN_cuGetProcAddress_v12000 lookup = NULL;
    *(void **)&lookup = dlsym(library, "cuGetProcAddress_v2");
    *(void **)&weir_cu.cuDriverGetVersion = dlsym(library, "cuDriverGetVersion");
    if (!weir_cu.cuDriverGetVersion || weir_cu.cuDriverGetVersion(&version) != CUDA_SUCCESS) {
        return NO_GPU(" (%s)", "libcuda.so.1 is not a working NVIDIA driver");
    }
    if (!lookup || version < OLDEST_DRIVER) {
        return NO_GPU(": the NVIDIA driver is for CUDA %d.%d, and weir needs one for CUDA 12.2",
                      version / 1000, version % 1000 / 10);
    }
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (!(*calls[i].function = find(lookup, calls[i].name, calls[i].version))) {
            return NO_GPU(": the NVIDIA driver lacks %s", calls[i].name);
        }
    }
    if (version >= DRIVER_WITH_EDGE_DATA) {
        *(void **)&weir_cu.capture_info_with_edges =
            find(lookup, "cuStreamGetCaptureInfo", DRIVER_WITH_EDGE_DATA);
        *(void **)&weir_cu.dependencies_with_edges =
            find(lookup, "cuGraphNodeGetDependencies", DRIVER_WITH_EDGE_DATA);
    }
    return WEIR_OK;
}

weir_status weir_cuda_load(int *device_count) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return NO_GPU(" (%s)", "no NVIDIA driver is installed");
    }
    TRY(find_calls(library));
    CUresult result = weir_cu.cuInit(0);
    result = result == CUDA_SUCCESS ? weir_cu.cuDeviceGetCount(device_count) : result;
    if (result == CUDA_ERROR_DEINITIALIZED) {
        return FAIL(WEIR_SHUTDOWN, "CUDA is gone: the process is exiting");
    }
    if (result != CUDA_SUCCESS || *device_count == 0) {
        const char *text = NULL;
        weir_cu.cuGetErrorString(result == CUDA_SUCCESS ? CUDA_ERROR_NO_DEVICE : result, &text);
        return NO_GPU(" (%s)", text ? text : "unknown error");
    }
    if (*device_count > DRIVER_MAX_DEVICES) {
        return FAIL(WEIR_NO_DEVICE,
                    "weir handles %d devices; hide some of these %d with CUDA_VISIBLE_DEVICES",
                    DRIVER_MAX_DEVICES, *device_count);
    }
    return WEIR_OK;
}

weir_status weir_cuda_fail(CUresult result, const char *call) {
    const char *name = NULL;
    const char *text = NULL;
    weir_cu.cuGetErrorName(result, &name);
    weir_cu.cuGetErrorString(result, &text);
    weir_status status = WEIR_DRIVER_ERROR;
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        status = WEIR_OUT_OF_MEMORY;
    } else if (result == CUDA_ERROR_DEINITIALIZED) {
        status = WEIR_SHUTDOWN;
    }
    return weir_fail(status, "%s failed: %s (%s)", call, text ? text : "unknown error",
                     name ? name : "no name");
}

static bool is_active(int device) {
    unsigned flags = 0;
    int active = 0;
    return weir_cu.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

/* Retaining starts the context, also after a reset. It is never released, as in the runtime. */
static weir_status retain(int device, bool is_new, CUcontext *context) {
    TRY(CU(cuDevicePrimaryCtxRetain, context, device));
    contexts[device] = *context;
    if (is_new && weir_cuda_on_new_context && weir_cu.cuCtxPushCurrent(*context) == CUDA_SUCCESS) {
        weir_cuda_on_new_context(device);
        weir_cuda_leave();
    }
    return WEIR_OK;
}

/* While one thread starts the context the others wait here, so that they launch nothing yet. */
static weir_status primary_context(int device, CUcontext *context) {
    static pthread_mutex_t turns[DRIVER_MAX_DEVICES]; /* Zeros are an unlocked mutex. */
    static atomic_bool is_starting[DRIVER_MAX_DEVICES];
    weir_status status = WEIR_OK;
    *context = contexts[device];
    if (!*context || !is_active(device) || is_starting[device]) {
        pthread_mutex_lock(&turns[device]);
        is_starting[device] = !is_active(device);
        RELAXED(status = retain(device, is_starting[device], context));
        is_starting[device] = false;
        pthread_mutex_unlock(&turns[device]);
    }
    return status;
}

weir_status weir_cuda_enter(int device) {
    CUcontext context = NULL;
    TRY(primary_context(device, &context));
    return CU(cuCtxPushCurrent, context);
}

void weir_cuda_leave(void) {
    weir_cu.cuCtxPopCurrent(NULL);
}

uint64_t weir_cuda_context_id(int device) {
    CUcontext context = contexts[device];
    unsigned long long id = 0;
    if (!is_active(device) || (!context && primary_context(device, &context) != WEIR_OK) ||
        weir_cu.cuCtxGetId(context, &id) != CUDA_SUCCESS) {
        return 0;
    }
    return id + 1;
}

weir_status weir_cuda_current_device(int *device) {
    CUcontext context = NULL;
    TRY(CU(cuCtxGetCurrent, &context));
    *device = 0; /* The runtime's choice for a thread that has made none. */
    for (int i = 0; context && i < weir_driver_devices; i++) {
        if (contexts[i] == context) {
            *device = i;
            return WEIR_OK;
        }
    }
    return context ? CU(cuCtxGetDevice, device) : WEIR_OK;
}

weir_status weir_cuda_bind_thread(void) {
    int device = 0;
    TRY(weir_cuda_current_device(&device));
    CUcontext context = NULL;
    TRY(primary_context(device, &context));
    return CU(cuCtxSetCurrent, context);
}

weir_status weir_cuda_stream_device(weir_stream stream, int *device) {
    if (weir_driver_devices == 1) {
        *device = 0;
        return WEIR_OK;
    }
    if (stream_is_default(stream)) {
        return weir_cuda_current_device(device);
    }
    CUcontext context = NULL;
    TRY(CU(cuStreamGetCtx, stream, &context));
    TRY(CU(cuCtxPushCurrent, context));
    weir_status status = weir_cuda_current_device(device);
    weir_cuda_leave();
    return status;
}
