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

    __device__ __forceinline__ constexpr short_float(float x) : bits(round(x)) {
    }

    template <class T>
    __device__ __forceinline__ constexpr short_float(T x) : short_float(to_odd(x)) {
    }

    __device__ __forceinline__ constexpr operator float() const {
        if (is_bfloat) {
            return __builtin_bit_cast(float, static_cast<unsigned>(bits) << 16);
        }
        return __builtin_is_constant_evaluated() ? widen_constant(bits) : widen(bits);
    }

  private:
    /* The initializer of a static table runs in the compiler, which cannot use the GPU's
     * instructions. So each conversion also has a form in plain arithmetic. */

    static __device__ __forceinline__ float widen(unsigned short half) {
        float x = 0;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
        return x;
    }

    static __device__ constexpr float widen_constant(unsigned half) {
        unsigned size = half & 0x7FFF;
        unsigned raw = size < 0x400
                           ? __builtin_bit_cast(unsigned, static_cast<float>(size) * 0x1p-24F)
                           : (size << 13) + (size < 0x7C00 ? 0x38000000 : 0x70000000);
        return __builtin_bit_cast(float, raw | ((half & 0x8000) << 16));
    }

    static __device__ __forceinline__ unsigned short narrow(float x) {
        unsigned short half = 0;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
        return half;
    }

    static __device__ constexpr unsigned short narrow_constant(unsigned raw) {
        unsigned size = raw & 0x7FFFFFFF;
        unsigned half = 0x7FFF;
        if (size < 0x38800000) { /* A subnormal: the sum rounds it to a multiple of 2^-24. */
            half = __builtin_bit_cast(unsigned, __builtin_bit_cast(float, size) + 0.5F) & 0x7FF;
        } else if (size <= 0x7F800000) {
            half = size < 0x47800000 ? drop_bits(size - 0x38000000, 13) : 0x7C00;
        }
        return half | (raw >> 16 & 0x8000);
    }

    /* Rounds to the nearest, and a tie to the even one. */
    static __device__ __forceinline__ constexpr unsigned drop_bits(unsigned raw, int count) {
        return (raw + (1U << (count - 1)) - 1 + (raw >> count & 1)) >> count;
    }

    static __device__ __forceinline__ constexpr unsigned short round(float x) {
        auto raw = __builtin_bit_cast(unsigned, x);
        if (is_bfloat) { /* Turing has no instruction for it. */
            return (raw & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : drop_bits(raw, 16);
        }
        return __builtin_is_constant_evaluated() ? narrow_constant(raw) : narrow(x);
    }

    /* A float whose last bit is set if it is not exact. Rounding that again is rounding once. */
    template <class T> static __device__ __forceinline__ constexpr float to_odd(T x) {
        if constexpr (sizeof(T) <= 2 || __is_class(T)) {
            return x;
        } else {
            float cut = toward_zero(+x);
            return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, cut) |
                                                 (static_cast<decltype(+x)>(cut) != x));
        }
    }

    template <class T> static __device__ __forceinline__ constexpr float toward_zero(T x) {
        constexpr bool is_integer = T(0.5) == 0;
        if (!__builtin_is_constant_evaluated()) {
            return !is_integer    ? __double2float_rz(x)
                   : T(-1) < T(0) ? __ll2float_rz(x)
                                  : __ull2float_rz(x);
        }
        auto nearest = static_cast<float>(x);
        bool is_beyond = x > T(0) ? double{nearest} > x : double{nearest} < x;
        return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, nearest) - is_beyond);
    }
};

using f16 = short_float<false>;
using bf16 = short_float<true>;

} // namespace
} // namespace weir

#endif
