/* What python/native/torch/abi.hpp assumes, against PyTorch's own headers. */
#include <cstring>
#include <memory>
#include <type_traits>

#include <c10/core/impl/GPUTrace.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include "python/native/torch/abi.hpp"

namespace {

namespace caching = c10::cuda::CUDACachingAllocator;
using pluggable = torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;
using caching::CheckpointDelta;
using caching::RecordContext;
using caching::ShareableHandle;

/* A name spells the parameters' types, but not the result's. */
template <class Result, class... Arguments>
Result result_of(Result (pluggable::*method)(Arguments...));
template <class Result, class... Arguments>
Result result_of(Result (pluggable::*method)(Arguments...) const);
template <class Result, auto method>
constexpr bool returns = std::is_same_v<Result, decltype(result_of(method))>;

static_assert(returns<c10::DataPtr, &pluggable::allocate>);
static_assert(returns<torch_abi::deleter, &pluggable::raw_deleter>);
static_assert(returns<void *, &pluggable::raw_alloc>);
static_assert(returns<void *, &pluggable::raw_alloc_with_stream>);
static_assert(returns<void, &pluggable::raw_delete>);
static_assert(returns<void, &pluggable::emptyCache>);
static_assert(returns<void, &pluggable::cacheInfo>);
static_assert(returns<void *, &pluggable::getBaseAllocation>);
static_assert(returns<double, &pluggable::getMemoryFraction>);
static_assert(returns<void, &pluggable::setMemoryFraction>);
static_assert(returns<void, &pluggable::beginAllocateToPool>);
static_assert(returns<void, &pluggable::recordHistory>);
static_assert(returns<CheckpointDelta, &pluggable::setCheckpointPoolState>);
static_assert(returns<cudaError_t, &pluggable::memcpyAsync>);
static_assert(returns<ShareableHandle, &pluggable::shareIpcHandle>);
static_assert(returns<std::shared_ptr<void>, &pluggable::getIpcDevPtr>);

template <class Ours, class Theirs> constexpr bool equals(Ours ours, Theirs theirs) {
    return static_cast<int>(ours) == static_cast<int>(theirs);
}

static_assert(std::is_same_v<c10::DeviceIndex, torch_abi::device_index>);
static_assert(std::is_same_v<decltype(c10::impl::GPUTrace::haveState), bool>);
static_assert(equals(torch_abi::device_type_cuda, c10::kCUDA));
static_assert(equals(torch_abi::cuda_device_to_device, cudaMemcpyDeviceToDevice));
static_assert(equals(torch_abi::cuda_out_of_memory, cudaErrorMemoryAllocation));
static_assert(equals(torch_abi::stacks::live_blocks, RecordContext::STATE));
static_assert(equals(torch_abi::stacks::allocations, RecordContext::ALLOC));
static_assert(equals(torch_abi::stacks::frees, RecordContext::ALL));
static_assert(sizeof(RecordContext) == sizeof(torch_abi::stacks));
static_assert(sizeof(c10::OutOfMemoryError) == sizeof(c10::Error));
static_assert(sizeof(c10::Error) <= torch_abi::error_bytes);
static_assert(sizeof(c10::SourceLocation) == sizeof(torch_abi::source_location));
static_assert(offsetof(c10::SourceLocation, line) == offsetof(torch_abi::source_location, line));
static_assert(sizeof(ShareableHandle) == sizeof(torch_abi::shareable_handle));
static_assert(offsetof(ShareableHandle, handle) == offsetof(torch_abi::shareable_handle, handle));
static_assert(sizeof(CheckpointDelta) == sizeof(torch_abi::checkpoint_delta));
static_assert(offsetof(CheckpointDelta, dataptrs_allocd) ==
              offsetof(torch_abi::checkpoint_delta, allocated));
static_assert(sizeof(c10::DataPtr) == sizeof(torch_abi::data_ptr));
static_assert(std::is_trivially_copyable_v<c10::cuda::CUDAStream>);
static_assert(sizeof(c10::cuda::CUDAStream) == sizeof(torch_abi::stream));

template <class To, class From> To seen_as(const From &from) {
    To to;
    std::memcpy(&to, static_cast<const void *>(&from), sizeof to);
    return to;
}

void keep(void * /*context*/) {
}

} // namespace

int main() {
    const c10::Device device(c10::kCUDA, 3);
    const auto stream = seen_as<torch_abi::stream>(c10::Stream(c10::Stream::UNSAFE, device, 77));
    int data = 0;
    int context = 0;
    const auto ptr = seen_as<torch_abi::data_ptr>(c10::DataPtr(&data, &context, keep, device));
    return stream.where.index == 3 && stream.id == 77 && ptr.data == &data &&
                   ptr.on_delete == keep && ptr.to_delete == &context && ptr.where.index == 3
               ? 0
               : 1;
}
