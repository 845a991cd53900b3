/** What all kernels share: launching, type dispatch, 16-byte access, and posting to the host. */
#ifndef WEIR_KERNELS_COMMON_CUH
#define WEIR_KERNELS_COMMON_CUH

#include <cuda/std/type_traits>
#include <cuda_runtime.h>

#include "kernels/kernels.h"

namespace weir {
namespace {

inline kernel_error error_text(cudaError_t error) {
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

/** Unlike <<<>>>, this reports its own error and not an earlier call's. */
template <class Arguments>
kernel_error launch_kernel(void (*kernel)(Arguments), size_t blocks, unsigned threads,
                           const kernel_launch &launch, Arguments arguments) {
    void *pointers[] = {&arguments};
    return error_text(cudaLaunchKernel(reinterpret_cast<const void *>(kernel),
                                       dim3(static_cast<unsigned>(blocks)), dim3(threads), pointers,
                                       0, launch.stream));
}

template <class Arguments> kernel_error preload(void (*kernel)(Arguments)) {
    cudaFuncAttributes attributes;
    return error_text(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(kernel)));
}

/** Calls `f` with a value of the tag's type. */
template <class F> kernel_error with_type(weir_type type, F f) {
    switch (type) {
    case WEIR_BOOL:
        return f(bool{});
    case WEIR_UINT8:
        return f(uint8_t{});
    case WEIR_UINT16:
        return f(uint16_t{});
    case WEIR_UINT32:
        return f(uint32_t{});
    case WEIR_UINT64:
        return f(uint64_t{});
    case WEIR_INT8:
        return f(int8_t{});
    case WEIR_INT16:
        return f(int16_t{});
    case WEIR_INT32:
        return f(int32_t{});
    case WEIR_INT64:
        return f(int64_t{});
    case WEIR_FLOAT:
        return f(float{});
    case WEIR_DOUBLE:
        return f(double{});
    default:
        return "the element type has no kernel";
    }
}

template <class F> kernel_error for_each_type(F f) {
    kernel_error error = nullptr;
    for (int type = WEIR_BOOL; type <= WEIR_DOUBLE && !error; type++) {
        error = f(static_cast<weir_type>(type));
    }
    return error;
}

template <class T> constexpr bool is_float = cuda::std::is_floating_point_v<T>;

template <class T>
using widest = cuda::std::conditional_t<
    is_float<T>, double, cuda::std::conditional_t<cuda::std::is_signed_v<T>, int64_t, uint64_t>>;

template <class T> T scalar_as(weir_scalar scalar) {
    if constexpr (is_float<T>) {
        return static_cast<T>(scalar.as.f);
    } else {
        return static_cast<T>(scalar.as.u);
    }
}

constexpr unsigned vector_bytes = 16;

template <class T> struct alignas(vector_bytes) vector {
    static constexpr unsigned size = vector_bytes / sizeof(T);
    T items[size];
};

/** A range as a ragged head, whole aligned vectors, and a ragged tail. */
struct vector_layout {
    size_t vectors;
    unsigned head, tail;
};

template <class T> vector_layout layout_of(const T *pointer, size_t count) {
    size_t head = -reinterpret_cast<uintptr_t>(pointer) % vector_bytes / sizeof(T);
    head = head < count ? head : count;
    return {(count - head) / vector<T>::size, static_cast<unsigned>(head),
            static_cast<unsigned>((count - head) % vector<T>::size)};
}

inline size_t blocks_for(size_t items, size_t per_block) {
    return items ? (items + per_block - 1) / per_block : 1;
}

__device__ unsigned counters[KERNEL_TICKETS];

/** Lets a kernel find its last block, and tell the host that it is done. */
struct finish {
    kernel_mailbox *mailbox;
    uint32_t serial;
    uint32_t ticket;
    unsigned *counter; /**< Zeroed scratch, for a launch without a mailbox. */

    explicit finish(const kernel_launch &launch, unsigned *counter = nullptr)
        : mailbox(launch.mailbox), serial(launch.serial), ticket(launch.ticket), counter(counter) {
    }

    /** For one thread of each block, after the block's writes. The last one sees all of them. */
    __device__ bool is_last() const {
        if (gridDim.x == 1) {
            return true;
        }
        __threadfence();
        /* It wraps to zero at the last block, ready for the next launch. */
        bool last =
            atomicInc(mailbox ? &counters[ticket] : counter, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
        return last;
    }

    __device__ void post(uint64_t value) const {
        uint64_t stamp = static_cast<uint64_t>(serial) << 32;
        asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(mailbox),
                     "l"(stamp | (value & UINT32_MAX)), "l"(stamp | (value >> 32))
                     : "memory");
    }

    /** For all threads, at the end of a kernel whose result is what it wrote. */
    __device__ void after_writes() const {
        if (mailbox) {
            __syncthreads();
            if (threadIdx.x == 0 && is_last()) {
                __threadfence_system();
                post(0);
            }
        }
    }
};

} // namespace
} // namespace weir

#endif
