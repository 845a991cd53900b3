/* Kernels that only write: sequence and fill. */
#include <cstring>
#include <numeric>

#include <thrust/execution_policy.h>
#include <thrust/tabulate.h>

#include "kernels/common.cuh"

namespace weir {
namespace {

constexpr unsigned threads = 256;
constexpr unsigned vectors_per_thread = 4;

/* Integers wrap, so the unsigned type of each size serves the signed one too. */
template <class T> struct progression {
    using math = cuda::std::conditional_t<
        is_float<T>, T,
        cuda::std::conditional_t<sizeof(T) == 8 || cuda::std::is_same_v<T, bool>, uint64_t,
                                 uint32_t>>;
    math start, step;

    __host__ __device__ T operator()(size_t index) const {
        return static_cast<T>(start + (static_cast<math>(index) * step));
    }
};

template <class T> struct sequence_arguments {
    T *out;
    vector_layout layout;
    progression<T> value_at;
    finish done;
};

template <class T>
__global__ __launch_bounds__(threads) void sequence_kernel(sequence_arguments<T> a) {
    auto *body = reinterpret_cast<vector<T> *>(a.out + a.layout.head);
    size_t first = (static_cast<size_t>(blockIdx.x) * threads * vectors_per_thread) + threadIdx.x;
#pragma unroll
    for (unsigned i = 0; i < vectors_per_thread; i++) {
        size_t at = first + (static_cast<size_t>(i) * threads);
        if (at < a.layout.vectors) {
            vector<T> values;
#pragma unroll
            for (unsigned j = 0; j < vector<T>::size; j++) {
                values.items[j] = a.value_at(a.layout.head + (at * vector<T>::size) + j);
            }
            body[at] = values;
        }
    }
    if (first < a.layout.head + a.layout.tail) {
        size_t index = first < a.layout.head ? first : first + (a.layout.vectors * vector<T>::size);
        a.out[index] = a.value_at(index);
    }
    a.done.after_writes();
}

template <class F> kernel_error with_sequence_type(weir_type type, F f) {
    return with_type(type, [&](auto value) {
        using T = decltype(value);
        if constexpr (cuda::std::is_signed_v<T> && !is_float<T>) {
            return f(cuda::std::make_unsigned_t<T>{});
        } else {
            return f(value);
        }
    });
}

/* Any element is a pattern of bytes. A thread's stores lie whole periods apart, so it makes its
 * 16 bytes once. */
template <unsigned pattern_bytes> struct fill_arguments {
    vector<uint8_t> body_start;
    uint8_t *out;
    vector_layout layout;
    unsigned size, stride, stores;
    finish done;
    uint8_t pattern[pattern_bytes];
};

template <unsigned pattern_bytes>
__global__ __launch_bounds__(threads) void fill_kernel(
    const __grid_constant__ fill_arguments<pattern_bytes> a) {
    vector<uint8_t> value = a.body_start;
    if constexpr (pattern_bytes > vector_bytes) {
        __shared__ uint8_t pattern[pattern_bytes];
        pattern[threadIdx.x] = a.pattern[threadIdx.x];
        __syncthreads();
        unsigned phase = (a.layout.head + (threadIdx.x * vector_bytes)) % a.size;
#pragma unroll
        for (uint8_t &byte : value.items) {
            byte = pattern[phase];
            phase = phase + 1 == a.size ? 0 : phase + 1;
        }
    }
    auto *body = reinterpret_cast<vector<uint8_t> *>(a.out + a.layout.head);
    size_t at = (static_cast<size_t>(blockIdx.x) * a.stride * a.stores) + threadIdx.x;
    for (unsigned i = 0; threadIdx.x < a.stride && i < a.stores && at < a.layout.vectors;
         i++, at += a.stride) {
        body[at] = value;
    }
    if (blockIdx.x == 0 && threadIdx.x < a.layout.head + a.layout.tail) {
        size_t index =
            threadIdx.x + (threadIdx.x < a.layout.head ? 0 : a.layout.vectors * vector_bytes);
        a.out[index] = a.pattern[index % a.size];
    }
    a.done.after_writes();
}

template <unsigned pattern_bytes>
kernel_error launch_fill(const kernel_launch &launch, uint8_t *out, size_t count, unsigned size,
                         const uint8_t *value) {
    static_assert(pattern_bytes == vector_bytes || pattern_bytes == threads);
    unsigned period = size / std::gcd(size, vector_bytes);
    unsigned stores = vectors_per_thread * (pattern_bytes > vector_bytes ? 4 : 1);
    fill_arguments<pattern_bytes> a = {{},
                                       out,
                                       layout_of(out, count * size),
                                       size,
                                       threads / period * period,
                                       stores,
                                       finish(launch),
                                       {}};
    std::memcpy(a.pattern, value, size);
    for (unsigned i = 0; i < vector_bytes; i++) {
        a.body_start.items[i] = value[(a.layout.head + i) % size];
    }
    return launch_kernel(fill_kernel<pattern_bytes>,
                         blocks_for(a.layout.vectors, static_cast<size_t>(a.stride) * stores),
                         threads, launch, a);
}

} // namespace
} // namespace weir

using namespace weir;

kernel_error weir_kernel_sequence(const kernel_launch *launch, weir_type type, void *out,
                                  size_t count, weir_scalar start, weir_scalar step) {
    return with_sequence_type(type, [&](auto value) -> kernel_error {
        using T = decltype(value);
        using math = typename progression<T>::math;
        progression<T> value_at = {scalar_as<math>(start), scalar_as<math>(step)};
        T *first = static_cast<T *>(out);
        if (launch->on_host) {
            thrust::tabulate(thrust::host, first, first + count, value_at);
            return nullptr;
        }
        sequence_arguments<T> a = {first, layout_of(first, count), value_at, finish(*launch)};
        return launch_kernel(sequence_kernel<T>,
                             blocks_for(a.layout.vectors, size_t{threads} * vectors_per_thread),
                             threads, *launch, a);
    });
}

kernel_error weir_kernel_fill(const kernel_launch *launch, void *out, size_t count,
                              size_t element_size, const void *value) {
    auto *bytes = static_cast<uint8_t *>(out);
    const auto *pattern = static_cast<const uint8_t *>(value);
    auto size = static_cast<unsigned>(element_size);
    return vector_bytes % size == 0
               ? launch_fill<vector_bytes>(*launch, bytes, count, size, pattern)
               : launch_fill<KERNEL_PATTERN_BYTES>(*launch, bytes, count, size, pattern);
}

kernel_error weir_kernel_preload_writes(void) {
    kernel_error error = for_each_type([](weir_type type) {
        return with_sequence_type(
            type, [](auto value) { return preload(sequence_kernel<decltype(value)>); });
    });
    error = error ? error : preload(fill_kernel<vector_bytes>);
    return error ? error : preload(fill_kernel<KERNEL_PATTERN_BYTES>);
}
