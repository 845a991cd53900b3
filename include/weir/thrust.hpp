/** Thrust on weir's memory: an execution policy, an allocator and a vector. Compile with nvcc. */
#ifndef WEIR_THRUST_HPP
#define WEIR_THRUST_HPP

#include <thrust/device_vector.h>
#include <thrust/pair.h>
#include <thrust/system/cuda/execution_policy.h>

#include <weir/handle.hpp>

namespace weir {

/**
 * `thrust::sort(weir::thrust_policy(policy), ...)` runs on the policy's stream, takes its scratch
 * memory from the policy's resource, and waits as the policy does. Like the policy, it only
 * borrows.
 */
class thrust_policy : public thrust::cuda_cub::execute_on_stream_base<thrust_policy> {
  public:
    explicit thrust_policy(weir_policy policy = WEIR_DEFAULT_POLICY)
        : execute_on_stream_base(policy.stream), policy_(policy) {
        if (policy.bound) {
            throw error(weir_fail(WEIR_INVALID_ARGUMENT, "Thrust cannot take a bounded policy"));
        }
    }

    __host__ __device__ const weir_policy &get() const noexcept {
        return policy_;
    }

    friend __host__ __device__ bool
    must_perform_optional_stream_synchronization(const thrust_policy &self) {
        return !self.policy_.nosync;
    }
    friend __host__ __device__ bool
    must_perform_optional_stream_synchronization(thrust_policy &self) {
        return !self.policy_.nosync;
    }

  private:
    weir_policy policy_;
};

/* Thrust finds these two by the policy's type. */

template <class T>
thrust::pair<T *, std::ptrdiff_t> get_temporary_buffer(thrust_policy &policy,
                                                       std::ptrdiff_t count) {
    T *ptr = nullptr;
    check(weir_new(policy.get(), &ptr, static_cast<size_t>(count)));
    return {ptr, count};
}

template <class Pointer>
void return_temporary_buffer(thrust_policy &policy, Pointer ptr, std::ptrdiff_t /*count*/) {
    weir_free(policy.get().resource, thrust::raw_pointer_cast(ptr), WEIR_SIZE_UNKNOWN,
              policy.get().stream);
}

/**
 * An allocator for Thrust's containers, which keeps its resource alive. Memory is freed behind the
 * policy's stream, which may be destroyed before the container is.
 */
template <class T> class thrust_allocator {
  public:
    using value_type = T;
    using pointer = thrust::device_ptr<T>;
    using const_pointer = thrust::device_ptr<const T>;
    using reference = thrust::device_reference<T>;
    using const_reference = thrust::device_reference<const T>;
    using size_type = size_t;
    using difference_type = std::ptrdiff_t;
    template <class U> struct rebind {
        using other = thrust_allocator<U>;
    };
    using is_always_equal = std::false_type;
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;

    thrust_allocator()
        : thrust_allocator(weir_policy{weir_stream_here(nullptr), nullptr, 0, nullptr}) {
    }
    explicit thrust_allocator(weir_policy policy)
        : resource_(policy.resource), stream_(policy.stream) {
    }
    template <class U>
    // NOLINTNEXTLINE(misc-explicit-constructor): containers convert allocators.
    thrust_allocator(const thrust_allocator<U> &other)
        : resource_(other.policy().resource), stream_(other.policy().stream) {
    }

    /* Left to nvcc, these three would be compiled for the device too. */
    thrust_allocator(const thrust_allocator &other) noexcept
        : resource_(other.resource_), stream_(other.stream_) {
    }
    thrust_allocator &operator=(thrust_allocator other) noexcept {
        std::swap(resource_, other.resource_);
        std::swap(stream_, other.stream_);
        return *this;
    }
    ~thrust_allocator() {
    }

    weir_policy policy() const noexcept {
        return {stream_, resource_.get(), 0, nullptr};
    }

    pointer allocate(size_t count) {
        /* A container fills itself on the default stream, which need not follow this one. */
        const bool waits = stream_ != weir_stream_here(nullptr);
        T *ptr = nullptr;
        check(weir_new(policy(), &ptr, count));
        const weir_status waited = waits ? weir_stream_wait(stream_) : WEIR_OK;
        if (waited != WEIR_OK) {
            deallocate(pointer(ptr), count);
            check(waited);
        }
        return pointer(ptr);
    }

    void deallocate(pointer ptr, size_t count) noexcept {
        weir_free_on_origin(resource_.get(), ptr.get(), count * sizeof(T), nullptr);
    }

    bool operator==(const thrust_allocator &other) const noexcept {
        return resource_ == other.resource_;
    }
    bool operator!=(const thrust_allocator &other) const noexcept {
        return resource_ != other.resource_;
    }

  private:
    handle resource_;
    weir_stream stream_;
};

template <class T> using device_vector = thrust::device_vector<T, thrust_allocator<T>>;

} // namespace weir

#endif
