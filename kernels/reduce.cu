/*
 * reduce in one launch: each block reduces its share, and the last block to finish reduces the
 * blocks' results. Which thread adds which element depends only on the count and the GPU, so
 * floating-point sums repeat.
 */
#include <cstring>

#include <cub/block/block_reduce.cuh>
#include <cuda/std/bit>
#include <cuda/std/cmath>
#include <cuda/std/limits>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

#include "kernels/common.cuh"

namespace weir {
namespace {

constexpr unsigned threads = 512;
constexpr unsigned loads_in_flight = 4;
constexpr size_t tile_vectors = size_t{threads} * loads_in_flight;
constexpr size_t blocks_per_multiprocessor = 4;
/* Up to here one block is done before several could meet. */
constexpr size_t one_block_tiles = 2;
constexpr size_t counter_bytes = 16;

struct plus {
    template <class T> static constexpr T identity = static_cast<T>(is_float<T> ? -0.0 : 0);

    template <class T> __host__ __device__ T operator()(T a, T b) const {
        if constexpr (is_float<T>) {
            return a + b;
        } else {
            using wrapping = cuda::std::make_unsigned_t<T>;
            return static_cast<T>(static_cast<wrapping>(a) + static_cast<wrapping>(b));
        }
    }
};

template <bool lowest> struct extreme {
    template <class T> using limits = cuda::std::numeric_limits<T>;
    template <class T>
    static constexpr T top = is_float<T> ? limits<T>::infinity() : limits<T>::max();
    template <class T>
    static constexpr T bottom = is_float<T> ? -limits<T>::infinity() : limits<T>::lowest();
    template <class T> static constexpr T identity = lowest ? top<T> : bottom<T>;

    template <class T> __host__ __device__ T operator()(T a, T b) const {
        bool keep_a = lowest ? a < b : b < a;
        if constexpr (is_float<T>) {
            keep_a = keep_a || cuda::std::isnan(a) || (a == b && cuda::std::signbit(a) == lowest);
        }
        return keep_a ? a : b;
    }
};

/* The total in the widest type of its kind, as the bits of the result's type. */
template <class W> __host__ __device__ uint64_t result_bits(W total, weir_type result_type) {
    if constexpr (is_float<W>) {
        return result_type == WEIR_FLOAT ? cuda::std::bit_cast<uint32_t>(static_cast<float>(total))
                                         : cuda::std::bit_cast<uint64_t>(total);
    } else {
        return result_type == WEIR_BOOL ? total != 0 : static_cast<uint64_t>(total);
    }
}

__host__ __device__ void store_result(void *result, weir_type type, uint64_t bits) {
    switch (WEIR_TYPE_SIZE(type)) {
    case 1:
        *static_cast<uint8_t *>(result) = static_cast<uint8_t>(bits);
        break;
    case 2:
        *static_cast<uint16_t *>(result) = static_cast<uint16_t>(bits);
        break;
    case 4:
        *static_cast<uint32_t *>(result) = static_cast<uint32_t>(bits);
        break;
    default:
        *static_cast<uint64_t *>(result) = bits;
    }
}

template <class T, class A> struct arguments {
    const T *in;
    vector_layout layout;
    bool aligned;
    weir_type result_type;
    widest<T> init;
    void *result;
    A *partials;
    finish done;
};

template <bool aligned, class T> __device__ vector<T> load(const T *body, size_t at) {
    if constexpr (aligned) {
        return cuda::std::bit_cast<vector<T>>(reinterpret_cast<const uint4 *>(body)[at]);
    } else {
        vector<T> values;
#pragma unroll
        for (unsigned i = 0; i < vector<T>::size; i++) {
            values.items[i] = body[(at * vector<T>::size) + i];
        }
        return values;
    }
}

template <class A, class Op, class T> __device__ A reduce_vector(const vector<T> &values) {
    /* 32 bits hold any sum of one vector of narrow integers. */
    using part = cuda::std::conditional_t<sizeof(T) < 4, int, A>;
    part total = +values.items[0];
#pragma unroll
    for (unsigned i = 1; i < vector<T>::size; i++) {
        total = Op{}(total, static_cast<part>(values.items[i]));
    }
    return static_cast<A>(total);
}

template <bool aligned, class A, class Op, class T>
__device__ A reduce_share(const T *body, size_t vectors) {
    A total = Op::template identity<A>;
    size_t at = (blockIdx.x * tile_vectors) + threadIdx.x;
    for (; at + tile_vectors - threads < vectors; at += gridDim.x * tile_vectors) {
        vector<T> values[loads_in_flight];
#pragma unroll
        for (unsigned i = 0; i < loads_in_flight; i++) {
            values[i] = load<aligned>(body, at + (size_t{i} * threads));
        }
#pragma unroll
        for (const vector<T> &each : values) {
            total = Op{}(total, reduce_vector<A, Op>(each));
        }
    }
#pragma unroll
    for (unsigned i = 0; i < loads_in_flight - 1; i++, at += threads) {
        if (at < vectors) {
            total = Op{}(total, reduce_vector<A, Op>(load<aligned>(body, at)));
        }
    }
    return total;
}

template <class T, class A, class Op>
__global__ __launch_bounds__(threads) void reduce_kernel(arguments<T, A> a) {
    using block_reduce = cub::BlockReduce<A, threads>;
    __shared__ typename block_reduce::TempStorage storage;
    __shared__ bool is_last;

    const T *body = a.in + a.layout.head;
    A total = is_float<T> && !a.aligned ? reduce_share<!is_float<T>, A, Op>(body, a.layout.vectors)
                                        : reduce_share<true, A, Op>(body, a.layout.vectors);
    if (blockIdx.x == 0 && threadIdx.x < a.layout.head + a.layout.tail) {
        size_t index =
            threadIdx.x + (threadIdx.x < a.layout.head ? 0 : a.layout.vectors * vector<T>::size);
        total = Op{}(total, static_cast<A>(a.in[index]));
    }
    total = block_reduce(storage).Reduce(total, Op{});

    if (gridDim.x > 1) {
        if (threadIdx.x == 0) {
            a.partials[blockIdx.x] = total;
            is_last = a.done.is_last();
        }
        __syncthreads();
        if (!is_last) {
            return;
        }
        total = Op::template identity<A>;
        for (unsigned block = threadIdx.x; block < gridDim.x; block += threads) {
            total = Op{}(total, static_cast<volatile A *>(a.partials)[block]);
        }
        total = block_reduce(storage).Reduce(total, Op{});
    }
    if (threadIdx.x == 0) {
        uint64_t bits = result_bits(Op{}(a.init, static_cast<widest<T>>(total)), a.result_type);
        if (a.result) {
            store_result(a.result, a.result_type, bits);
        }
        if (a.done.mailbox) {
            if (a.result) {
                __threadfence_system();
            }
            a.done.post(bits);
        }
    }
}

/* Calls f(element, accumulator, operator). A sum of integers is kept wide and cut at the end. */
template <class F>
kernel_error with_kernel_types(weir_type type, weir_op op, weir_type result_type, F f) {
    return with_type(type, [&](auto value) {
        using T = cuda::std::conditional_t<cuda::std::is_same_v<decltype(value), bool>, uint8_t,
                                           decltype(value)>;
        if (op != WEIR_PLUS) {
            return op == WEIR_MIN ? f(T{}, T{}, extreme<true>{}) : f(T{}, T{}, extreme<false>{});
        }
        if constexpr (cuda::std::is_same_v<T, float>) {
            if (result_type == WEIR_FLOAT) {
                return f(T{}, T{}, plus{});
            }
        }
        return f(T{}, widest<T>{}, plus{});
    });
}

size_t grid_for(const kernel_launch &launch, size_t input_bytes) {
    size_t tiles = blocks_for(input_bytes, tile_vectors * vector_bytes);
    size_t most = static_cast<size_t>(launch.multiprocessors) * blocks_per_multiprocessor;
    return tiles <= one_block_tiles ? 1 : cuda::std::min(tiles, most);
}

template <class T, class A, class Op> kernel_error reduce_on_host(const kernel_reduction &r) {
    const T *in = static_cast<const T *>(r.in);
    A total = thrust::reduce(thrust::host, in, in + r.count, Op::template identity<A>,
                             [](A a, A b) { return Op{}(a, b); });
    store_result(r.result, r.result_type,
                 result_bits(Op{}(scalar_as<widest<T>>(r.init), static_cast<widest<T>>(total)),
                             r.result_type));
    return nullptr;
}

template <class T, class A, class Op>
kernel_error reduce_on_device(const kernel_launch &launch, const kernel_reduction &r) {
    const T *in = static_cast<const T *>(r.in);
    /* Peeling a head would make the order of a floating-point sum depend on the address. */
    vector_layout layout = layout_of(is_float<T> ? nullptr : in, r.count);
    bool aligned = reinterpret_cast<uintptr_t>(in) % vector_bytes == 0;
    size_t blocks = grid_for(launch, r.count * sizeof(T));
    auto *counter = static_cast<unsigned *>(r.scratch);
    if (blocks > 1 && !launch.mailbox) {
        if (kernel_error error =
                error_text(cudaMemsetAsync(counter, 0, sizeof *counter, launch.stream))) {
            return error;
        }
    }
    A *partials = blocks > 1 ? reinterpret_cast<A *>(static_cast<char *>(r.scratch) + counter_bytes)
                             : nullptr;
    return launch_kernel(reduce_kernel<T, A, Op>, blocks, threads, launch,
                         arguments<T, A>{in, layout, aligned, r.result_type,
                                         scalar_as<widest<T>>(r.init), r.result, partials,
                                         finish(launch, counter)});
}

} // namespace
} // namespace weir

using namespace weir;

size_t weir_kernel_reduce_scratch(const kernel_launch *launch, size_t input_bytes) {
    /* The host needs none. It takes it all the same, so that resources see what a GPU would ask. */
    size_t blocks = grid_for(*launch, input_bytes);
    return blocks > 1 ? counter_bytes + (blocks * sizeof(uint64_t)) : 0;
}

kernel_error weir_kernel_reduce(const kernel_launch *launch, const kernel_reduction *reduction) {
    return with_kernel_types(reduction->type, reduction->op, reduction->result_type,
                             [&](auto element, auto total, auto op) {
                                 using T = decltype(element);
                                 using A = decltype(total);
                                 using Op = decltype(op);
                                 return launch->on_host
                                            ? reduce_on_host<T, A, Op>(*reduction)
                                            : reduce_on_device<T, A, Op>(*launch, *reduction);
                             });
}

kernel_error weir_kernel_preload_reductions(void) {
    return for_each_type([](weir_type type) {
        kernel_error error = nullptr;
        for (weir_op op : {WEIR_PLUS, WEIR_MIN, WEIR_MAX}) {
            for (weir_type result_type : {type, WEIR_WIDEST(type)}) {
                error = error ? error
                              : with_kernel_types(
                                    type, op, result_type, [](auto element, auto total, auto f) {
                                        return preload(reduce_kernel<decltype(element),
                                                                     decltype(total), decltype(f)>);
                                    });
            }
        }
        return error;
    });
}
