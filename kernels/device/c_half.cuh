/**
 * `_Float16` and `__bf16` as GCC has them, for users' operators under NVRTC.
 *
 * An expression such as `a * b + 1` has the type of its halves, but a float's precision. It is
 * rounded only when it is assigned, cast, passed or returned as a half.
 */
#ifndef WEIR_KERNELS_C_HALF_CUH
#define WEIR_KERNELS_C_HALF_CUH

#include "kernels/device/prelude.cuh"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)

namespace c {

using weir_half = weir::f16;
using weir_bfloat16 = weir::bf16;
using _Float16 = weir_half;
using __bf16 = weir_bfloat16;

/** The value of such an expression, whose type in C is `Half`. */
template <class Half> struct weir_unrounded {
    float value;

    WEIR_INLINE constexpr explicit weir_unrounded(float x) : value(x) {
    }
    WEIR_INLINE constexpr operator float() const {
        return value;
    }
};

template <class Half> struct weir_real<weir_unrounded<Half>> : weir_real<Half> {};

/** The type that an operand has in C, if that is a half. */
template <class T> using weir_half_of = typename weir_real<T>::type;
template <class T>
concept weir_is_half = weir::is_short_float<weir_half_of<T>>;
template <class T>
concept weir_is_integer = __is_enum(T) || requires(T x) { x % 2; } && !__is_class(T);

/* Beside a float or a double, a half converts to float by itself. */
#define WEIR_HALF_ARITHMETIC(op)                                                                \
    template <weir_is_half X, class Y>                                                          \
        requires weir_is_half<Y> || weir_is_integer<Y>                                          \
    WEIR_INLINE constexpr auto operator op(X x, Y y) {                                          \
        return weir_unrounded<weir_half_of<X>>(static_cast<float>(x) op static_cast<float>(y)); \
    }                                                                                           \
    template <weir_is_integer X, weir_is_half Y>                                                \
    WEIR_INLINE constexpr auto operator op(X x, Y y) {                                          \
        return weir_unrounded<weir_half_of<Y>>(static_cast<float>(x) op static_cast<float>(y)); \
    }                                                                                           \
    template <weir_is_half X, class Y> WEIR_INLINE constexpr X &operator op## = (X & x, Y y) {  \
        return x = x op y;                                                                      \
    }

WEIR_HALF_ARITHMETIC(+)
WEIR_HALF_ARITHMETIC(-)
WEIR_HALF_ARITHMETIC(*)
WEIR_HALF_ARITHMETIC(/)

// clang-format off
template <weir_is_half T> WEIR_INLINE constexpr auto operator+(T x) { return x * 1; }
template <weir_is_half T> WEIR_INLINE constexpr auto operator-(T x) {
    return weir_unrounded<weir_half_of<T>>(-static_cast<float>(x));
}
template <weir_is_half T> WEIR_INLINE T &operator++(T &x) { return x += 1; }
template <weir_is_half T> WEIR_INLINE T &operator--(T &x) { return x -= 1; }
template <weir_is_half T> WEIR_INLINE T operator++(T &x, int) { T old = x; ++x; return old; }
template <weir_is_half T> WEIR_INLINE T operator--(T &x, int) { T old = x; --x; return old; }

/* translate.c writes `(weir_rounded{}, x)` where C asks for the type of `x`, and
 * `(weir_widened{}, x)` for an operand of ?:. For all but halves, that is the plain comma. */
struct weir_rounded {};
struct weir_widened {};
template <weir_is_half T>
WEIR_INLINE constexpr weir_half_of<T> operator,(weir_rounded, T x) { return x; }
template <weir_is_half T> WEIR_INLINE constexpr float operator,(weir_widened, T x) { return x; }
// clang-format on

} // namespace c

// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)

#endif
