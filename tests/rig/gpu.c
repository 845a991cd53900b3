/* The rig on a real GPU. Like a program, it has a CUDA runtime of its own beside the library's. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "kernels/testing/probes.h"
#include "tests/rig/rig.h"

enum { GATES = 4096, MOST_MULTIPROCESSORS = 1024, AJAR_US = 30000 };

#define GATE_TIMEOUT_NS UINT64_C(5000000000)

struct rig_gate {
    volatile int open;
};

struct rig_graph {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
};

typedef struct mapped {
    unsigned wrong_data, gate_timeouts;
    rig_gate gates[GATES];
    volatile int hogs_started[MOST_MULTIPROCESSORS];
} mapped;

const bool rig_is_gpu = true;

static mapped *shared;
static atomic_uint next_gate;
static atomic_int openers, graphs;
static _Atomic(const char *) first_fault;

static void fault(const char *what) {
    const char *none = NULL;
    atomic_compare_exchange_strong(&first_fault, &none, what);
}

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fault(cudaGetErrorString(error));
    }
}

static void launched(bool accepted) {
    if (!accepted) {
        fault("a probe's launch failed");
    }
}

static bool prepare_context(void) {
    if (cudaHostAlloc((void **)&shared, sizeof *shared, cudaHostAllocPortable) != cudaSuccess) {
        return false;
    }
    *shared = (mapped){};
    return probe_preload();
}

bool rig_start(void) {
    /* With fewer queues than streams, a stalled stream holds up others. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess) {
        return false;
    }
    if (weir_set_backend(WEIR_BACKEND_CUDA) != WEIR_OK || !prepare_context()) {
        fprintf(stderr, "there is a GPU, but it does not start: %s\n", weir_last_error());
        exit(EXIT_FAILURE);
    }
    return true;
}

const char *rig_finish(void) {
    for (int i = 0; i < GATES; i++) {
        shared->gates[i].open = 1;
    }
    check(cudaDeviceSynchronize());
    while (openers > 0) {
        usleep(1000);
    }
    if (shared->wrong_data || shared->gate_timeouts) {
        fault(shared->gate_timeouts ? "something waited for a stalled stream"
                                    : "a block's data changed");
    }
    shared->wrong_data = shared->gate_timeouts = 0;
    const char *found = atomic_exchange(&first_fault, NULL);
    return found ? found : "";
}

/* The rig's own calls must not break another thread's capture: only weir's are on trial. */
#define check_relaxed(call)                                             \
    do {                                                                \
        enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed; \
        cudaThreadExchangeStreamCaptureMode(&mode);                     \
        check(call);                                                    \
        cudaThreadExchangeStreamCaptureMode(&mode);                     \
    } while (0)

static weir_stream make_stream(unsigned flags) {
    cudaStream_t stream = NULL;
    check_relaxed(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

weir_stream rig_stream(void) {
    return make_stream(cudaStreamNonBlocking);
}

weir_stream rig_blocking_stream(void) {
    return make_stream(cudaStreamDefault);
}

void rig_stream_destroy(weir_stream stream) {
    check_relaxed(cudaStreamDestroy(stream));
}

void rig_follow(weir_stream follower, weir_stream leader) {
    cudaEvent_t event = NULL;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    check(cudaEventRecord(event, leader));
    check(cudaStreamWaitEvent(follower, event, 0));
    check(cudaEventDestroy(event));
}

rig_gate *rig_stall(weir_stream stream) {
    rig_gate *gate = &shared->gates[next_gate++ % GATES];
    gate->open = 0;
    launched(probe_gate(stream, &gate->open, GATE_TIMEOUT_NS, &shared->gate_timeouts));
    return gate;
}

rig_gate *rig_crowd(int left_free) {
    static weir_stream stream;
    stream = stream ? stream : rig_stream();
    int blocks = 0;
    check(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
    blocks = blocks > left_free ? blocks - left_free : 1;
    rig_gate *gate = &shared->gates[next_gate++ % GATES];
    gate->open = 0;
    bool accepted = probe_hog(stream, blocks, &gate->open, shared->hogs_started,
                              4 * GATE_TIMEOUT_NS, &shared->gate_timeouts);
    launched(accepted);
    for (int i = 0; accepted && i < blocks; i++) {
        while (!shared->hogs_started[i]) {
        }
        shared->hogs_started[i] = 0;
    }
    return gate;
}

/* Tests do not link the driver, since most machines that build them have none. */
#define call_driver(name, ...)                                                          \
    do {                                                                                \
        typeof(&(name)) function = NULL;                                                \
        check(cudaGetDriverEntryPointByVersion(#name, (void **)&function, CUDA_VERSION, \
                                               cudaEnableDefault, NULL));               \
        if (!function || function(__VA_ARGS__) != CUDA_SUCCESS) {                       \
            fault(#name " failed");                                                     \
        }                                                                               \
    } while (0)

weir_stream rig_green_stream(void) {
    CUdevResource all = {};
    CUdevResource part = {};
    CUdevResourceDesc description = NULL;
    CUgreenCtx context = NULL;
    CUstream stream = NULL;
    call_driver(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
    call_driver(cuDevSmResourceSplitByCount, &part, &(unsigned){1}, &all, NULL, 0, 1);
    call_driver(cuDevResourceGenerateDesc, &description, &part, 1);
    call_driver(cuGreenCtxCreate, &context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    call_driver(cuGreenCtxStreamCreate, &stream, context, CU_STREAM_NON_BLOCKING, 0);
    return stream;
}

static void *open_soon(void *gate) {
    usleep(AJAR_US);
    rig_open(gate);
    openers--;
    return NULL;
}

void rig_leave_ajar(rig_gate *gate) {
    pthread_t thread;
    openers++;
    if (pthread_create(&thread, NULL, open_soon, gate) == 0) {
        pthread_detach(thread);
    } else {
        open_soon(gate);
    }
}

rig_gate *rig_delay(weir_stream stream) {
    rig_gate *gate = rig_stall(stream);
    rig_leave_ajar(gate);
    return gate;
}

void rig_open(rig_gate *gate) {
    gate->open = 1;
}

void rig_write(weir_stream stream, void *ptr, size_t bytes, uint8_t value) {
    launched(probe_write(stream, ptr, bytes, value));
}

void rig_expect(weir_stream stream, const void *ptr, size_t bytes, uint8_t value) {
    launched(probe_expect(stream, ptr, bytes, value, &shared->wrong_data));
}

void rig_host_write(void *ptr, size_t bytes, uint8_t value) {
    for (size_t i = 0; i < bytes; i++) {
        ((uint8_t *)ptr)[i] = (uint8_t)(value + (i % 251));
    }
}

void rig_callback(weir_stream stream, void (*function)(void *), void *argument) {
    check_relaxed(cudaLaunchHostFunc(stream, function, argument));
    check_relaxed(cudaStreamSynchronize(stream));
}

bool rig_reach_pageable(bool on) {
    (void)on;
    int reaches = 0;
    check(cudaDeviceGetAttribute(&reaches, cudaDevAttrPageableMemoryAccess, 0));
    return reaches;
}

bool rig_was_prefetched(const void *ptr, size_t bytes) {
    int device = cudaInvalidDeviceId;
    check(cudaMemRangeGetAttribute(&device, sizeof device,
                                   cudaMemRangeAttributeLastPrefetchLocation, ptr, bytes));
    return device == 0;
}

struct CUmemPoolHandle_st *rig_cuda_pool(void) {
    cudaMemPool_t pool = NULL;
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    return pool;
}

const char *rig_ranges(void) {
    return NULL;
}

void rig_capture_begin(weir_stream stream, rig_capture_mode mode) {
    static const enum cudaStreamCaptureMode modes[] = {cudaStreamCaptureModeGlobal,
                                                       cudaStreamCaptureModeThreadLocal,
                                                       cudaStreamCaptureModeRelaxed};
    check(cudaStreamBeginCapture(stream, modes[mode]));
}

static void count_graph_end(void *unused) {
    (void)unused;
    graphs--;
}

rig_graph *rig_capture_end(weir_stream stream) {
    rig_graph *made = calloc(1, sizeof *made);
    if (!made) {
        abort();
    }
    check(cudaStreamEndCapture(stream, &made->graph));
    if (made->graph) {
        cudaUserObject_t object = NULL;
        graphs++;
        check_relaxed(cudaUserObjectCreate(&object, made, count_graph_end, 1,
                                           cudaUserObjectNoDestructorSync));
        check_relaxed(cudaGraphRetainUserObject(made->graph, object, 1, cudaGraphUserObjectMove));
        check_relaxed(cudaGraphInstantiate(&made->executable, made->graph, 0));
    }
    return made;
}

void rig_launch(rig_graph *graph, weir_stream stream) {
    check_relaxed(cudaGraphLaunch(graph->executable, stream));
}

void rig_graph_destroy(rig_graph *graph) {
    check_relaxed(cudaGraphExecDestroy(graph->executable));
    check_relaxed(cudaGraphDestroy(graph->graph));
    free(graph);
}

void rig_await_graph_ends(void) {
    for (int waits = 0; graphs > 0 && waits < 5000; waits++) {
        usleep(1000);
    }
    usleep(5000); /* The same driver thread may still be calling weir's destructor. */
}

void rig_set_device(int device) {
    check(cudaSetDevice(device));
}

int rig_current_device(void) {
    int device = 0;
    check(cudaGetDevice(&device));
    return device;
}

void rig_reset_device(void) {
    check(cudaDeviceReset());
    graphs = 0;
    launched(prepare_context());
}

void rig_fail_call(unsigned n) {
    (void)n;
}

bool rig_stop_failing(void) {
    return false;
}
