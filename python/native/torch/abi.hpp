/**
 * The little of PyTorch's C++ that the shim uses. It is found by name at run time, so that one
 * build serves every PyTorch that has these names, with no compiler on the user's machine. A name
 * spells its parameters' types. tests/python/torch_abi.cpp checks the rest against PyTorch's
 * headers.
 */
#ifndef WEIR_PYTHON_TORCH_ABI_HPP
#define WEIR_PYTHON_TORCH_ABI_HPP

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

#include <weir/stream.h>

namespace torch_abi {

using device_index = int8_t;
using deleter = void (*)(void *);
using pool_id = std::pair<unsigned long long, unsigned long long>;
using stream_filter = std::function<bool(weir_stream)>;

/** A call stack that PyTorch has gathered, and that only PyTorch can read. */
using context = std::shared_ptr<void>;

/** c10's RecordContext: for what a stack is gathered. Each includes those before it. */
enum class stacks { never, live_blocks, allocations, frees }; // NOLINT(performance-enum-size)

/** What an event of the memory history is. The shim records only these. */
enum class action { // NOLINT(performance-enum-size)
    alloc = 0,
    free_requested = 1,
    free_completed = 2,
    segment_map = 5,
    segment_unmap = 6,
    annotate = 9 /* From 2.14 on. */
};

/** A method whose type depends on the version. */
using any_method = void (*)();

constexpr int8_t device_type_cuda = 1;
constexpr int cuda_success = 0;
constexpr int cuda_out_of_memory = 2;
constexpr int cuda_device_to_device = 3;

/** Room for a c10::Error. */
constexpr size_t error_bytes = 1024;

struct allocator {
    void *const *methods;
};

struct device {
    int8_t type;
    device_index index;
};

/** c10::cuda::CUDAStream */
struct stream {
    device where;
    int64_t id;
};

/** c10::DataPtr, without its destructor. */
struct data_ptr {
    void *data;
    deleter on_delete;
    void *to_delete;
    device where;
};

struct checkpoint_delta {
    std::vector<void *> freed;
    std::vector<data_ptr> allocated;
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
#define TORCH_PLUGGABLE "5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator"
#define TORCH_REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

/** What libtorch_python and the libraries under it export. */
struct library {
    std::atomic<allocator *> *current_allocator;
    void *const *pluggable_table;
    const std::type_info *error_type, *out_of_memory_type;
    const bool *is_traced;
    void (*construct_error)(void *, source_location, std::string);
    stream (*current_stream)(device_index);
    weir_stream (*handle_of)(const stream *);
    device_index (*exchange_device)(device_index);
    device_index (*maybe_exchange_device)(device_index);
    void (*report_to_profiler)(void *, int64_t, size_t, size_t, device);
    /** A new Python list of frames for each stack. */
    std::vector<void *> (*symbolize)(std::vector<void *> &);
    int (*copy)(void *, const void *, size_t, int, weir_stream);
    int (*copy_between)(void *, int, const void *, int, size_t, weir_stream);
    int (*cuda_malloc)(void **, size_t);
    int (*cuda_free)(void *);
};

#define TORCH_SYMBOLS(X)                                                                \
    X(current_allocator, "_ZN3c104cuda20CUDACachingAllocator9allocatorE")               \
    X(pluggable_table, "_ZTVN" TORCH_PLUGGABLE "E")                                     \
    X(error_type, "_ZTIN3c105ErrorE")                                                   \
    X(out_of_memory_type, "_ZTIN3c1016OutOfMemoryErrorE")                               \
    X(is_traced, "_ZN3c104impl8GPUTrace9haveStateE")                                    \
    X(construct_error, "_ZN3c105ErrorC1ENS_14SourceLocationE" TORCH_STRING)             \
    X(current_stream, "_ZN3c104cuda20getCurrentCUDAStreamEa")                           \
    X(handle_of, "_ZNK3c104cuda10CUDAStream6streamEv")                                  \
    X(exchange_device, "_ZN3c104cuda14ExchangeDeviceEa")                                \
    X(maybe_exchange_device, "_ZN3c104cuda19MaybeExchangeDeviceEa")                     \
    X(report_to_profiler, TORCH_REPORT)                                                 \
    X(symbolize, "_ZN5torch12py_symbolizeERSt6vectorIPNS_17CapturedTracebackESaIS2_EE") \
    X(copy, "cudaMemcpyAsync")                                                          \
    X(copy_between, "cudaMemcpyPeerAsync")                                              \
    X(cuda_malloc, "cudaMalloc")                                                        \
    X(cuda_free, "cudaFree")

/** The allocator's virtual methods that the shim calls or replaces. */
struct methods {
    data_ptr (*allocate)(allocator *, size_t);
    deleter (*raw_deleter)(allocator *);
    void *(*raw_alloc)(allocator *, size_t);
    void *(*raw_alloc_with_stream)(allocator *, size_t, weir_stream);
    void (*raw_delete)(allocator *, void *);
    void (*record_stream)(allocator *, const data_ptr &, stream);
    void (*empty_cache)(allocator *, pool_id);
    void (*cache_info)(allocator *, device_index, size_t *);
    void *(*get_base_allocation)(allocator *, void *, size_t *);
    double (*get_memory_fraction)(allocator *, device_index);
    void (*set_memory_fraction)(allocator *, double, device_index);
    void (*reset_peak_stats)(allocator *, device_index);
    void (*reset_accumulated_stats)(allocator *, device_index);
    void (*begin_allocate_to_pool)(allocator *, device_index, pool_id, stream_filter);
    checkpoint_delta (*set_checkpoint_pool_state)(allocator *, device_index, std::shared_ptr<void>);
    int (*memcpy_async)(allocator *, void *, int, const void *, int, size_t, weir_stream, bool);
    shareable_handle (*share_ipc_handle)(allocator *, void *);
    std::shared_ptr<void> (*get_ipc_dev_ptr)(allocator *, std::string);

    /* A PyTorch has one of these two: the second from 2.11 on. */
    void (*record_history)(allocator *, bool, context (*)(), size_t, stacks, bool);
    void (*record_history_but)(allocator *, bool, context (*)(), size_t, stacks, bool,
                               const std::vector<std::string> &);

    /* layouts.hpp has their results. From 2.11 on, a snapshot may leave out the history. */
    any_method get_device_stats, snapshot, snapshot_choosing;
};

/*
 * The caching allocator's own methods have no exported names. The pluggable allocator has the same
 * base class, so where its method stands in its table, theirs does too.
 */
#define TORCH_METHOD(name) "_ZN" TORCH_PLUGGABLE name
#define TORCH_HISTORY(place)                                                               \
    TORCH_METHOD("13recordHistoryEbPFSt10shared_ptrIN3c1015GatheredContextEEvEmNS4_" place \
                 "13RecordContextEb")

#define TORCH_METHODS(X)                                                                    \
    X(allocate, TORCH_METHOD("8allocateEm"))                                                \
    X(raw_deleter, "_ZNK" TORCH_PLUGGABLE "11raw_deleterEv")                                \
    X(raw_alloc, TORCH_METHOD("9raw_allocEm"))                                              \
    X(raw_alloc_with_stream, TORCH_METHOD("21raw_alloc_with_streamEmP11CUstream_st"))       \
    X(raw_delete, TORCH_METHOD("10raw_deleteEPv"))                                          \
    X(record_stream, TORCH_METHOD("12recordStreamERKN3c107DataPtrENS3_4cuda10CUDAStreamE")) \
    X(empty_cache, TORCH_METHOD("10emptyCacheESt4pairIyyE"))                                \
    X(cache_info, TORCH_METHOD("9cacheInfoEaPm"))                                           \
    X(get_base_allocation, TORCH_METHOD("17getBaseAllocationEPvPm"))                        \
    X(get_memory_fraction, TORCH_METHOD("17getMemoryFractionEa"))                           \
    X(set_memory_fraction, TORCH_METHOD("17setMemoryFractionEda"))                          \
    X(reset_peak_stats, TORCH_METHOD("14resetPeakStatsEa"))                                 \
    X(reset_accumulated_stats, TORCH_METHOD("21resetAccumulatedStatsEa"))                   \
    X(begin_allocate_to_pool,                                                               \
      TORCH_METHOD("19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE"))     \
    X(set_checkpoint_pool_state,                                                            \
      TORCH_METHOD("22setCheckpointPoolStateEaSt10shared_"                                  \
                   "ptrIN3c104cuda20CUDACachingAllocator14AllocatorStateEE"))               \
    X(memcpy_async, TORCH_METHOD("11memcpyAsyncEPviPKvimP11CUstream_stb"))                  \
    X(share_ipc_handle, TORCH_METHOD("14shareIpcHandleEPv"))                                \
    X(get_ipc_dev_ptr, TORCH_METHOD("12getIpcDevPtrE" TORCH_STRING))

#define TORCH_OPTIONAL_METHODS(X)                                   \
    X(get_device_stats, TORCH_METHOD("14getDeviceStatsEa"))         \
    X(snapshot, TORCH_METHOD("8snapshotESt4pairIyyE"))              \
    X(snapshot_choosing, TORCH_METHOD("8snapshotESt4pairIyyEb"))    \
    X(record_history, TORCH_HISTORY("4cuda20CUDACachingAllocator")) \
    X(record_history_but,                                           \
      TORCH_HISTORY("22CachingDeviceAllocator") "RKSt6vectorI" TORCH_STRING "SaISH_EE")

} // namespace torch_abi

#endif
