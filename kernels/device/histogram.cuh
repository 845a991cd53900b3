/** Counts elements into equal bins. */
#ifndef WEIR_KERNELS_HISTOGRAM_CUH
#define WEIR_KERNELS_HISTOGRAM_CUH

#include "kernels/device/bins.h"
#include "kernels/device/reduce.cuh"

namespace weir {
namespace {

/**
 * Adds to the numbers[0] zeroed counts at out[0]. `value` holds the lower and upper bound in the
 * widest type of T's kind. For integers numbers[1] is ceil(2^64 * bins / width), if that is exact.
 */
template <class T> struct histogram : part<T, none, none> {
    const arguments &a;
    /* The block's own counts, if they fit. Bytes count by value, and find their bins later. */
    u32 *local;
    f64 scale;
    f64 step = 0; /* The width of a bin of floats, if a double holds it exactly. */

    WEIR_INLINE histogram(const arguments &a, u32 *local)
        : a(a), local(local), scale(bits_as<f64>(a.numbers[1])) {
        if constexpr (is_float<T>) {
            step = exact_step(bits_as<f64>(a.value[0]), bits_as<f64>(a.value[1]), a.numbers[0]);
        }
    }

    static WEIR_INLINE f64 exact_step(f64 lower, f64 upper, f64 bins) {
        f64 width = upper - lower;
        f64 step = width / bins;
        return lost_from_difference(upper, lower, width) == 0 && fma(step, bins, -width) == 0 ? step
                                                                                              : 0;
    }

    /** Whether x * y < u * v, in 128 bits. */
    static WEIR_INLINE bool is_less(u64 x, u64 y, u64 u, u64 v) {
        return __umul64hi(x, y) == __umul64hi(u, v) ? x * y < u * v
                                                    : __umul64hi(x, y) < __umul64hi(u, v);
    }

    /** offset * bins / width. The quotient in doubles is off by one at most. */
    static __device__ __noinline__ u64 divide(u64 offset, u64 bins, u64 width) {
        auto bin = static_cast<u64>(static_cast<f64>(offset) / static_cast<f64>(width) *
                                    static_cast<f64>(bins));
        return is_less(offset, bins, bin, width) ? bin - 1
                                                 : bin + !is_less(offset, bins, bin + 1, width);
    }

    /** The same bin as bin_of_float(), and as quick on the edges, where whole numbers lie. */
    WEIR_INLINE u32 bin_by_step(f64 x) const {
        constexpr f64 whole = 0x1p52; /* Adding it rounds far quicker than a conversion. */
        f64 lower = bits_as<f64>(a.value[0]);
        f64 edge = fma(x - lower, scale, whole);
        return bits_as<u32>(edge) - (x < __fma_ru(edge - whole, step, lower));
    }

    /* Elements outside the bounds get a bin that does not exist. */
    WEIR_INLINE u64 bin_of(T x) const {
        u64 bins = a.numbers[0];
        if constexpr (is_float<T>) {
            f64 lower = bits_as<f64>(a.value[0]);
            f64 upper = bits_as<f64>(a.value[1]);
            if (!(x >= lower && x < upper)) {
                return bins;
            }
            if (step == 0) {
                return bin_of_float(x, lower, upper, bins, scale);
            }
            return bin_by_step(x);
        } else {
            u64 offset = static_cast<u64>(x) - a.value[0];
            u64 width = a.value[1] - a.value[0];
            if (offset >= width || width == bins) {
                return lesser(offset >= width ? bins : offset, bins);
            }
            return a.numbers[1] ? __umul64hi(static_cast<u32>(offset), a.numbers[1])
                                : divide(offset, bins, width);
        }
    }

    WEIR_INLINE void count(u64 bin, u64 hits) const {
        if (bin < a.numbers[0] && hits) {
            atomicAdd(static_cast<u64 *>(a.out[0]) + bin, hits);
        }
    }

    template <unsigned n>
    WEIR_INLINE void add(maybe<none> & /*total*/, const weir::run<T, n> &x,
                         const weir::run<none, n> & /*y*/, u64 /*first*/) const {
        if constexpr (is_float<T>) { /* The usual case, with no choices for each element. */
            if (step != 0 && a.numbers[0] <= KERNEL_SHARED_BINS) {
#pragma unroll
                for (unsigned i = 0; i < n; i++) {
                    f64 each = x[i];
                    u32 bin = bin_by_step(each);
                    if (each >= bits_as<f64>(a.value[0]) && each < bits_as<f64>(a.value[1])) {
                        atomicAdd(&local[bin], 1);
                    }
                }
                return;
            }
        }
#pragma unroll
        for (unsigned i = 0; i < n; i++) {
            T each = x[i];
            if constexpr (sizeof(T) == 1) {
                atomicAdd(&local[(static_cast<u8>(each) * warp) + lane()], 1);
            } else if (u64 bin = bin_of(each); a.numbers[0] > KERNEL_SHARED_BINS) {
                count(bin, 1);
            } else if (bin < a.numbers[0]) {
                atomicAdd(&local[static_cast<u32>(bin)], 1);
            }
        }
    }

    static WEIR_INLINE void run(const arguments &a) {
        __shared__ u32 local[KERNEL_SHARED_BINS];
        const histogram h(a, local);
        unsigned used = a.numbers[0] <= KERNEL_SHARED_BINS ? a.numbers[0] : 0;
        for (unsigned i = threadIdx.x; i < (sizeof(T) == 1 ? KERNEL_SHARED_BINS : used);
             i += threads) {
            local[i] = 0;
        }
        __syncthreads();
        fold_inputs<true>(a, h, count_of(a));
        __syncthreads();
        if constexpr (sizeof(T) == 1) { /* Each lane has counted in a bank of its own. */
            u64 hits = 0;
            for (unsigned i = 0; i < warp; i++) {
                hits += local[(threadIdx.x * warp) + ((i + threadIdx.x) % warp)];
            }
            h.count(h.bin_of(static_cast<T>(threadIdx.x)), hits);
        } else {
            for (unsigned i = threadIdx.x; i < used; i += threads) {
                h.count(i, local[i]);
            }
        }
    }
};

} // namespace
} // namespace weir

#endif
