/* NVTX: ranges for profilers, and the memory calls that show pool blocks to compute-sanitizer. */
#include <stdlib.h>

#include <nvtx3/nvToolsExtMem.h>

#include "src/driver/cuda_api.h"

static nvtxDomainHandle_t domain(void) {
    static _Atomic(nvtxDomainHandle_t) known;
    if (!known) {
        known = nvtxDomainCreateA("weir"); /* The same name gives the same domain. */
    }
    return known;
}

void weir_cuda_range_push(const char *name, size_t bytes) {
    nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .payloadType = bytes ? NVTX_PAYLOAD_TYPE_UNSIGNED_INT64
                                                        : NVTX_PAYLOAD_UNKNOWN,
                                   .payload.ullValue = bytes,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
    nvtxDomainRangePushEx(domain(), &range);
}

void weir_cuda_range_pop(void) {
    nvtxDomainRangePop(domain());
}

void *weir_cuda_sanitizer_add_heap(void *ptr, size_t bytes) {
    nvtxMemVirtualRangeDesc_t range = {.size = bytes, .ptr = ptr};
    nvtxMemHeapDesc_t heap = {.extCompatID = NVTX_EXT_COMPATID_MEM,
                              .structSize = sizeof heap,
                              .usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                              .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                              .typeSpecificDescSize = sizeof range,
                              .typeSpecificDesc = &range};
    nvtxMemHeapHandle_t handle = nvtxMemHeapRegister(domain(), &heap);
    return handle == NVTX_MEM_HEAP_HANDLE_NO_TOOL ? NULL : handle;
}

void weir_cuda_sanitizer_remove_heap(void *heap) {
    nvtxMemHeapUnregister(domain(), heap);
}

void weir_cuda_sanitizer_add_block(void *heap, void *ptr, size_t bytes) {
    nvtxMemVirtualRangeDesc_t range = {.size = bytes, .ptr = ptr};
    nvtxMemRegionsRegisterBatch_t batch = {.extCompatID = NVTX_EXT_COMPATID_MEM,
                                           .structSize = sizeof batch,
                                           .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                           .heap = heap,
                                           .regionCount = 1,
                                           .regionDescElementSize = sizeof range,
                                           .regionDescElements = &range};
    nvtxMemRegionsRegister(domain(), &batch);
}

void weir_cuda_sanitizer_remove_block(void *ptr) {
    nvtxMemRegionRef_t region = {.pointer = ptr};
    nvtxMemRegionsUnregisterBatch_t batch = {.extCompatID = NVTX_EXT_COMPATID_MEM,
                                             .structSize = sizeof batch,
                                             .refType = NVTX_MEM_REGION_REF_TYPE_POINTER,
                                             .refCount = 1,
                                             .refElementSize = sizeof region,
                                             .refElements = &region};
    nvtxMemRegionsUnregister(domain(), &batch);
}

static weir_status try_a_heap(bool *accepted) {
    enum { TRIAL_BYTES = 256 };
    CUdeviceptr trial = 0;
    TRY(CU(cuMemAlloc, &trial, TRIAL_BYTES));
    void *heap = weir_cuda_sanitizer_add_heap((void *)trial, TRIAL_BYTES);
    *accepted = heap != NULL;
    if (heap) {
        weir_cuda_sanitizer_remove_heap(heap);
    }
    return CU(cuMemFree, trial);
}

static weir_status probe(int device, bool *accepted) {
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = try_a_heap(accepted));
    return status;
}

bool weir_cuda_sanitized(int device) {
    /* NVTX finds a tool through this variable. Without one there is no trial, whose free would
     * wait. */
    static _Atomic enum { UNKNOWN, ABSENT, PRESENT } tool;
    bool accepted = false;
    if (tool == UNKNOWN && getenv("NVTX_INJECTION64_PATH") && probe(device, &accepted) == WEIR_OK) {
        tool = accepted ? PRESENT : ABSENT;
    }
    return tool == PRESENT;
}
