/**
 * Element types: their tags, their device-pointer wrappers, and the compile-time dispatch under the
 * algorithm macros. Names that end in an underscore are not for programs.
 */
#ifndef WEIR_TYPES_H
#define WEIR_TYPES_H

#include <limits.h>

#include <weir/status.h>

/** The tag that the plain functions under the macros take, for use from other languages. */
typedef enum weir_type {
    WEIR_OTHER = 0, /**< A struct, or anything else that can only be moved. */
    WEIR_BOOL = 1,
    WEIR_UINT8 = 2,
    WEIR_UINT16 = 3,
    WEIR_UINT32 = 4,
    WEIR_UINT64 = 5,
    WEIR_INT8 = 6,
    WEIR_INT16 = 7,
    WEIR_INT32 = 8,
    WEIR_INT64 = 9,
    WEIR_FLOAT = 10,
    WEIR_DOUBLE = 11,
    WEIR_HALF = 12,     /**< `_Float16` */
    WEIR_BFLOAT16 = 13, /**< `__bf16` */
    WEIR_COMPUTED = 64  /**< No element: see weir_computed(). */
} weir_type;

typedef struct weir_element {
    uint32_t size;
    uint32_t type; /**< A weir_type. */
} weir_element;

/** A pointer, with what it points to. */
typedef struct weir_array {
    const void *data;
    weir_element element;
} weir_array;

static inline weir_array weir_array_of(const void *data, size_t element_size, weir_type type) {
    weir_array array = {data,
                        {element_size <= UINT32_MAX ? (uint32_t)element_size : 0, (uint32_t)type}};
    return array;
}

/** A number with its kind, so that no 64-bit integer travels through `double`; or a struct. */
typedef struct weir_scalar {
    int64_t type; /**< WEIR_INT64, WEIR_UINT64, WEIR_DOUBLE or WEIR_OTHER: which member is set. */
    union {
        int64_t i;
        uint64_t u;
        double f;
        const void *other;
    } as;
} weir_scalar;

static inline weir_scalar weir_scalar_int(int64_t value) {
    weir_scalar scalar = {WEIR_INT64, {value}};
    return scalar;
}

static inline weir_scalar weir_scalar_uint(uint64_t value) {
    weir_scalar scalar = {WEIR_UINT64, {0}};
    scalar.as.u = value;
    return scalar;
}

static inline weir_scalar weir_scalar_double(double value) {
    weir_scalar scalar = {WEIR_DOUBLE, {0}};
    scalar.as.f = value;
    return scalar;
}

static inline weir_scalar weir_scalar_other(const void *value) {
    weir_scalar scalar = {WEIR_OTHER, {0}};
    scalar.as.other = value;
    return scalar;
}

/* The floats of 16 bits, where the compiler has them. */
#if defined(__FLT16_MAX__) && !defined(__CUDACC__)
__extension__ typedef _Float16 weir_half;
#define WEIR_IF_HALF_(...) __VA_ARGS__
#else
#define WEIR_IF_HALF_(...)
#endif
#if (defined(__BFLT16_MAX__) || (defined(__clang__) && __clang_major__ >= 17)) && \
    !defined(__CUDACC__)
__extension__ typedef __bf16 weir_bfloat16;
#define WEIR_IF_BFLOAT16_(...) __VA_ARGS__
#else
#define WEIR_IF_BFLOAT16_(...)
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.

#define WEIR_EACH_TYPE_(X)                                          \
    X(bool, weir_dev_bool, WEIR_BOOL)                               \
    X(char, weir_dev_char, (CHAR_MIN < 0 ? WEIR_INT8 : WEIR_UINT8)) \
    X(signed char, weir_dev_schar, WEIR_INT8)                       \
    X(unsigned char, weir_dev_uchar, WEIR_UINT8)                    \
    X(short, weir_dev_short, WEIR_INT16)                            \
    X(unsigned short, weir_dev_ushort, WEIR_UINT16)                 \
    X(int, weir_dev_int, WEIR_INT32)                                \
    X(unsigned, weir_dev_uint, WEIR_UINT32)                         \
    X(long, weir_dev_long, WEIR_INT64)                              \
    X(unsigned long, weir_dev_ulong, WEIR_UINT64)                   \
    X(long long, weir_dev_llong, WEIR_INT64)                        \
    X(unsigned long long, weir_dev_ullong, WEIR_UINT64)             \
    X(float, weir_dev_float, WEIR_FLOAT)                            \
    X(double, weir_dev_double, WEIR_DOUBLE)                         \
    WEIR_IF_HALF_(X(weir_half, weir_dev_half, WEIR_HALF))           \
    WEIR_IF_BFLOAT16_(X(weir_bfloat16, weir_dev_bfloat16, WEIR_BFLOAT16))

/**
 * `weir_dev_int` and its kin wrap one element in device memory. A `weir_dev_int *` has C's own
 * arithmetic and comparison, while `d[0] = 10` on the host does not compile.
 */
#define WEIR_WRAPPER_(T, D, tag) \
    typedef struct D {           \
        T on_device;             \
    } D;
WEIR_EACH_TYPE_(WEIR_WRAPPER_)

typedef weir_dev_schar weir_dev_int8;
typedef weir_dev_uchar weir_dev_uint8;
typedef weir_dev_short weir_dev_int16;
typedef weir_dev_ushort weir_dev_uint16;
typedef weir_dev_int weir_dev_int32;
typedef weir_dev_uint weir_dev_uint32;
typedef weir_dev_long weir_dev_int64;
typedef weir_dev_ulong weir_dev_uint64;

#ifdef __cplusplus

extern "C++" {

#include <type_traits>

namespace weir_detail {

template <class E> struct element {
    using raw = E;
    /* As in C, an enum is the integer that holds it. */
    static constexpr weir_type tag = [] {
        if constexpr (std::is_enum_v<E>) {
            return element<std::underlying_type_t<E>>::tag;
        } else {
            return WEIR_OTHER;
        }
    }();
};
template <class E> struct wrapper;
template <class E> struct wrapper<const E> {
    using type = const typename wrapper<E>::type;
};
template <class E> struct element<const E> {
    using raw = const typename element<E>::raw;
    static constexpr weir_type tag = element<E>::tag;
};

#define WEIR_SPECIALIZE_(T, D, type_tag)           \
    template <> struct element<T> {                \
        using raw = T;                             \
        static constexpr weir_type tag = type_tag; \
    };                                             \
    template <> struct element<D> : element<T> {}; \
    template <> struct wrapper<T> {                \
        using type = D;                            \
    };                                             \
    template <> struct wrapper<D> : wrapper<T> {};
WEIR_EACH_TYPE_(WEIR_SPECIALIZE_)

template <class P> using pointee = std::remove_pointer_t<std::decay_t<P>>;
template <class P> using raw = typename element<pointee<P>>::raw;
template <class P> using value = std::remove_const_t<raw<P>>;

template <class T> weir_scalar scalar(const T &number) {
    if constexpr (std::is_class_v<T>) {
        return weir_scalar_other(&number);
    } else if constexpr (std::is_floating_point_v<T> || element<T>::tag >= WEIR_FLOAT) {
        return weir_scalar_double(number);
    } else if constexpr (std::is_unsigned_v<T>) {
        return weir_scalar_uint(number);
    } else {
        return weir_scalar_int(number);
    }
}

template <bool holds> constexpr void require() {
    static_assert(holds, "weir: the element types of this call do not fit; see the macro's note");
}

} // namespace weir_detail
}

#define WEIR_RAW_TYPE_(p) weir_detail::raw<decltype(p)> *
#define WEIR_WRAPPED_TYPE_(p) \
    typename weir_detail::wrapper<weir_detail::pointee<decltype(p)>>::type *
#define WEIR_TYPE_OF(p) (weir_detail::element<weir_detail::pointee<decltype(p)>>::tag)
#define WEIR_SCALAR(x) weir_detail::scalar(x)
#define WEIR_START_(p, x)                                                    \
    (WEIR_REQUIRE_(std::is_class_v<std::decay_t<decltype(x)>>                \
                       ? WEIR_COMPATIBLE_(p, (std::decay_t<decltype(x)> *)0) \
                       : WEIR_IS_NUMBER_(p),                                 \
                   ""),                                                      \
     weir_detail::scalar(x))
#define WEIR_REQUIRE_(holds, why) weir_detail::require<(holds)>()
#define WEIR_COMPATIBLE_(p, q) \
    (std::is_same_v<weir_detail::value<decltype(p)>, weir_detail::value<decltype(q)>>)
#define WEIR_IS_CONST_(p) (std::is_const_v<weir_detail::pointee<decltype(p)>>)
#define WEIR_VALUE_(p, ...) weir_detail::address<weir_detail::value<decltype(p)>>(__VA_ARGS__)
#define WEIR_VALUE_OR_NULL_(p, ...) \
    static_cast<const weir_detail::value<decltype(p)> *>(__VA_ARGS__)

#else

#define WEIR_CASE_RAW_(T, D, tag) D * : (T *)0, const D * : (const T *)0,
#define WEIR_CASE_WRAP_(T, D, tag) \
    , T * : (D *)0, const T * : (const D *)0, D * : (D *)0, const D * : (const D *)0
#define WEIR_CASE_TAG_(T, D, tag) T * : tag, const T * : tag, D * : tag, const D * : tag,

#define WEIR_RAW_TYPE_(p) \
    __typeof__(_Generic((p), WEIR_EACH_TYPE_(WEIR_CASE_RAW_) default: 1 ? (p) : 0))
#define WEIR_WRAPPED_TYPE_(p) __typeof__(_Generic((p)WEIR_EACH_TYPE_(WEIR_CASE_WRAP_)))
#define WEIR_ELEMENT_(p) __typeof__(*(WEIR_RAW_TYPE_(p))0)

/** The weir_type of what `p` points to. `p` is not evaluated. */
#define WEIR_TYPE_OF(p) _Generic((p), WEIR_EACH_TYPE_(WEIR_CASE_TAG_) default: WEIR_OTHER)

/** Any C number as a weir_scalar. */
#define WEIR_SCALAR(x)                                                                         \
    _Generic((x),                                                                              \
        WEIR_IF_HALF_(weir_half : weir_scalar_double, )                                        \
            WEIR_IF_BFLOAT16_(weir_bfloat16 : weir_scalar_double, ) float: weir_scalar_double, \
        double: weir_scalar_double,                                                            \
        long double: weir_scalar_double,                                                       \
        unsigned: weir_scalar_uint,                                                            \
        unsigned long: weir_scalar_uint,                                                       \
        unsigned long long: weir_scalar_uint,                                                  \
        default: weir_scalar_int)(x)

#define WEIR_REQUIRE_(holds, why)            \
    (void)sizeof(struct {                    \
        _Static_assert(holds, "weir: " why); \
        int unused;                          \
    })
#define WEIR_COMPATIBLE_(p, q) __builtin_types_compatible_p(WEIR_ELEMENT_(p), WEIR_ELEMENT_(q))
#define WEIR_IS_CONST_(p) _Generic(1 ? (p) : (void *)1, const void *: 1, default: 0)

/* The start value for results at `p`: a number for numbers, or else such an element. */
#define WEIR_START_(p, x)                                                                 \
    __builtin_choose_expr(                                                                \
        WEIR_IS_NUMBER_(p), WEIR_SCALAR(__builtin_choose_expr(WEIR_IS_NUMBER_(p), x, 0)), \
        weir_scalar_other(                                                                \
            WEIR_VALUE_(p, __builtin_choose_expr(WEIR_IS_NUMBER_(p), *(WEIR_RAW_TYPE_(p))1, x))))

/* The assignment only checks types: an initializer would take a number for a struct. */
#define WEIR_VALUE_(p, ...) \
    ((void)sizeof(*(WEIR_RAW_TYPE_(p))0 = (__VA_ARGS__)), (WEIR_ELEMENT_(p)[1]){(__VA_ARGS__)})
#define WEIR_VALUE_OR_NULL_(p, ...)                                   \
    (WEIR_REQUIRE_(_Generic((__VA_ARGS__),                            \
                       void *: 1,                                     \
                       WEIR_ELEMENT_(p) *: 1,                         \
                       const WEIR_ELEMENT_(p) *: 1,                   \
                       default: 0),                                   \
                   "the value must point to an element, or be NULL"), \
     (__VA_ARGS__))

#endif

// NOLINTEND(bugprone-macro-parentheses)

/** The weir_array for a pointer of any type. */
#define WEIR_ARRAY(p) weir_array_of(p, sizeof(*(p)), WEIR_TYPE_OF(p))

#define WEIR_IS_NUMBER_(p) (WEIR_TYPE_OF(p) != WEIR_OTHER)
#define WEIR_REQUIRE_NUMBER_(p)                  \
    WEIR_REQUIRE_(WEIR_TYPE_OF(p) != WEIR_OTHER, \
                  "the elements must be integers, bool or floating-point")
#define WEIR_REQUIRE_WRITABLE_(p) WEIR_REQUIRE_(!WEIR_IS_CONST_(p), "the output must not be const")
#define WEIR_REQUIRE_SAME_(p, q)                                                             \
    WEIR_REQUIRE_(WEIR_COMPATIBLE_(p, q) ||                                                  \
                      (WEIR_TYPE_OF(p) != WEIR_OTHER && WEIR_TYPE_OF(p) == WEIR_TYPE_OF(q)), \
                  "the element types must be the same")

/** The bytes of an element with this tag, which must not be WEIR_OTHER. */
#define WEIR_TYPE_SIZE(type) ((size_t)(UINT64_C(0x22848421842110) >> (4 * (type)) & 0xF))

/** The widest type of a tag's kind. `bool` counts as unsigned. */
#define WEIR_WIDEST(type) \
    ((type) >= WEIR_FLOAT ? WEIR_DOUBLE : (type) >= WEIR_INT8 ? WEIR_INT64 : WEIR_UINT64)

/* Bit `out` of the 16 bits for `in` says whether the one holds all values of the other. */
#define WEIR_HOLDERS_(in)                            \
    (((in) < 4    ? UINT64_C(0x0F383FBC3FFE0000)     \
      : (in) < 8  ? UINT64_C(0x0F803FC000200A30)     \
      : (in) < 12 ? UINT64_C(0x08000C0002000B00)     \
                  : UINT64_C(0x000000002C001C00)) >> \
     ((in) % 4 * 16))

/** Whether numbers with the tag `out` hold every number with the tag `in` exactly. */
#define WEIR_HOLDS(out, in) ((WEIR_HOLDERS_(in) >> (out) & 1) != 0)

#endif
