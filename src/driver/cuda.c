/* The CUDA filling of the driver table. */
#include <stdlib.h>

#include "src/driver/cuda_api.h"
#include "src/numbers.h"

static bool has(int device, CUdevice_attribute attribute) {
    int value = 0;
    return weir_cu.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS && value;
}

static bool maps_pages(int device) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = location_of(device)};
    size_t unit = 0;
    return has(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
           weir_cu.cuMemGetAllocationGranularity(
               &unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) == CUDA_SUCCESS &&
           unit && DRIVER_PAGE % unit == 0;
}

static weir_status describe(int device, int device_count, device_facts *facts) {
    TRY(CU(cuDeviceGetName, facts->name, (int)sizeof facts->name, device));
    TRY(CU(cuDeviceTotalMem, &facts->total_bytes, device));
    TRY(CU(cuDeviceGetAttribute, &facts->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
           device));
    facts->reads_pageable = has(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    facts->integrated = has(device, CU_DEVICE_ATTRIBUTE_INTEGRATED);
    facts->shares_managed = has(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    facts->maps = maps_pages(device);
    facts->exports = has(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
    facts->rdma = has(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
    for (int peer = 0; peer < device_count; peer++) {
        int reaches = 0;
        if (peer != device) {
            TRY(CU(cuDeviceCanAccessPeer, &reaches, peer, device));
        }
        facts->peers |= (uint64_t)(reaches != 0) << peer;
    }
    return WEIR_OK;
}

static weir_status start(int *device_count, device_facts facts[DRIVER_MAX_DEVICES]) {
    TRY(weir_cuda_load(device_count));
    weir_cuda_on_new_context = weir_cuda_stock_modules;
    for (int device = 0; device < *device_count; device++) {
        TRY(describe(device, *device_count, &facts[device]));
    }
    if (weir_driver_on_start) {
        weir_driver_on_start();
    }
    return WEIR_OK;
}

/* Which calls CUDA refuses there differs between drivers and streams. This one is the cheapest. */
static bool in_callback(void) {
    CUcontext context = NULL;
    return weir_cu.cuCtxGetCurrent(&context) == CUDA_ERROR_NOT_PERMITTED;
}

static weir_status free_bytes(int device, size_t *bytes) {
    size_t total = 0;
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuMemGetInfo, bytes, &total));
    return status;
}

static CUresult ask_stream(weir_stream stream, stream_identity *identity) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result =
        weir_cu.cuStreamGetCaptureInfo(stream, &capture, &identity->id, NULL, NULL, NULL);
    if (result == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_NONE) {
        identity->mode = STREAM_PLAIN;
        return weir_cu.cuStreamGetId(stream, (unsigned long long *)&identity->id);
    }
    identity->mode =
        capture == CU_STREAM_CAPTURE_STATUS_ACTIVE ? STREAM_CAPTURING : STREAM_UNUSABLE;
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ? CUDA_SUCCESS : result;
}

__attribute__((noinline)) static weir_status identify_slowly(weir_stream stream,
                                                             stream_identity *identity) {
    CUresult result = ask_stream(stream, identity);
    /* A default stream needs a current context, which a new thread lacks, as do all after a reset.
     */
    if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
        TRY(weir_cuda_bind_thread());
        result = ask_stream(stream, identity);
    }
    return cuda_check(result, "asking CUDA about the stream");
}

/* Capture comes first, because asking a capturing stream for its id invalidates the capture. */
static weir_status identify(weir_stream stream, stream_identity *identity) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    identity->mode = STREAM_PLAIN;
    if (likely(weir_cu.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
               capture == CU_STREAM_CAPTURE_STATUS_NONE &&
               weir_cu.cuStreamGetId(stream, (unsigned long long *)&identity->id) ==
                   CUDA_SUCCESS)) {
        return WEIR_OK;
    }
    return identify_slowly(stream, identity);
}

static weir_status stream_create(int device, weir_stream *stream) {
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuStreamCreate, stream, CU_STREAM_NON_BLOCKING));
    return status;
}

static weir_status stream_destroy(weir_stream stream) {
    return CU(cuStreamDestroy, stream);
}

static weir_status stream_wait(weir_stream stream) {
    weir_status status = WEIR_OK;
    RELAXED(status = CU(cuStreamSynchronize, stream));
    return status;
}

static bool stream_idle(weir_stream stream) {
    CUresult result = CUDA_SUCCESS;
    RELAXED(result = weir_cu.cuStreamQuery(stream));
    return result == CUDA_SUCCESS;
}

static weir_status stream_wait_event(weir_stream stream, driver_event event) {
    return CU(cuStreamWaitEvent, stream, event, 0);
}

typedef struct watch {
    void (*gone)(void *);
    void *argument;
} watch;

static void watch_ends(void *data) {
    watch *w = data;
    if (w->gone) {
        w->gone(w->argument);
    }
    free(w);
}

static weir_status capture_watch(weir_stream stream, void (*gone)(void *), void *argument) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;
    TRY(CU(cuStreamGetCaptureInfo, stream, &capture, NULL, &graph, NULL, NULL));
    watch *w = calloc(1, sizeof *w);
    if (!w) {
        return FAIL_HOST_MEMORY();
    }
    CUuserObject object = NULL;
    weir_status status =
        CU(cuUserObjectCreate, &object, w, watch_ends, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status != WEIR_OK) {
        free(w);
        return status;
    }
    status = CU(cuGraphRetainUserObject, graph, object, 1, 0);
    if (status == WEIR_OK) {
        *w = (watch){gone, argument}; /* Only now, so that a failure never calls it. */
    }
    weir_cu.cuUserObjectRelease(object, 1);
    return status;
}

/* A driver that has programmatic edges in graphs refuses to name their ends without their data. */
static weir_status capture_tips(weir_stream stream, const driver_node **nodes, size_t *count) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphEdgeData *edges = NULL;
    return weir_cu.capture_info_with_edges
               ? CU(capture_info_with_edges, stream, &capture, NULL, NULL, nodes, &edges, count)
               : CU(cuStreamGetCaptureInfo, stream, &capture, NULL, NULL, nodes, count);
}

static weir_status node_parents(driver_node node, driver_node *parents, size_t *count) {
    if (!weir_cu.dependencies_with_edges) {
        return CU(cuGraphNodeGetDependencies, node, parents, count);
    }
    CUgraphEdgeData *edges = parents ? malloc(*count * sizeof *edges) : NULL;
    weir_status status = CU(dependencies_with_edges, node, parents, edges, count);
    free(edges);
    return status;
}

static weir_status register_here(void *ptr, size_t bytes, uintptr_t *address) {
    CUdeviceptr found = 0;
    TRY(CU(cuMemHostRegister, ptr, bytes, CU_MEMHOSTREGISTER_DEVICEMAP));
    weir_status status = CU(cuMemHostGetDevicePointer, &found, ptr, 0);
    if (status != WEIR_OK) {
        weir_cu.cuMemHostUnregister(ptr);
    }
    *address = found;
    return status;
}

static weir_status host_register(int device, void *ptr, size_t bytes, uintptr_t *address) {
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = register_here(ptr, bytes, address));
    return status;
}

static void host_unregister(int device, void *ptr) {
    if (weir_cuda_enter(device) == WEIR_OK) {
        RELAXED(weir_cu.cuMemHostUnregister(ptr));
        weir_cuda_leave();
    }
}

static weir_status stream_write_word(weir_stream stream, uintptr_t address, uint32_t value) {
    return CU(cuStreamWriteValue32, stream, address, value, CU_STREAM_WRITE_VALUE_DEFAULT);
}

static weir_status stream_wait_word(weir_stream stream, uintptr_t address, uint32_t value) {
    return CU(cuStreamWaitValue32, stream, address, value, CU_STREAM_WAIT_VALUE_GEQ);
}

static weir_status event_create(int device, driver_event *event) {
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuEventCreate, event, CU_EVENT_DISABLE_TIMING));
    TRY(status);
    weir_cuda_note_event(device, *event);
    return WEIR_OK;
}

static void event_destroy(driver_event event) {
    weir_cuda_forget_event(event);
    weir_cu.cuEventDestroy(event);
}

static weir_status event_record(driver_event event, weir_stream stream) {
    return CU(cuEventRecord, event, stream);
}

static bool event_passed(driver_event event) {
    CUresult result = CUDA_SUCCESS;
    RELAXED(result = weir_cu.cuEventQuery(event));
    return result == CUDA_SUCCESS;
}

static weir_status event_wait(driver_event event) {
    weir_status status = WEIR_OK;
    RELAXED(status = CU(cuEventSynchronize, event));
    return status;
}

static weir_status device_alloc(int device, size_t bytes, void **ptr) {
    CUdeviceptr address = 0;
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuMemAlloc, &address, bytes));
    *ptr = (void *)address;
    return status;
}

static weir_status device_free(int device, void *ptr) {
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuMemFree, (CUdeviceptr)ptr));
    return status;
}

static weir_status pinned_alloc(int device, size_t bytes, void **ptr) {
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuMemHostAlloc, ptr, bytes,
                                  CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    return status;
}

static weir_status shared_alloc(int device, shared_kind kind, size_t bytes, void **ptr) {
    if (kind == SHARED_PINNED) {
        return pinned_alloc(device, bytes, ptr);
    }
    if (kind == SHARED_SYSTEM) {
        enum { ALIGNMENT = 256 };
        *ptr = aligned_alloc(ALIGNMENT, round_up(bytes, ALIGNMENT));
        return *ptr ? WEIR_OK : FAIL(WEIR_OUT_OF_MEMORY, "aligned_alloc failed");
    }
    CUdeviceptr address = 0;
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL));
    *ptr = (void *)address;
    return status;
}

static weir_status shared_free(int device, shared_kind kind, void *ptr) {
    if (kind == SHARED_MANAGED) {
        return device_free(device, ptr);
    }
    weir_status status = WEIR_OK;
    if (kind == SHARED_PINNED) {
        ON_DEVICE(device, status = CU(cuMemFreeHost, ptr));
    } else {
        free(ptr);
    }
    return status;
}

static weir_status locate(const void *ptr, memory_place *place) {
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    unsigned managed = 0;
    void *values[] = {&type, &managed, &place->device};
    TRY(CU(cuPointerGetAttributes, 3, names, values, (CUdeviceptr)ptr));
    if (type == 0) {
        place->kind = MEMORY_PAGEABLE;
    } else {
        place->kind = managed || type == CU_MEMORYTYPE_HOST ? MEMORY_SHARED : MEMORY_DEVICE;
    }
    return WEIR_OK;
}

static weir_status copy(void *to, const void *from, size_t bytes, weir_stream stream) {
    weir_status status = WEIR_OK;
    RELAXED(status = CU(cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
    return status;
}

static weir_status prefetch(const void *ptr, size_t bytes, int device, weir_stream stream) {
    CUresult result = CUDA_SUCCESS;
    RELAXED(result = weir_cu.cuMemPrefetchAsync((CUdeviceptr)ptr, bytes, location_of(device), 0,
                                                stream));
    /* That is CUDA's answer for memory that does not migrate. */
    return result == CUDA_ERROR_INVALID_VALUE ? WEIR_OK : cuda_check(result, "cuMemPrefetchAsync");
}

static weir_status set_bytes(void *ptr, uint8_t value, size_t bytes, weir_stream stream) {
    return CU(cuMemsetD8Async, (CUdeviceptr)ptr, value, bytes, stream);
}

static weir_status async_create(int device, size_t max_bytes, driver_pool *pool) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = location_of(device),
                                 .maxSize = max_bytes};
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU(cuMemPoolCreate, pool, &properties));
    TRY(status);
    cuuint64_t keep_all = UINT64_MAX;
    RELAXED(status =
                CU(cuMemPoolSetAttribute, *pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
    if (status != WEIR_OK) {
        RELAXED(weir_cu.cuMemPoolDestroy(*pool));
    }
    return status;
}

static void async_destroy(driver_pool pool) {
    RELAXED(weir_cu.cuMemPoolDestroy(pool));
}

static weir_status async_alloc(driver_pool pool, size_t bytes, weir_stream stream, void **ptr) {
    CUdeviceptr address = 0;
    weir_status status = WEIR_OK;
    RELAXED(status = CU(cuMemAllocFromPoolAsync, &address, bytes, pool, stream));
    *ptr = (void *)address;
    return status;
}

static weir_status async_free(driver_pool pool, void *ptr, weir_stream stream) {
    (void)pool;
    weir_status status = WEIR_OK;
    RELAXED(status = CU(cuMemFreeAsync, (CUdeviceptr)ptr, stream));
    return status;
}

static weir_status async_trim(driver_pool pool, size_t keep_bytes) {
    weir_status status = WEIR_OK;
    RELAXED(status = CU(cuMemPoolTrimTo, pool, keep_bytes));
    return status;
}

static weir_status read_held(driver_pool pool, bool reset_peak, size_t *held, size_t *peak) {
    if (reset_peak) {
        TRY(CU(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &(cuuint64_t){}));
    }
    TRY(CU(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, held));
    return CU(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, peak);
}

static weir_status async_held(driver_pool pool, bool reset_peak, size_t *held, size_t *peak) {
    weir_status status = WEIR_OK;
    RELAXED(status = read_held(pool, reset_peak, held, peak));
    return status;
}

const driver_table weir_cuda_driver = {
    .backend = WEIR_BACKEND_CUDA,
    .start = start,
    .current_device = weir_cuda_current_device,
    .enter = weir_cuda_enter,
    .leave = weir_cuda_leave,
    .context_id = weir_cuda_context_id,
    .free_bytes = free_bytes,
    .in_callback = in_callback,
    .device_wait = weir_cuda_device_wait,
    .prepare_waits = weir_cuda_prepare_waits,
    .device_mark = weir_cuda_device_mark,
    .device_mark_passed = weir_cuda_device_mark_passed,
    .identify = identify,
    .stream_device = weir_cuda_stream_device,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_wait = stream_wait,
    .stream_idle = stream_idle,
    .stream_wait_event = stream_wait_event,
    .capture_watch = capture_watch,
    .capture_tips = capture_tips,
    .node_parents = node_parents,
    .host_register = host_register,
    .host_unregister = host_unregister,
    .stream_write_word = stream_write_word,
    .stream_wait_word = stream_wait_word,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_passed = event_passed,
    .event_wait = event_wait,
    .device_alloc = device_alloc,
    .device_free = device_free,
    .pinned_alloc = pinned_alloc,
    .shared_alloc = shared_alloc,
    .shared_free = shared_free,
    .prefetch = prefetch,
    .set_bytes = set_bytes,
    .locate = locate,
    .copy = copy,
    .async_create = async_create,
    .async_destroy = async_destroy,
    .async_alloc = async_alloc,
    .async_free = async_free,
    .async_trim = async_trim,
    .async_held = async_held,
    .reserve = weir_cuda_reserve,
    .unreserve = weir_cuda_unreserve,
    .pages_create = weir_cuda_pages_create,
    .pages_release = weir_cuda_pages_release,
    .pages_export = weir_cuda_pages_export,
    .pages_import = weir_cuda_pages_import,
    .map = weir_cuda_map,
    .unmap = weir_cuda_unmap,
    .sanitized = weir_cuda_sanitized,
    .sanitizer_add_heap = weir_cuda_sanitizer_add_heap,
    .sanitizer_remove_heap = weir_cuda_sanitizer_remove_heap,
    .sanitizer_add_block = weir_cuda_sanitizer_add_block,
    .sanitizer_remove_block = weir_cuda_sanitizer_remove_block,
    .range_push = weir_cuda_range_push,
    .range_pop = weir_cuda_range_pop,
};
