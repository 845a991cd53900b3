/* What python/native/torch_abi.hpp assumes, against PyTorch's own headers. */
#include <cstring>
#include <memory>
#include <type_traits>

#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include "python/native/torch_abi.hpp"

namespace {

using pluggable = torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;
using c10::cuda::CUDACachingAllocator::ShareableHandle;

template <class Result, class... Arguments>
Result result_of(Result (pluggable::*method)(Arguments...));
template <class Result, class Method>
constexpr bool returns = std::is_same_v<Result, decltype(result_of(Method()))>;

static_assert(returns<void, decltype(&pluggable::emptyCache)>);
static_assert(returns<void, decltype(&pluggable::cacheInfo)>);
static_assert(returns<double, decltype(&pluggable::getMemoryFraction)>);
static_assert(returns<cudaError_t, decltype(&pluggable::memcpyAsync)>);
static_assert(returns<ShareableHandle, decltype(&pluggable::shareIpcHandle)>);
static_assert(returns<std::shared_ptr<void>, decltype(&pluggable::getIpcDevPtr)>);
static_assert(std::is_same_v<c10::DeviceIndex, torch_abi::device_index>);
static_assert(static_cast<int8_t>(c10::kCUDA) == torch_abi::device_type_cuda);
static_assert(cudaMemcpyDeviceToDevice == 3);
static_assert(sizeof(c10::OutOfMemoryError) == sizeof(c10::Error));
static_assert(sizeof(c10::Error) <= torch_abi::error_bytes);
static_assert(sizeof(c10::SourceLocation) == sizeof(torch_abi::source_location));
static_assert(offsetof(c10::SourceLocation, line) == offsetof(torch_abi::source_location, line));
static_assert(sizeof(ShareableHandle) == sizeof(torch_abi::shareable_handle));
static_assert(offsetof(ShareableHandle, handle) == offsetof(torch_abi::shareable_handle, handle));
static_assert(std::is_trivially_copyable_v<c10::cuda::CUDAStream>);
static_assert(sizeof(c10::cuda::CUDAStream) == sizeof(torch_abi::stream));

template <class To, class From> To seen_as(const From &from) {
    To to;
    std::memcpy(&to, static_cast<const void *>(&from), sizeof to);
    return to;
}

} // namespace

int main() {
    const c10::Device device(c10::kCUDA, 3);
    const auto stream = seen_as<torch_abi::stream>(c10::Stream(c10::Stream::UNSAFE, device, 77));
    int data = 0;
    const auto ptr = seen_as<torch_abi::data_ptr>(c10::DataPtr(&data, device));
    return stream.device == 3 && stream.id == 77 && ptr.data == &data ? 0 : 1;
}
