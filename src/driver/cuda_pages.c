/*
 * CUDA's virtual memory calls. They take turns: where threads made them at the same time on a full
 * card, driver 580 crashed in cuMemUnmap with a damaged host heap. The lock covers one call, so no
 * thread waits for a whole growth.
 */
#include <pthread.h>

#include "src/driver/cuda_api.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static CUresult end_turn(CUresult result) {
    pthread_mutex_unlock(&turn);
    return result;
}

#define ALONE(name, ...) (pthread_mutex_lock(&turn), end_turn(weir_cu.name(__VA_ARGS__)))
#define CU_ALONE(name, ...) cuda_check(ALONE(name, __VA_ARGS__), #name)

weir_status weir_cuda_reserve(size_t bytes, uintptr_t *address) {
    CUdeviceptr base = 0;
    TRY(CU_ALONE(cuMemAddressReserve, &base, bytes, DRIVER_PAGE, 0, 0));
    *address = base;
    return WEIR_OK;
}

void weir_cuda_unreserve(uintptr_t address, size_t bytes) {
    ALONE(cuMemAddressFree, address, bytes);
}

/* NCCL needs both properties to register memory, and they cost nothing until they are used. */
weir_status weir_cuda_pages_create(int device, size_t bytes, bool rdma, driver_pages *pages) {
    const device_facts *facts = &weir_driver_facts[device];
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          facts->exports ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                                         : CU_MEM_HANDLE_TYPE_NONE,
                                      .location = location_of(device),
                                      .allocFlags.gpuDirectRDMACapable = rdma};
    CUmemGenericAllocationHandle handle = 0;
    TRY(CU_ALONE(cuMemCreate, &handle, bytes, &properties, 0));
    *pages = handle + 1;
    return WEIR_OK;
}

void weir_cuda_pages_release(driver_pages pages) {
    ALONE(cuMemRelease, pages - 1);
}

weir_status weir_cuda_pages_export(driver_pages pages, int *descriptor, uint64_t *tag) {
    *tag = 0;
    return CU_ALONE(cuMemExportToShareableHandle, descriptor, pages - 1,
                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
}

weir_status weir_cuda_pages_import(int device, int descriptor, uint64_t tag, size_t bytes,
                                   driver_pages *pages) {
    (void)tag, (void)bytes;
    CUmemGenericAllocationHandle handle = 0;
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = CU_ALONE(cuMemImportFromShareableHandle, &handle,
                                        (void *)(intptr_t)descriptor,
                                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    *pages = handle + 1;
    return status;
}

weir_status weir_cuda_unmap(uintptr_t address, size_t bytes) {
    return CU_ALONE(cuMemUnmap, address, bytes);
}

weir_status weir_cuda_map(uintptr_t address, size_t bytes, driver_pages pages, uint64_t devices) {
    CUmemAccessDesc access[DRIVER_MAX_DEVICES];
    size_t count = 0;
    for (; devices; devices &= devices - 1) {
        access[count++] = (CUmemAccessDesc){location_of(__builtin_ctzll(devices)),
                                            CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    }
    TRY(CU_ALONE(cuMemMap, address, bytes, 0, pages - 1, 0));
    weir_status status = CU_ALONE(cuMemSetAccess, address, bytes, access, count);
    if (status != WEIR_OK) {
        ALONE(cuMemUnmap, address, bytes);
    }
    return status;
}
