/* What python/native/torch/abi.hpp and layouts.hpp assume, against PyTorch's own headers. */
#include <cstring>
#include <memory>
#include <type_traits>

#include <c10/core/impl/GPUTrace.h>
#include <torch/csrc/api/include/torch/version.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include "python/native/torch/layouts.hpp"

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

/* Statistics and snapshots. A later PyTorch than layouts.hpp knows is not held to them. */

#pragma GCC diagnostic ignored "-Winvalid-offsetof"
#define CHECK(...) static_assert(TORCH_VERSION_MINOR > torch_abi::newest_minor || (__VA_ARGS__))
#define CHECK_AS(kind, ours, theirs)                                      \
    CHECK(offsetof(our_##kind, ours) == offsetof(their_##kind, theirs) && \
          sizeof(our_##kind::ours) == sizeof(their_##kind::theirs))
#define CHECK_MEMBER(kind, member) CHECK_AS(kind, member, member)

// NOLINTBEGIN(bugprone-sizeof-container,bugprone-sizeof-expression): layouts are compared.

using our_stats = torch_abi::device_stats<TORCH_VERSION_MINOR>;
using their_stats = decltype(result_of(&pluggable::getDeviceStats));
using our_count = shim::count;
using their_count = decltype(their_stats::allocation)::value_type;
using our_snapshot = torch_abi::snapshot_info<TORCH_VERSION_MINOR>;
using their_snapshot = decltype(result_of(&pluggable::snapshot));
using our_segment = our_snapshot::segment;
using their_segment = decltype(their_snapshot::segments)::value_type;
using our_block = torch_abi::block_info;
using their_block = decltype(their_segment::blocks)::value_type;
using our_entry = our_snapshot::entry;
using their_entry = decltype(their_snapshot::device_traces)::value_type::value_type;

CHECK_MEMBER(count, current);
CHECK_MEMBER(count, peak);
CHECK_MEMBER(count, allocated);
CHECK_MEMBER(count, freed);
CHECK_MEMBER(stats, allocation);
CHECK_MEMBER(stats, active);
CHECK_MEMBER(stats, allocated_bytes);
CHECK_MEMBER(stats, reserved_bytes);
CHECK_MEMBER(stats, active_bytes);
CHECK_MEMBER(stats, requested_bytes);
CHECK_MEMBER(stats, num_device_alloc);
CHECK_MEMBER(stats, num_device_free);
CHECK_MEMBER(snapshot, segments);
CHECK_MEMBER(snapshot, device_traces);
CHECK_MEMBER(segment, device);
CHECK_MEMBER(segment, address);
CHECK_MEMBER(segment, total_size);
CHECK_MEMBER(segment, requested_size);
CHECK_MEMBER(segment, allocated_size);
CHECK_MEMBER(segment, active_size);
CHECK_MEMBER(segment, stream);
CHECK_MEMBER(segment, is_large);
CHECK_MEMBER(segment, is_expandable);
CHECK_MEMBER(segment, owner_private_pool_id);
CHECK_MEMBER(segment, blocks);
CHECK_MEMBER(segment, context_when_allocated);
CHECK_MEMBER(block, size);
CHECK_MEMBER(block, requested_size);
CHECK_MEMBER(block, allocated);
CHECK_MEMBER(block, active);
CHECK_MEMBER(block, context_when_allocated);
CHECK_AS(entry, action, action_);
CHECK_AS(entry, device, device_);
CHECK_AS(entry, addr, addr_);
CHECK_AS(entry, context, context_);
CHECK_AS(entry, stream, stream_);
CHECK_AS(entry, size, size_);
CHECK_AS(entry, mempool, mempool_);
CHECK_AS(entry, time, time_);
// NOLINTEND(bugprone-sizeof-container,bugprone-sizeof-expression)
CHECK(offsetof(our_entry, texts) == offsetof(their_entry, compile_context_));
CHECK(sizeof(our_segment) == sizeof(their_segment));
CHECK(sizeof(our_block) == sizeof(their_block));
CHECK(sizeof(our_entry) == sizeof(their_entry));
CHECK(equals(torch_abi::action::alloc, their_entry::ALLOC));
CHECK(equals(torch_abi::action::free_requested, their_entry::FREE_REQUESTED));
CHECK(equals(torch_abi::action::free_completed, their_entry::FREE_COMPLETED));
CHECK(equals(torch_abi::action::segment_map, their_entry::SEGMENT_MAP));
CHECK(equals(torch_abi::action::segment_unmap, their_entry::SEGMENT_UNMAP));
#if TORCH_VERSION_MINOR >= 10
CHECK(offsetof(our_entry, texts) + sizeof(std::string) == offsetof(their_entry, user_metadata_));
#endif
#if TORCH_VERSION_MINOR >= 14
CHECK(equals(torch_abi::action::annotate, their_entry::ANNOTATE));
#endif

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
