/** Calls of everything in math.h, on `x` and `y`. An operator's text lists them with `X`. */
#ifndef WEIR_TESTS_ALGORITHMS_MATH_TABLE_H
#define WEIR_TESTS_ALGORITHMS_MATH_TABLE_H

#include <float.h>
#include <math.h>

#define OF_ONE(X, name) X(name(x)) X(name##f(x))
#define OF_TWO(X, name) X(name(x, y)) X(name##f(x, y)) X(name(x, 3)) X(name(2.5F, y))

// clang-format off
/** These have one right result. `n` is an int, and `whole` and `whole_f` a double and a float. */
#define EXACT_MATH(X)                                                                             \
    OF_ONE(X, fabs) OF_ONE(X, sqrt) OF_ONE(X, ceil) OF_ONE(X, floor) OF_ONE(X, nearbyint)         \
    OF_ONE(X, rint) OF_ONE(X, round) OF_ONE(X, trunc) OF_ONE(X, roundeven) OF_ONE(X, logb)        \
    OF_ONE(X, nextup) OF_ONE(X, nextdown)                                                         \
    OF_TWO(X, fmod) OF_TWO(X, remainder) OF_TWO(X, copysign) OF_TWO(X, nextafter)                 \
    OF_TWO(X, nexttoward) OF_TWO(X, fdim) OF_TWO(X, fmax) OF_TWO(X, fmin)                         \
    X(fmaximum(x, y)) X(fminimumf(x, y)) X(fmaximum_numf(x, y)) X(fminimum_num(x, y))             \
    X(1 / fmaximum(x, -x)) X(1 / fminimum_num(x, -x))                                             \
    X(fma(x, y, x)) X(fmaf(x, y, 1)) X(ldexp(x, 5)) X(ldexpf(x, -3)) X(scalbn(x, 70))             \
    X(scalbnf(x, 2)) X(scalbln(x, 9L)) X(scalblnf(x, -9L)) X(pow((float)x, 2))                    \
    X(frexp(x, &n)) X(isfinite(1.0 * x) ? n : 0) X(frexpf(x, &n)) X(modf(x, &whole)) X(whole)     \
    X(modff(x, &whole_f)) X(whole_f) X(remquo(x, y, &n)) X(remquof(x, y, &n))                     \
    X((float)x && fabs(x) < 1e30 ? ilogb(x) + ilogbf(x) : 0)                                          \
    X(fabs(x) < 1e15 ? lrint(x) + lrintf(x) + llrint(x) + llrintf(x) : 0)                         \
    X(fabs(x) < 1e15 ? lround(x) + lroundf(x) + llround(x) + llroundf(x) : 0)                     \
    X(!!isnan(x * 1.0F)) X(!!isinf(x * 1.0F)) X(!!isfinite(x * 1.0F)) X(!!isnormal(x * 1.0F))     \
    X(!!signbit(x * 1.0F)) X(fpclassify(x * 1.0F) == FP_SUBNORMAL) X(fpclassify(x * 1.0))         \
    X(isgreater(x * 1.0F, y)) X(isgreaterequal(x * 1.0F, y)) X(isless(x * 1.0F, y))               \
    X(islessequal(x * 1.0F, y)) X(islessgreater(x * 1.0F, y)) X(isunordered(x * 1.0F, y))         \
    X(nan("")) X(nanf("")) X(NAN) X(INFINITY) X(HUGE_VAL) X(HUGE_VALF) X(x * M_PI) X(M_E)         \
    X((float_t)x) X((double_t)x) X(FP_ILOGB0) X(FP_NAN) X(DBL_MAX) X(DBL_EPSILON) X(-DBL_MIN)     \
    X(DBL_TRUE_MIN) X(FLT_MAX) X(FLT_EPSILON) X(FLT_TRUE_MIN)

/** C leaves their last digits to the library. */
#define ROUNDED_MATH(X)                                                                           \
    OF_ONE(X, acos) OF_ONE(X, asin) OF_ONE(X, atan) OF_ONE(X, cos) OF_ONE(X, sin) OF_ONE(X, tan)  \
    OF_ONE(X, acosh) OF_ONE(X, asinh) OF_ONE(X, atanh) OF_ONE(X, cosh) OF_ONE(X, sinh)            \
    OF_ONE(X, tanh) OF_ONE(X, exp) OF_ONE(X, exp2) OF_ONE(X, exp10) OF_ONE(X, expm1)              \
    OF_ONE(X, log) OF_ONE(X, log2) OF_ONE(X, log10) OF_ONE(X, log1p) OF_ONE(X, cbrt)              \
    OF_ONE(X, erf) OF_ONE(X, erfc) OF_ONE(X, tgamma)                                              \
    OF_TWO(X, atan2) OF_TWO(X, hypot) OF_TWO(X, pow) X(pow(x, 2)) X(log(1 + exp(x)))              \
    X((sincos(x, &whole, &other), whole)) X(other)                                                \
    X((sincosf(x, &whole_f, &other_f), whole_f)) X(other_f)

/** These cross zero, and their error there is absolute. */
#define CROSSING_MATH(X)                                                                          \
    OF_ONE(X, j0) OF_ONE(X, j1) OF_ONE(X, y0) OF_ONE(X, y1) OF_ONE(X, lgamma)                     \
    X(jn(2, x)) X(jnf(2, x)) X(yn(2, x)) X(ynf(2, x))

/** For whole x from 1 to 300, these have whole results, which programs go on to truncate. */
#define WHOLE_MATH(X)                                                                             \
    X(pow(x, 3)) X(pow(x, 4)) X(pow(x, 6)) X(pow(2, x)) X(pow(2, -x)) X(pow(10, fmod(x, 23)))     \
    X(pow(3, fmod(x, 33))) X(pow(x * x, 0.5)) X(powf(2, fmod(x, 99))) X(exp2(x)) X(exp2(-x))      \
    X(log2(ldexp(1, x))) X(log2(ldexp(1, -x))) X(log2f(ldexpf(1, fmod(x, 99))))                   \
    X(log10(pow(10, fmod(x, 23)))) X(log10f(pow(10, fmod(x, 11)))) X(exp10f(fmod(x, 11)))         \
    X(hypot(3 * x, 4 * x)) X(hypot((x * x) - 1, 2 * x)) X(hypotf(5 * x, 12 * x))                  \
    X(tgamma(1 + fmod(x, 12))) X(floor(tgammaf(1 + fmod(x, 4)))) X(exp(x - x)) X(log(x / x))
// clang-format on

#endif
