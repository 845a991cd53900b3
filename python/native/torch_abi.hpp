/**
 * The little of PyTorch's C++ that the shim uses. It is found by name at run time, so that one
 * build serves every PyTorch that has these names, with no compiler on the user's machine. A name
 * spells its parameters' types. tests/python/torch_abi.cpp checks the rest against PyTorch's
 * headers.
 */
#ifndef WEIR_PYTHON_TORCH_ABI_HPP
#define WEIR_PYTHON_TORCH_ABI_HPP

#include <atomic>
#include <string>
#include <typeinfo>

#include <weir/stream.h>

namespace torch_abi {

using device_index = int8_t;

constexpr int8_t device_type_cuda = 1;

/** Room for a c10::Error. */
constexpr size_t error_bytes = 1024;

struct allocator {
    void *const *methods;
};

/** c10::cuda::CUDAStream */
struct stream {
    int8_t device_type;
    device_index device;
    int64_t id;
};

/** The start of a c10::DataPtr. */
struct data_ptr {
    void *data;
};

struct source_location {
    const char *function, *file;
    uint32_t line;
};

struct shareable_handle {
    ptrdiff_t offset;
    std::string handle;
};

#define TORCH_STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define TORCH_PLUGGABLE "N5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator"

struct library {
    std::atomic<allocator *> *current_allocator;
    void *const *pluggable_table;
    const std::type_info *error_type, *out_of_memory_type;
    void (*construct_error)(void *, source_location, std::string);
    void (*set_allocator)(int8_t, allocator *, uint8_t);
    stream (*current_stream)(device_index);
    weir_stream (*handle_of)(const stream *);
    device_index (*exchange_device)(device_index);
    device_index (*maybe_exchange_device)(device_index);
    int (*copy)(void *, const void *, size_t, int, weir_stream);
    int (*copy_between)(void *, int, const void *, int, size_t, weir_stream);
};

#define TORCH_SYMBOLS(X)                                                       \
    X(current_allocator, "_ZN3c104cuda20CUDACachingAllocator9allocatorE")      \
    X(pluggable_table, "_ZTV" TORCH_PLUGGABLE "E")                             \
    X(error_type, "_ZTIN3c105ErrorE")                                          \
    X(out_of_memory_type, "_ZTIN3c1016OutOfMemoryErrorE")                      \
    X(construct_error, "_ZN3c105ErrorC1ENS_14SourceLocationE" TORCH_STRING)    \
    X(set_allocator, "_ZN3c1012SetAllocatorENS_10DeviceTypeEPNS_9AllocatorEh") \
    X(current_stream, "_ZN3c104cuda20getCurrentCUDAStreamEa")                  \
    X(handle_of, "_ZNK3c104cuda10CUDAStream6streamEv")                         \
    X(exchange_device, "_ZN3c104cuda14ExchangeDeviceEa")                       \
    X(maybe_exchange_device, "_ZN3c104cuda19MaybeExchangeDeviceEa")            \
    X(copy, "cudaMemcpyAsync")                                                 \
    X(copy_between, "cudaMemcpyPeerAsync")

/** The pluggable allocator's methods that torch.cpp replaces, each with its own function. */
#define TORCH_METHODS(X)                                                      \
    X(record_stream, "12recordStreamERKN3c107DataPtrENS3_4cuda10CUDAStreamE") \
    X(empty_cache, "10emptyCacheESt4pairIyyE")                                \
    X(cache_info, "9cacheInfoEaPm")                                           \
    X(get_memory_fraction, "17getMemoryFractionEa")                           \
    X(set_memory_fraction, "17setMemoryFractionEda")                          \
    X(reset_peak_stats, "14resetPeakStatsEa")                                 \
    X(reset_accumulated_stats, "21resetAccumulatedStatsEa")                   \
    X(memcpy_async, "11memcpyAsyncEPviPKvimP11CUstream_stb")                  \
    X(share_ipc_handle, "14shareIpcHandleEPv")                                \
    X(get_ipc_dev_ptr, "12getIpcDevPtrE" TORCH_STRING)

} // namespace torch_abi

#endif
