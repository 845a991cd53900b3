/** What a user's operator sees: C's types, and what C's standard macros expand to. For NVRTC alone.
 */
#ifndef WEIR_KERNELS_PRELUDE_CUH
#define WEIR_KERNELS_PRELUDE_CUH

#include "kernels/device/base.cuh"

namespace weir {
namespace {

template <int index, class State, class First, class Second, class Result, auto call> struct users {
    using first = decltype(First::weir_type_);
    using second = decltype(Second::weir_type_);
    using result = Result;
    const State *state;

    WEIR_INLINE explicit users(const arguments &a)
        : state(reinterpret_cast<const State *>(a.states[index])) {
    }
    template <class... T> WEIR_INLINE Result operator()(const T &...x) const {
        return call(state, x...);
    }
};

} // namespace
} // namespace weir

namespace user {

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
using intptr_t = long;
using uintptr_t = unsigned long;
using ptrdiff_t = long;

template <class T, class U> WEIR_INLINE T fetch_add(T *at, U value) {
    using bits = weir::word<sizeof(T)>;
    return static_cast<T>(atomicAdd(reinterpret_cast<bits *>(at), static_cast<bits>(value)));
}

} // namespace user

#define _Bool bool
#define restrict __restrict__
#define __atomic_fetch_add(at, value, order) fetch_add(at, value)
#define __builtin_isnan isnan
#define __builtin_isinf_sign isinf
#define __builtin_isfinite isfinite
#define __builtin_signbit signbit
#define __builtin_nanf(text) __int_as_float(0x7FC00000)
#define __builtin_inff() __int_as_float(0x7F800000)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_huge_val() static_cast<double>(__builtin_inff())
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll
#define __builtin_clz __clz
#define __builtin_clzll __clzll

#endif
