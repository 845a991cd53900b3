/** A weir resource as a `cuda::mr` resource. It needs CCCL 3.1, where that interface settled. */
#ifndef WEIR_MEMORY_RESOURCE_HPP
#define WEIR_MEMORY_RESOURCE_HPP

#include <cuda/std/version>
#if CCCL_VERSION < 3001000
#error "weir/memory_resource.hpp needs CCCL 3.1, from CUDA 13.1 or from RMM's include/rapids"
#endif

#include <cuda/memory_resource>

#include <weir/handle.hpp>

namespace weir {

/** Copies share the resource and keep it alive. It throws `OutOfMemory`, or else weir::error. */
template <class OutOfMemory> class basic_memory_resource : public handle {
  public:
    using handle::handle;

    void *allocate(cuda::stream_ref stream, size_t bytes,
                   size_t alignment = WEIR_DEFAULT_ALIGNMENT) {
        void *ptr = nullptr;
        check<OutOfMemory>(weir_alloc_aligned(get(), bytes, alignment, stream.get(), &ptr));
        return ptr;
    }

    /** It cannot throw, so a block that weir refuses stays live. weir_last_error() says why. */
    void deallocate(cuda::stream_ref stream, void *ptr, size_t bytes,
                    size_t /*alignment*/ = WEIR_DEFAULT_ALIGNMENT) noexcept {
        weir_free(get(), ptr, bytes, stream.get());
    }

    void *allocate_sync(size_t bytes, size_t alignment = WEIR_DEFAULT_ALIGNMENT) {
        void *ptr = nullptr;
        check<OutOfMemory>(weir_alloc_aligned_sync(get(), bytes, alignment, &ptr));
        return ptr;
    }

    /** Waits for the current device first, as `cudaFree` does. */
    void deallocate_sync(void *ptr, size_t bytes,
                         size_t /*alignment*/ = WEIR_DEFAULT_ALIGNMENT) noexcept {
        const weir_status waited = weir_device_wait(0);
        if (waited == WEIR_OK || waited == WEIR_SHUTDOWN) {
            weir_free_sync(get(), ptr, bytes);
        }
    }

    friend constexpr void get_property(const basic_memory_resource & /*resource*/,
                                       cuda::mr::device_accessible /*property*/) noexcept {
    }
};

using memory_resource = basic_memory_resource<out_of_memory>;

} // namespace weir

#endif
