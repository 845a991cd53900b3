/** What a user's operator sees: C's types, and what C's standard macros expand to. For NVRTC alone.
 */
#ifndef WEIR_KERNELS_PRELUDE_CUH
#define WEIR_KERNELS_PRELUDE_CUH

#include "kernels/device/c_math.cuh"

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

namespace c {

#define WEIR_INTEGERS(name, T) \
    using name = signed T;     \
    using u##name = unsigned T;

// clang-format off
WEIR_INTEGERS(int8_t, char) WEIR_INTEGERS(int_least8_t, char) WEIR_INTEGERS(int_fast8_t, char)
WEIR_INTEGERS(int16_t, short) WEIR_INTEGERS(int_least16_t, short) WEIR_INTEGERS(int_fast16_t, long)
WEIR_INTEGERS(int32_t, int) WEIR_INTEGERS(int_least32_t, int) WEIR_INTEGERS(int_fast32_t, long)
WEIR_INTEGERS(int64_t, long) WEIR_INTEGERS(int_least64_t, long) WEIR_INTEGERS(int_fast64_t, long)
WEIR_INTEGERS(intptr_t, long) WEIR_INTEGERS(intmax_t, long)
using ptrdiff_t = long;
using nullptr_t = decltype(nullptr);
using float_t = float;
using double_t = double;
struct alignas(16) max_align_t { char bytes[32]; };
// clang-format on

/** The value of an expression in C, where a comparison and a character are ints. */
template <class T> WEIR_INLINE constexpr auto weir_promoted(T x) {
    if constexpr (sizeof(T) < sizeof(int) && !__is_class(T) && !__is_union(T)) {
        return +x;
    } else {
        return x;
    }
}

template <class T> using weir_itself = T;

/** For typeof: C has no references. */
template <class T> struct weir_referred {
    using type = T;
};
template <class T> struct weir_referred<T &> : weir_referred<T> {};

template <class T> struct weir_unqualified {
    using type = T;
};
template <class T> struct weir_unqualified<const T> : weir_unqualified<T> {};
template <class T> struct weir_unqualified<volatile T> : weir_unqualified<T> {};
template <class T> struct weir_unqualified<const volatile T> : weir_unqualified<T> {};

/** For _Generic, which drops qualifiers as passing by value does. */
template <class T> WEIR_INLINE T weir_value(T x) {
    return x;
}

template <unsigned size, class I8, class I16, class I32, class I64>
using weir_of_size =
    weir::either<size <= 2, weir::either<size == 1, I8, I16>, weir::either<size == 4, I32, I64>>;

/**
 * The integer that holds an enum. In C it is unsigned unless an enumerator is negative. In C++ the
 * enum promotes to a signed type, if that can hold the enumerators.
 */
template <unsigned size, bool is_cpp, auto... values>
using weir_enum = weir::either<((values < 0 || (is_cpp && decltype(+values)(-1) < 0)) || ...),
                               weir_of_size<size, int8_t, int16_t, int32_t, int64_t>,
                               weir_of_size<size, uint8_t, uint16_t, uint32_t, uint64_t>>;

/** An enumerator is an int, unless one of its enum is too large for that. */
template <class Enum, class T> WEIR_INLINE constexpr auto weir_enumerator(T value) {
    return static_cast<weir::either<weir::same<decltype(+value), int>, int, Enum>>(value);
}

} // namespace c

#define _Bool bool
#define _Alignas alignas
#define _Alignof __alignof__
#define _Static_assert static_assert
#define restrict __restrict__
#define register
#define __typeof__(...) weir_referred<decltype(__VA_ARGS__)>::type
#define __typeof __typeof__
#define typeof __typeof__
#define typeof_unqual(...) weir_unqualified<__typeof__(__VA_ARGS__)>::type
#define __auto_type auto
#define __extension__
#define __null nullptr
#define __builtin_offsetof(T, member) ((size_t)__INTADDR__(&((T *)0)->member))

#endif
