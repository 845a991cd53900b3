/**
 * The floats of 16 bits. As in C, arithmetic on them is done in float, and is rounded when it is
 * assigned or cast.
 */
#ifndef WEIR_KERNELS_HALF_CUH
#define WEIR_KERNELS_HALF_CUH

namespace weir {
namespace {

template <bool is_bfloat> struct short_float {
    unsigned short bits;

    short_float() = default;

    __device__ __forceinline__ short_float(float x) {
        if constexpr (is_bfloat) { /* Turing has no instruction for it. */
            unsigned raw = __float_as_uint(x);
            bits = x != x ? 0x7FFF : (raw + 0x7FFF + (raw >> 16 & 1)) >> 16;
        } else {
            asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
        }
    }

    template <class T> __device__ __forceinline__ short_float(T x) : short_float(to_odd(x)) {
    }

    __device__ __forceinline__ operator float() const {
        float x = __uint_as_float(static_cast<unsigned>(bits) << 16);
        if constexpr (!is_bfloat) {
            asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        }
        return x;
    }

  private:
    /* A float whose last bit is set if it is not exact. Rounding that again is rounding once. */
    template <class T> static __device__ __forceinline__ float to_odd(T x) {
        if constexpr (sizeof(T) <= 2) {
            return x;
        } else {
            float cut = T(0.5) != 0    ? __double2float_rz(x)
                        : T(-1) < T(0) ? __ll2float_rz(x)
                                       : __ull2float_rz(x);
            return __uint_as_float(__float_as_uint(cut) | (static_cast<T>(cut) != x));
        }
    }
};

using f16 = short_float<false>;
using bf16 = short_float<true>;

} // namespace
} // namespace weir

#endif
