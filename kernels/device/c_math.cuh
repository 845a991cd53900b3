/**
 * math.h as C has it, for users' operators under NVRTC. CUDA's own functions are overloaded, so
 * exp(x) would work in float for a float, and be ambiguous for an integer.
 *
 * They are also a little less exact than the C library's. That matters where the true result is a
 * whole number which a program then truncates, as in (int)pow(199, 4), so those cases are mended.
 */
#ifndef WEIR_KERNELS_C_MATH_CUH
#define WEIR_KERNELS_C_MATH_CUH

#include "kernels/device/base.cuh"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)

namespace mended {

/** A number with twice a double's digits. */
struct wide {
    double high, low;

    WEIR_INLINE wide operator*(wide other) const {
        double product = high * other.high;
        double rest = ::fma(high, other.high, -product) + ((high * other.low) + (low * other.high));
        double sum = product + rest;
        return {sum, rest - (sum - product)};
    }
};

WEIR_INLINE bool is_moderate(double x) {
    return ::fabs(x) > 0x1p-900 && ::fabs(x) < 0x1p900;
}

WEIR_INLINE double pow(double x, double y) {
    if (y == 2) {
        return x * x;
    }
    if (y == 0.5 && x > 0) {
        return ::sqrt(x);
    }
    if (y == ::rint(y) && ::fabs(y) <= 1024) {
        wide power = {1, 0};
        wide square = {x, 0};
        for (auto left = static_cast<unsigned>(::fabs(y)); left > 0; left /= 2) {
            power = left % 2 ? power * square : power;
            square = square * square;
        }
        if (is_moderate(power.high)) {
            double inverse = 1 / power.high;
            double error = ::fma(-inverse, power.high, 1.0) - (inverse * power.low);
            return y < 0 ? ::fma(inverse, error, inverse) : power.high;
        }
    }
    return ::pow(x, y);
}

WEIR_INLINE double log2(double x) {
    int exponent = 0;
    return ::frexp(x, &exponent) == 0.5 ? exponent - 1 : ::log2(x);
}

/* One step of Newton's method. */
WEIR_INLINE double hypot(double x, double y) {
    double root = ::hypot(x, y);
    double large = ::fmax(::fabs(x), ::fabs(y));
    double small = ::fmin(::fabs(x), ::fabs(y));
    double square = root * root;
    double error = ::fma(small, small, ::fma(large, large, -square)) - ::fma(root, root, -square);
    return is_moderate(square) ? root + (error / (2 * root)) : root;
}

WEIR_INLINE double tgamma(double x) {
    constexpr double last_exact = 23;
    if (x < 1 || x > last_exact || x != ::rint(x)) {
        return ::tgamma(x);
    }
    double factorial = 1;
    while (--x > 1) {
        factorial *= x;
    }
    return factorial;
}

WEIR_INLINE double nextup(double x) {
    return ::nextafter(x, __longlong_as_double(0x7FF0000000000000));
}
WEIR_INLINE float nextupf(float x) {
    return ::nextafterf(x, __int_as_float(0x7F800000));
}

/* A NaN wins, and -0 is below +0. */
template <class T> WEIR_INLINE T maximum(T x, T y) {
    return x != x || x > y || (x == y && ::signbit(y)) ? x : y;
}

/* The same, but a NaN loses. */
template <class T> WEIR_INLINE T maximum_number(T x, T y) {
    return maximum(x != x ? y : x, y != y ? x : y);
}

} // namespace mended

namespace c {

template <class... T> struct no_long_double {
    static_assert(sizeof...(T) == 0, "the GPU has no long double; use the function without the l");
};

/* One function of math.h, in its three forms and as C++ overloads it. `T` in its parameters is the
 * floating-point type. The last two arguments are its value in double and in float. */
#define WEIR_MATH(R, name, parameters, arguments, in_double, in_float) \
    namespace name##_double {                                          \
        using T = double;                                              \
        WEIR_INLINE R name parameters {                                \
            return static_cast<R>(in_double);                          \
        }                                                              \
    }                                                                  \
    namespace name##_float {                                           \
        using T = float;                                               \
        WEIR_INLINE R name##f parameters {                             \
            return static_cast<R>(in_float);                           \
        }                                                              \
    }                                                                  \
    using name##_double::name;                                         \
    using name##_float::name##f;                                       \
    template <class... A> WEIR_INLINE double name##l(A...) {           \
        return sizeof(no_long_double<A...>);                           \
    }                                                                  \
    namespace weir_overloads {                                         \
    template <class T>                                                 \
        requires weir::same<T, float>                                  \
    WEIR_INLINE R name parameters {                                    \
        return name##f arguments;                                      \
    }                                                                  \
    }

#define WEIR_PLAIN(R, name, parameters, arguments) \
    WEIR_MATH(R, name, parameters, arguments, ::name arguments, ::name##f arguments)
#define WEIR_OF_ONE(name) WEIR_PLAIN(T, name, (T x), (x))
#define WEIR_OF_TWO(name) WEIR_PLAIN(T, name, (T x, T y), (x, y))

// clang-format off
WEIR_OF_ONE(acos) WEIR_OF_ONE(asin) WEIR_OF_ONE(atan) WEIR_OF_ONE(cos) WEIR_OF_ONE(sin)
WEIR_OF_ONE(tan) WEIR_OF_ONE(acosh) WEIR_OF_ONE(asinh) WEIR_OF_ONE(atanh) WEIR_OF_ONE(cosh)
WEIR_OF_ONE(sinh) WEIR_OF_ONE(tanh) WEIR_OF_ONE(exp) WEIR_OF_ONE(exp2) WEIR_OF_ONE(expm1)
WEIR_OF_ONE(log) WEIR_OF_ONE(log1p) WEIR_OF_ONE(logb) WEIR_OF_ONE(cbrt) WEIR_OF_ONE(fabs)
WEIR_OF_ONE(sqrt) WEIR_OF_ONE(erf) WEIR_OF_ONE(erfc) WEIR_OF_ONE(lgamma) WEIR_OF_ONE(ceil)
WEIR_OF_ONE(floor) WEIR_OF_ONE(nearbyint) WEIR_OF_ONE(rint) WEIR_OF_ONE(round) WEIR_OF_ONE(trunc)
WEIR_OF_ONE(j0) WEIR_OF_ONE(j1) WEIR_OF_ONE(y0) WEIR_OF_ONE(y1)
WEIR_OF_ONE(sinpi) WEIR_OF_ONE(cospi) WEIR_OF_ONE(rsqrt)
WEIR_OF_TWO(atan2) WEIR_OF_TWO(fmod) WEIR_OF_TWO(remainder) WEIR_OF_TWO(copysign)
WEIR_OF_TWO(nextafter) WEIR_OF_TWO(fdim) WEIR_OF_TWO(fmax) WEIR_OF_TWO(fmin)
WEIR_PLAIN(T, fma, (T x, T y, T z), (x, y, z))
WEIR_PLAIN(T, frexp, (T x, int *exponent), (x, exponent))
WEIR_PLAIN(T, ldexp, (T x, int exponent), (x, exponent))
WEIR_PLAIN(T, scalbn, (T x, int exponent), (x, exponent))
WEIR_PLAIN(T, scalbln, (T x, long exponent), (x, exponent))
WEIR_PLAIN(T, modf, (T x, T *whole), (x, whole))
WEIR_PLAIN(T, remquo, (T x, T y, int *quotient), (x, y, quotient))
WEIR_PLAIN(T, jn, (int n, T x), (n, x))
WEIR_PLAIN(T, yn, (int n, T x), (n, x))
WEIR_PLAIN(int, ilogb, (T x), (x))
WEIR_PLAIN(long, lrint, (T x), (x))
WEIR_PLAIN(long, lround, (T x), (x))
WEIR_PLAIN(long long, llrint, (T x), (x))
WEIR_PLAIN(long long, llround, (T x), (x))
WEIR_PLAIN(void, sincos, (T x, T *sine, T *cosine), (x, sine, cosine))
WEIR_MATH(T, pow, (T x, T y), (x, y), mended::pow(x, y), ::powf(x, y))
WEIR_MATH(T, hypot, (T x, T y), (x, y), mended::hypot(x, y), ::hypotf(x, y))
WEIR_MATH(T, log2, (T x), (x), mended::log2(x), ::log2f(x))
WEIR_MATH(T, log10, (T x), (x), ::log10(x), ::log10(double{x}))
WEIR_MATH(T, exp10, (T x), (x), ::exp10(x), ::exp10(double{x}))
WEIR_MATH(T, tgamma, (T x), (x), mended::tgamma(x), mended::tgamma(x))
WEIR_MATH(T, roundeven, (T x), (x), ::rint(x), ::rintf(x))
WEIR_MATH(T, nextup, (T x), (x), mended::nextup(x), mended::nextupf(x))
WEIR_MATH(T, nextdown, (T x), (x), -mended::nextup(-x), -mended::nextupf(-x))
WEIR_MATH(T, fmaximum, (T x, T y), (x, y), mended::maximum(x, y), mended::maximum(x, y))
WEIR_MATH(T, fminimum, (T x, T y), (x, y), -mended::maximum(-x, -y), -mended::maximum(-x, -y))
WEIR_MATH(T, fmaximum_num, (T x, T y), (x, y), mended::maximum_number(x, y), mended::maximum_number(x, y))
WEIR_MATH(T, fminimum_num, (T x, T y), (x, y), -mended::maximum_number(-x, -y), -mended::maximum_number(-x, -y))
WEIR_MATH(T, nexttoward, (T x, double y), (x, y), ::nextafter(x, y),
          x < y ? mended::nextupf(x) : x > y ? -mended::nextupf(-x) : x == y ? y : x + y)

WEIR_INLINE double nan(const char *) { return __longlong_as_double(0x7FF8000000000000); }
WEIR_INLINE float nanf(const char *) { return __int_as_float(0x7FC00000); }

/* stdlib.h has these, but a text that calls them must not get CUDA's overloads. */
WEIR_INLINE int abs(int x) { return x < 0 ? -x : x; }
WEIR_INLINE long labs(long x) { return x < 0 ? -x : x; }
WEIR_INLINE long long llabs(long long x) { return x < 0 ? -x : x; }
namespace weir_overloads {
template <class T> WEIR_INLINE auto abs(T x) { return x <= 0 ? 0 - x : +x; }
}

/* The macros of math.h. C++ has functions of these names. */
template <class T> struct weir_real { /* The type in which a number is classified. */
    using type = weir::either<weir::is_float<T>, T, double>;
};
template <class T, class Real = typename weir_real<T>::type>
WEIR_INLINE weir::either<sizeof(Real) == 8, double, float> weir_classified(T x) {
    return static_cast<Real>(x);
}
template <class T> constexpr double weir_least_normal =
    weir::same<T, weir::f16> ? 0x1p-14 : sizeof(T) < 8 ? 0x1p-126 : 0x1p-1022;
template <class T> WEIR_INLINE int isnan(T x) { return x != x; }
template <class T> WEIR_INLINE int isinf(T x) { return ::isinf(weir_classified(x)) != 0; }
template <class T> WEIR_INLINE int isfinite(T x) { return ::isfinite(weir_classified(x)) != 0; }
template <class T> WEIR_INLINE int signbit(T x) { return ::signbit(weir_classified(x)) != 0; }
template <class T> WEIR_INLINE int isinf_sign(T x) { return x < 0 ? -isinf(x) : isinf(x); }
template <class T> WEIR_INLINE int isnormal(T x) {
    return isfinite(x) &&
           ::fabs(double{weir_classified(x)}) >= weir_least_normal<typename weir_real<T>::type>;
}
template <class T> WEIR_INLINE int classify(int nan, int infinite, int normal, int subnormal, int zero, T x) {
    return isnan(x) ? nan : isinf(x) ? infinite : isnormal(x) ? normal
           : weir_classified(x) != 0 ? subnormal : zero;
}
template <class T> WEIR_INLINE int fpclassify(T x) { return classify(0, 1, 4, 3, 2, x); } /* glibc's */
WEIR_INLINE int __fpclassify(double x) { return fpclassify(x); }
WEIR_INLINE int __fpclassifyf(float x) { return fpclassify(x); }
#define WEIR_COMPARISON(name, value) \
    template <class X, class Y> WEIR_INLINE int name(X x, Y y) { return value; }
WEIR_COMPARISON(isgreater, x > y)
WEIR_COMPARISON(isgreaterequal, x >= y)
WEIR_COMPARISON(isless, x < y)
WEIR_COMPARISON(islessequal, x <= y)
WEIR_COMPARISON(islessgreater, x < y || x > y)
WEIR_COMPARISON(isunordered, x != x || y != y)
// clang-format on

} // namespace c

/* What the C library's macros expand to. */
#define __builtin_fpclassify ::c::classify
#define __builtin_isnan ::c::isnan
#define __builtin_isinf ::c::isinf
#define __builtin_isinf_sign ::c::isinf_sign
#define __builtin_isfinite ::c::isfinite
#define __builtin_isnormal ::c::isnormal
#define __builtin_signbit ::c::signbit
#define __builtin_signbitf ::c::signbit
#define __builtin_isgreater ::c::isgreater
#define __builtin_isgreaterequal ::c::isgreaterequal
#define __builtin_isless ::c::isless
#define __builtin_islessequal ::c::islessequal
#define __builtin_islessgreater ::c::islessgreater
#define __builtin_isunordered ::c::isunordered
#define __builtin_inff() __builtin_bit_cast(float, 0x7F800000)
#define __builtin_inf() __builtin_bit_cast(double, 0x7FF0000000000000)
#define __builtin_huge_valf __builtin_inff
#define __builtin_huge_val __builtin_inf
#define __builtin_nanf(text) __builtin_bit_cast(float, 0x7FC00000)
#define __builtin_nan(text) __builtin_bit_cast(double, 0x7FF8000000000000)

// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)

#endif
