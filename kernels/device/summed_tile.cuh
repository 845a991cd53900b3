/**
 * A tile in shared memory, with a tree of totals above it: one for each run, for each 8 runs and
 * for each 64. So one thread can fold any stretch of it in a few dozen steps. The operator must be
 * commutative.
 */
#ifndef WEIR_KERNELS_SUMMED_TILE_CUH
#define WEIR_KERNELS_SUMMED_TILE_CUH

#include "kernels/device/inputs.cuh"
#include "kernels/device/operators.cuh"

namespace weir {
namespace {

/** The total of a run. */
template <class T, class A, unsigned n, class Op>
WEIR_INLINE T fold_run(const run<A, n> &x, const Op &op) {
    if constexpr (sizeof(A) == 1 && !is_float<T> && same<Op, closed<T, plus<T>>>) {
        either<same<A, i8>, int, u32> sum = 0; /* Four bytes at a time. */
#pragma unroll
        for (u32 bytes : x.words) {
            sum = __dp4a(static_cast<decltype(sum)>(bytes), decltype(sum){0x01010101}, sum);
        }
        return static_cast<T>(sum);
    } else {
        T total = static_cast<T>(x[0]);
#pragma unroll
        for (unsigned i = 1; i < n; i++) {
            total = op(total, static_cast<T>(x[i]));
        }
        return total;
    }
}

template <class A, class T> struct summed_tile {
    static constexpr unsigned length = run_for<A>();
    static constexpr unsigned rows = KERNEL_SEGMENTED_ROWS(sizeof(T));
    static constexpr unsigned runs = threads * rows;
    static constexpr unsigned size = runs * length;
    static constexpr unsigned fan = 8;

    u128 elements[length > 1 ? runs : 1]; /**< A run of one element is its own total. */
    T totals[runs + (runs / fan) + (runs / fan / fan)];

    /** For the whole block. It reads `count` elements. */
    template <class Pointer, class Op>
    WEIR_INLINE void fill(Pointer from, unsigned count, const Op &op) {
        if (count > 0) {
            run<A, length> x[rows];
            load<ending::ragged>(x, from, threadIdx.x * length, threads * length, count);
#pragma unroll
            for (unsigned r = 0; r < rows; r++) {
                totals[(r * threads) + threadIdx.x] = fold_run<T>(x[r], op);
                if constexpr (length > 1) {
                    elements[(r * threads) + threadIdx.x] = bits_as<u128>(x[r]);
                }
            }
        }
        __syncthreads();
        if (count > 0 && threadIdx.x < runs / fan) { /* Whole warps. */
            /* Lanes start at different places in their groups, to use different banks. */
            const T *group = totals + (threadIdx.x * fan);
            unsigned turn = lane() * sizeof(T) / 16;
            T total = group[turn % fan];
#pragma unroll
            for (unsigned i = 1; i < fan; i++) {
                total = op(total, group[(turn + i) % fan]);
            }
            totals[runs + threadIdx.x] = total;
            total = fold_lanes(total, fan, fan, op);
            if (threadIdx.x % fan == 0) {
                totals[runs + (runs / fan) + (threadIdx.x / fan)] = total;
            }
        }
        __syncthreads();
    }

    WEIR_INLINE T at(unsigned i) const {
        if constexpr (length > 1) {
            return static_cast<T>(reinterpret_cast<const A *>(elements)[i]);
        } else {
            return totals[i];
        }
    }

    /** Adds a few elements one by one. */
    template <class Op>
    WEIR_INLINE T append(T total, unsigned low, unsigned high, const Op &op) const {
#pragma unroll 1
        for (; low < high; low++) {
            total = op(total, at(low));
        }
        return total;
    }

    /** Adds the ends of a stretch that fill no whole group. It is then a stretch of groups. */
    template <unsigned group, class E, class Op>
    static WEIR_INLINE void add_ends(T &total, const E *from, unsigned &low, unsigned &high,
                                     const Op &op) {
        unsigned head = lesser(-low % group, high - low);
        unsigned tail = lesser(high % group, high - low - head);
        const E *first = from + low;
        const E *last = from + high - 1;
#pragma unroll(sizeof(T) <= 8 ? group : 1)
        for (unsigned i = 0; i < group - 1; i++) {
            if (i < head) {
                total = op(total, static_cast<T>(first[i]));
            }
            if (i < tail) {
                total = op(total, static_cast<T>(*(last - i)));
            }
        }
        low = (low + head) / group;
        high = (high - tail) / group;
    }

    template <class Op> WEIR_INLINE maybe<T> fold(unsigned low, unsigned high, const Op &op) const {
        if (low >= high) {
            return {};
        }
        T total = at(low++);
        if constexpr (length > 1) {
            add_ends<length>(total, reinterpret_cast<const A *>(elements), low, high, op);
        }
        const T *level = totals;
#pragma unroll 1
        for (unsigned width = runs; width > runs / fan / fan && low < high; width /= fan) {
            add_ends<fan>(total, level, low, high, op);
            level += width;
        }
#pragma unroll 4
        for (; low < high; low++) {
            total = op(total, level[low]);
        }
        return {total, true};
    }
};

} // namespace
} // namespace weir

#endif
