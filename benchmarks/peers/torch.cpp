/* PyTorch's caching allocator. PYTORCH_CUDA_ALLOC_CONF picks its mode. It takes no stream in a
 * free, so it does less than the others when a block is freed on another stream. */
#include <exception>

#include <c10/cuda/CUDACachingAllocator.h>

#include "benchmarks/subject.h"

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
    caching::init(1);
    *made = {nullptr, allocate, deallocate};
    return true;
}

void destroy(allocator /*made*/) {
    caching::emptyCache();
}

} // namespace

const subject benchmark_subject = {create, destroy};
