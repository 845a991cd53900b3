/**
 * GCC's usual builtins, for users' operators under NVRTC. NVRTC has __builtin_expect,
 * __builtin_unreachable and __builtin_assume_aligned itself, and translate.c writes
 * __builtin_choose_expr and __builtin_constant_p.
 */
#ifndef WEIR_KERNELS_C_BUILTINS_CUH
#define WEIR_KERNELS_C_BUILTINS_CUH

#include "kernels/device/prelude.cuh"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)

#define WEIR_CONSTEXPR WEIR_INLINE constexpr

namespace builtins {

using weir::u32;
using weir::u64;

/* These take an unsigned type. They also work in a constant, such as the length of an array. */

template <class T> constexpr int width = 8 * sizeof(T);

template <class T> WEIR_CONSTEXPR int ones(T x) {
    if (__builtin_is_constant_evaluated()) {
        return x ? (x & 1) + ones<T>(x >> 1) : 0;
    }
    return sizeof x == 8 ? __popcll(x) : __popc(x);
}

template <class T> WEIR_CONSTEXPR int leading_zeros(T x) {
    if (__builtin_is_constant_evaluated()) {
        return x ? leading_zeros<T>(x >> 1) - 1 : width<T>;
    }
    return sizeof x == 8 ? __clzll(x) : __clz(x) - (32 - width<T>);
}

template <class T> WEIR_CONSTEXPR int trailing_zeros(T x) {
    return ones<T>(~x & (x - 1));
}

/** The bits behind the sign that repeat it. */
template <class T> WEIR_CONSTEXPR int sign_copies(T x) {
    return leading_zeros<T>(x >> (width<T> - 1) ? ~x : x) - 1;
}

template <class T> WEIR_CONSTEXPR T rotate_left(T x, u64 count) {
    return (x << (count % width<T>)) | (x >> (-count % width<T>));
}

WEIR_CONSTEXPR u32 swap_bytes(u32 x) {
    if (__builtin_is_constant_evaluated()) {
        return (rotate_left(x, 8) & 0x00FF00FF) | (rotate_left(x, 24) & 0xFF00FF00);
    }
    return __byte_perm(x, 0, 0x0123);
}

/** An integer of 128 bits, in two's complement. It holds any sum of two numbers of 64. */
struct exact {
    u64 high, low;

    template <class T> static WEIR_INLINE exact of(T x) {
        static_assert(requires { x % 2; }, "a builtin that checks for overflow takes integers");
        return {x < 0 ? ~0ULL : 0, static_cast<u64>(x)};
    }
    WEIR_INLINE exact add(exact y) const {
        return {high + y.high + (low + y.low < low), low + y.low};
    }
    WEIR_INLINE exact sub(exact y) const {
        return {high - y.high - (low < y.low), low - y.low};
    }
    /* A product of two unsigned numbers may seem negative, but never so small that it fits. */
    WEIR_INLINE exact mul(exact y) const {
        return {__umul64hi(low, y.low) + (high * y.low) + (low * y.high), low * y.low};
    }
    /** Stores the low bits. True if they are not the whole value. */
    template <class T> WEIR_INLINE bool overflows(T *to) const {
        auto cut = static_cast<typename c::weir_unqualified<T>::type>(low);
        *to = cut;
        return of(cut).high != high || of(cut).low != low;
    }
};

template <class T> using bare = typename c::weir_unqualified<T>::type;
template <class A, class B> constexpr bool compatible = weir::same<A, B>;
template <class T, size_t length> constexpr bool compatible<T[], T[length]> = true;
template <class T, size_t length> constexpr bool compatible<T[length], T[]> = true;
template <class A, class B> constexpr int types_compatible = compatible<bare<A>, bare<B>>;

} // namespace builtins

#define __builtin_types_compatible_p(...) (+::builtins::types_compatible<__VA_ARGS__>)

namespace c {

// clang-format off
/* A builtin for int, long and long long, and its form for any type. `x` is unsigned, of type T. */
#define WEIR_COUNT(name, value)                                                                  \
    template <class Any> WEIR_CONSTEXPR int __builtin_##name##g(Any any) {                       \
        using namespace builtins;                                                                \
        using T = weir::word<sizeof(Any)>;                                                       \
        T x = any;                                                                               \
        return value;                                                                            \
    }                                                                                            \
    WEIR_CONSTEXPR int __builtin_##name(auto x) { return __builtin_##name##g<uint32_t>(x); }     \
    WEIR_CONSTEXPR int __builtin_##name##l(auto x) { return __builtin_##name##g<uint64_t>(x); }  \
    WEIR_CONSTEXPR int __builtin_##name##ll(auto x) { return __builtin_##name##l(x); }

WEIR_COUNT(clz, leading_zeros(x))
WEIR_COUNT(ctz, trailing_zeros(x))
WEIR_COUNT(ffs, x ? trailing_zeros(x) + 1 : 0)
WEIR_COUNT(clrsb, sign_copies(x))
WEIR_COUNT(popcount, ones(x))
WEIR_COUNT(parity, ones(x) % 2)
WEIR_CONSTEXPR int __builtin_clzg(auto x, int if_zero) { return x ? __builtin_clzg(x) : if_zero; }
WEIR_CONSTEXPR int __builtin_ctzg(auto x, int if_zero) { return x ? __builtin_ctzg(x) : if_zero; }

/* What the type-generic macros of stdbit.h expand to. `flipped` is ~x. */
#define WEIR_STDC(R, name, value)                                                                \
    template <class T> WEIR_CONSTEXPR R __builtin_stdc_##name(T x) {                             \
        using namespace builtins;                                                                \
        T flipped = ~x;                                                                          \
        return value;                                                                            \
    }

WEIR_STDC(unsigned, leading_zeros, leading_zeros(x))
WEIR_STDC(unsigned, leading_ones, leading_zeros(flipped))
WEIR_STDC(unsigned, trailing_zeros, trailing_zeros(x))
WEIR_STDC(unsigned, trailing_ones, trailing_zeros(flipped))
WEIR_STDC(unsigned, first_leading_one, x ? leading_zeros(x) + 1 : 0)
WEIR_STDC(unsigned, first_leading_zero, flipped ? leading_zeros(flipped) + 1 : 0)
WEIR_STDC(unsigned, first_trailing_one, __builtin_ffsg(x))
WEIR_STDC(unsigned, first_trailing_zero, __builtin_ffsg(flipped))
WEIR_STDC(unsigned, count_ones, ones(x))
WEIR_STDC(unsigned, count_zeros, ones(flipped))
WEIR_STDC(bool, has_single_bit, ones(x) == 1)
WEIR_STDC(unsigned, bit_width, width<T> - leading_zeros(x))
WEIR_STDC(T, bit_floor, x ? T{1} << (width<T> - 1 - leading_zeros(x)) : 0)
WEIR_STDC(T, bit_ceil, x > 1 ? T{2} << (width<T> - 1 - leading_zeros<T>(x - 1)) : 1)

WEIR_CONSTEXPR auto __builtin_stdc_rotate_left(auto x, uint64_t count) {
    return builtins::rotate_left(x, count);
}
WEIR_CONSTEXPR auto __builtin_stdc_rotate_right(auto x, uint64_t count) {
    return builtins::rotate_left(x, -count);
}

WEIR_CONSTEXPR uint16_t __builtin_bswap16(uint16_t x) { return builtins::rotate_left(x, 8); }
WEIR_CONSTEXPR uint32_t __builtin_bswap32(uint32_t x) { return builtins::swap_bytes(x); }
WEIR_CONSTEXPR uint64_t __builtin_bswap64(uint64_t x) {
    return (uint64_t{builtins::swap_bytes(x)} << 32) | builtins::swap_bytes(x >> 32);
}

#define WEIR_TYPED_OVERFLOW(name, op, T)                                                         \
    WEIR_INLINE bool __builtin_##name##_overflow(auto x, auto y, T *to) {                        \
        return __builtin_##op##_overflow(static_cast<T>(x), static_cast<T>(y), to);              \
    }
#define WEIR_OVERFLOW(op)                                                                        \
    WEIR_INLINE bool __builtin_##op##_overflow(auto x, auto y, auto *to) {                       \
        return builtins::exact::of(x).op(builtins::exact::of(y)).overflows(to);                  \
    }                                                                                            \
    WEIR_INLINE bool __builtin_##op##_overflow_p(auto x, auto y, auto unused) {                  \
        return __builtin_##op##_overflow(x, y, &unused);                                         \
    }                                                                                            \
    WEIR_TYPED_OVERFLOW(s##op, op, int) WEIR_TYPED_OVERFLOW(u##op, op, unsigned)                 \
    WEIR_TYPED_OVERFLOW(s##op##l, op, long) WEIR_TYPED_OVERFLOW(u##op##l, op, unsigned long)     \
    WEIR_TYPED_OVERFLOW(s##op##ll, op, long long)                                                \
    WEIR_TYPED_OVERFLOW(u##op##ll, op, unsigned long long)

WEIR_OVERFLOW(add) WEIR_OVERFLOW(sub) WEIR_OVERFLOW(mul)

WEIR_INLINE long __builtin_expect_with_probability(long value, long, double) { return value; }
WEIR_INLINE void __builtin_trap() { __trap(); }

/* A hint, which the GPU does without: other warps run while one waits for memory. */
WEIR_INLINE void __builtin_prefetch(const volatile void *, int = 0, int = 3) {}
// clang-format on

WEIR_INLINE int memcmp(const void *first, const void *second, size_t size) {
    const auto *x = static_cast<const uint8_t *>(first);
    const auto *y = static_cast<const uint8_t *>(second);
    for (size_t i = 0; i < size; i++) {
        if (x[i] != y[i]) {
            return x[i] - y[i];
        }
    }
    return 0;
}

WEIR_INLINE void *memmove(void *to, const void *from, size_t size) {
    bool backwards = reinterpret_cast<size_t>(to) > reinterpret_cast<size_t>(from);
    for (size_t step = 0; step < size; step++) {
        size_t i = backwards ? size - 1 - step : step;
        static_cast<uint8_t *>(to)[i] = static_cast<const uint8_t *>(from)[i];
    }
    return to;
}

/* The library's functions under their other names. A template costs nothing until it is used. */
#define WEIR_ALSO(name)                                                       \
    template <class... A> WEIR_INLINE auto __builtin_##name(A... arguments) { \
        return name(arguments...);                                            \
    }
#define WEIR_BOTH(name) WEIR_ALSO(name) WEIR_ALSO(name##f)

// clang-format off
WEIR_ALSO(memcpy) WEIR_ALSO(memset) WEIR_ALSO(memcmp) WEIR_ALSO(memmove)
WEIR_ALSO(abs) WEIR_ALSO(labs) WEIR_ALSO(llabs)
WEIR_BOTH(acos) WEIR_BOTH(asin) WEIR_BOTH(atan) WEIR_BOTH(atan2) WEIR_BOTH(cos) WEIR_BOTH(sin)
WEIR_BOTH(tan) WEIR_BOTH(acosh) WEIR_BOTH(asinh) WEIR_BOTH(atanh) WEIR_BOTH(cosh) WEIR_BOTH(sinh)
WEIR_BOTH(tanh) WEIR_BOTH(sincos) WEIR_BOTH(sinpi) WEIR_BOTH(cospi) WEIR_BOTH(exp) WEIR_BOTH(exp2)
WEIR_BOTH(exp10) WEIR_BOTH(expm1) WEIR_BOTH(log) WEIR_BOTH(log2) WEIR_BOTH(log10) WEIR_BOTH(log1p)
WEIR_BOTH(logb) WEIR_BOTH(ilogb) WEIR_BOTH(pow) WEIR_BOTH(sqrt) WEIR_BOTH(cbrt) WEIR_BOTH(hypot)
WEIR_BOTH(erf) WEIR_BOTH(erfc) WEIR_BOTH(lgamma) WEIR_BOTH(tgamma) WEIR_BOTH(j0) WEIR_BOTH(j1)
WEIR_BOTH(jn) WEIR_BOTH(y0) WEIR_BOTH(y1) WEIR_BOTH(yn) WEIR_BOTH(ceil) WEIR_BOTH(floor)
WEIR_BOTH(trunc) WEIR_BOTH(round) WEIR_BOTH(roundeven) WEIR_BOTH(rint) WEIR_BOTH(nearbyint)
WEIR_BOTH(lrint) WEIR_BOTH(llrint) WEIR_BOTH(lround) WEIR_BOTH(llround) WEIR_BOTH(fabs)
WEIR_BOTH(fmod) WEIR_BOTH(remainder) WEIR_BOTH(remquo) WEIR_BOTH(copysign) WEIR_BOTH(nextafter)
WEIR_BOTH(nexttoward) WEIR_BOTH(fdim) WEIR_BOTH(fmax) WEIR_BOTH(fmin) WEIR_BOTH(fma)
WEIR_BOTH(frexp) WEIR_BOTH(ldexp) WEIR_BOTH(scalbn) WEIR_BOTH(scalbln) WEIR_BOTH(modf)

} // namespace c
// clang-format on

// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)

#endif
