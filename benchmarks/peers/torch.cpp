/* PyTorch's caching allocator. PYTORCH_CUDA_ALLOC_CONF picks its mode. It takes no stream in a
 * free, so it does less than the others when a block is freed on another stream. */
#include <exception>

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include "benchmarks/subject.h"

/* c10's device guards abort without this hook. libtorch_cuda, which is not loaded here, sets it. */
namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*function)(DeviceIndex));
} // namespace c10::cuda::_internal

namespace {

namespace caching = c10::cuda::CUDACachingAllocator;

bool allocate(void * /*self*/, size_t bytes, weir_stream stream, void **ptr) {
    try {
        *ptr = caching::raw_alloc_with_stream(bytes, stream);
        return true;
    } catch (const std::exception &) {
        return false;
    }
}

bool deallocate(void * /*self*/, void *ptr, size_t /*bytes*/, weir_stream /*stream*/) {
    caching::raw_delete(ptr);
    return true;
}

bool create(const char * /*variant*/, allocator *made) {
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });
    caching::init(1);
    *made = {nullptr, allocate, deallocate};
    return true;
}

void trim(allocator /*made*/) {
    caching::emptyCache();
}

bool use_on_two(allocator /*made*/, size_t bytes, weir_stream stream, weir_stream user) {
    try {
        c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromExternal(stream, 0));
        const c10::DataPtr block = caching::get()->allocate(bytes);
        caching::recordStream(block, c10::cuda::getStreamFromExternal(user, 0));
        return true;
    } catch (const std::exception &) {
        return false;
    }
}

} // namespace

const subject benchmark_subject = {create, trim, trim, use_on_two};
