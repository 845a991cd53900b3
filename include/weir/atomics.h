/**
 * GCC's `__atomic` builtins take no floats, and have no minimum or maximum. This header adds both
 * on the host, as the GPU has them, so that an operator's text means the same on each.
 *
 * In C it defines macros with the builtins' names. They hand integers and pointers on to the
 * compiler's own builtins. In C++ the additions are seen only inside operators and shared
 * functions.
 */
#ifndef WEIR_ATOMICS_H
#define WEIR_ATOMICS_H

#include <weir/types.h>

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)

enum {
    weir_load_n_,
    weir_store_n_,
    weir_exchange_n_,
    weir_fetch_add_,
    weir_fetch_sub_,
    weir_fetch_min_,
    weir_fetch_max_,
    weir_add_fetch_,
    weir_sub_fetch_,
    weir_min_fetch_,
    weir_max_fetch_
};

/* Whether `value` replaces `old` in a minimum or maximum of floats: a NaN loses, and -0 is below 0.
 */
static inline bool weir_replaces_(double old, double value, bool is_minimum) {
    if (__builtin_isunordered(old, value)) {
        return !__builtin_isnan(value);
    }
    if (__builtin_islessgreater(old, value)) {
        return (value < old) == is_minimum;
    }
    return (__builtin_signbit(value) != 0) == is_minimum;
}

/* Any of the operations above on a T. It is sequentially consistent, which serves every order. */
#define WEIR_DEFINE_ATOMIC_(T, name, is_float)                                                     \
    static inline T name(int operation, const volatile void *place, T value, int order) {          \
        volatile T *at = (volatile T *)(uintptr_t)place;                                           \
        bool is_minimum = operation == weir_fetch_min_ || operation == weir_min_fetch_;            \
        T old;                                                                                     \
        T next = value;                                                                            \
        (void)order;                                                                               \
        __atomic_load(at, &old, __ATOMIC_SEQ_CST);                                                 \
        while (operation != weir_load_n_) {                                                        \
            if (operation == weir_fetch_add_ || operation == weir_add_fetch_) {                    \
                next = (T)(old + value);                                                           \
            } else if (operation == weir_fetch_sub_ || operation == weir_sub_fetch_) {             \
                next = (T)(old - value);                                                           \
            } else if (operation > weir_exchange_n_) {                                             \
                bool replaces = is_float ? weir_replaces_((double)old, (double)value, is_minimum)  \
                                         : (value < old) == is_minimum;                            \
                next = (T)(replaces ? value : old);                                                \
            }                                                                                      \
            if (__atomic_compare_exchange(at, &old, &next, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) \
                break;                                                                             \
        }                                                                                          \
        return (T)(operation >= weir_add_fetch_ ? next : old);                                     \
    }

#ifdef __cplusplus

extern "C++" {
namespace weir_detail {

template <class T> using plain = std::remove_cv_t<T>;
template <class T> using addend = std::conditional_t<std::is_pointer_v<T>, ptrdiff_t, plain<T>>;
template <class T> constexpr bool is_float = element<plain<T>>::tag >= WEIR_FLOAT;

// clang-format off
template <class T> WEIR_DEFINE_ATOMIC_(T, atomic, is_float<T>)

/* Each has a name of its own too, because the builtin is out of sight beside its namesake. */
#define WEIR_EXTEND_(name, Value)                                                      \
    template <class T> static auto name(T *at, Value<T> value, int order) {            \
        if constexpr (is_float<T>) {                                                   \
            return atomic<plain<T>>(weir_##name##_, at, value, order);                 \
        } else {                                                                       \
            return __atomic_##name(at, value, order);                                  \
        }                                                                              \
    }                                                                                  \
    namespace atomics {                                                                \
    template <class T> static auto __atomic_##name(T *at, Value<T> value, int order) { \
        return name(at, value, order);                                                 \
    }                                                                                  \
    }
#define WEIR_ADD_(name)                                                                \
    template <class T> static auto __atomic_##name(T *at, plain<T> value, int order) { \
        return atomic<plain<T>>(weir_##name##_, at, value, order);                     \
    }

WEIR_EXTEND_(store_n, plain) WEIR_EXTEND_(exchange_n, plain)
WEIR_EXTEND_(fetch_add, addend) WEIR_EXTEND_(add_fetch, addend)
WEIR_EXTEND_(fetch_sub, addend) WEIR_EXTEND_(sub_fetch, addend)

namespace atomics {

WEIR_ADD_(fetch_min) WEIR_ADD_(min_fetch) WEIR_ADD_(fetch_max) WEIR_ADD_(max_fetch)

template <class T> static plain<T> __atomic_load_n(T *at, int order) {
    plain<T> value;
    __atomic_load(at, &value, order);
    return value;
}

template <class T>
static bool __atomic_compare_exchange_n(T *at, plain<T> *expected, plain<T> value, bool weak,
                                        int success, int failure) {
    return __atomic_compare_exchange(at, expected, &value, weak, success, failure);
}

} // namespace atomics
} // namespace weir_detail
}

/* At the top of a function, this hides the builtins. */
#define WEIR_USE_(name) using weir_detail::atomics::__atomic_##name;
#define WEIR_USE_ATOMICS_                                                                    \
    WEIR_USE_(load_n) WEIR_USE_(store_n) WEIR_USE_(exchange_n) WEIR_USE_(compare_exchange_n) \
    WEIR_USE_(fetch_add) WEIR_USE_(add_fetch) WEIR_USE_(fetch_sub) WEIR_USE_(sub_fetch)      \
    WEIR_USE_(fetch_min) WEIR_USE_(min_fetch) WEIR_USE_(fetch_max) WEIR_USE_(max_fetch)
// clang-format on

#else

#define WEIR_USE_ATOMICS_

#define WEIR_EACH_FLOAT_(X)                               \
    X(float, weir_dev_float, WEIR_FLOAT)                  \
    X(double, weir_dev_double, WEIR_DOUBLE)               \
    WEIR_IF_HALF_(X(weir_half, weir_dev_half, WEIR_HALF)) \
    WEIR_IF_BFLOAT16_(X(weir_bfloat16, weir_dev_bfloat16, WEIR_BFLOAT16))

#define WEIR_DEFINE_UPDATE_(T, D, tag) WEIR_DEFINE_ATOMIC_(T, D##_update_, (tag >= WEIR_FLOAT))
#define WEIR_DEFINE_SWAP_(T, D, tag)                                                              \
    static inline bool D##_swap_(volatile void *at, T *expected, T value, bool weak, int success, \
                                 int failure) {                                                   \
        (void)success, (void)failure;                                                             \
        return __atomic_compare_exchange((volatile T *)at, expected, &value, weak,                \
                                         __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);                     \
    }
WEIR_EACH_TYPE_(WEIR_DEFINE_UPDATE_)
WEIR_EACH_FLOAT_(WEIR_DEFINE_SWAP_) // NOLINT(readability-non-const-parameter)

/* Never defined. They stand in branches that are not chosen, where any arguments must compile. */
int weir_no_update_for_this_type_(int operation, ...);
int weir_no_swap_for_this_type_(const volatile void *at, ...);
int weir_on_gpu_(const char *builtin, ...);

/* The function above for what `p` points to. */
#define WEIR_CASE_UPDATE_(T, D, tag) \
    T:                               \
    D##_update_,
#define WEIR_CASE_SWAP_(T, D, tag) \
    T:                             \
    D##_swap_,
#define WEIR_UPDATE_(EACH, p) \
    _Generic(*(p), EACH(WEIR_CASE_UPDATE_) default: weir_no_update_for_this_type_)
#define WEIR_SWAP_(p) \
    _Generic(*(p), WEIR_EACH_FLOAT_(WEIR_CASE_SWAP_) default: weir_no_swap_for_this_type_)

/* An operator's text holds the macros below expanded. So each keeps the call as it was written, in
 * a branch that the host never takes, and the GPU gets that branch alone. */
enum { weir_on_host_ = 1 };
#define WEIR_HOST_FORM_(form, name, ...) \
    __builtin_choose_expr(weir_on_host_, form, weir_on_gpu_(#name, __VA_ARGS__))

/* 8 is the class of the floating-point types. */
#define WEIR_IF_FLOAT_(p, yes, no) \
    __builtin_choose_expr(__builtin_classify_type(*(p)) == 8, yes, no)

/* The call of the builtin must compile for a float too, so it then gets an int. */
#define WEIR_INTEGER_AT_(p, at) WEIR_IF_FLOAT_(p, (int *)sizeof(int), at)
#define WEIR_INTEGER_(p, value) WEIR_IF_FLOAT_(p, 0, value)

#define WEIR_EXTEND_(name, cast, p, value, order)                                                  \
    WEIR_HOST_FORM_(                                                                               \
        WEIR_IF_FLOAT_(p, cast WEIR_UPDATE_(WEIR_EACH_FLOAT_, p)(weir_##name##_, p, value, order), \
                       __atomic_##name(WEIR_INTEGER_AT_(p, p), WEIR_INTEGER_(p, value), order)),   \
        __atomic_##name, p, value, order)
#define WEIR_ADD_(name, p, value, order)                                               \
    WEIR_HOST_FORM_(WEIR_UPDATE_(WEIR_EACH_TYPE_, p)(weir_##name##_, p, value, order), \
                    __atomic_##name, p, value, order)

#define __atomic_store_n(p, value, order) WEIR_EXTEND_(store_n, (void), p, value, order)
#define __atomic_exchange_n(p, value, order) WEIR_EXTEND_(exchange_n, , p, value, order)
#define __atomic_fetch_add(p, value, order) WEIR_EXTEND_(fetch_add, , p, value, order)
#define __atomic_add_fetch(p, value, order) WEIR_EXTEND_(add_fetch, , p, value, order)
#define __atomic_fetch_sub(p, value, order) WEIR_EXTEND_(fetch_sub, , p, value, order)
#define __atomic_sub_fetch(p, value, order) WEIR_EXTEND_(sub_fetch, , p, value, order)
#define __atomic_fetch_min(p, value, order) WEIR_ADD_(fetch_min, p, value, order)
#define __atomic_min_fetch(p, value, order) WEIR_ADD_(min_fetch, p, value, order)
#define __atomic_fetch_max(p, value, order) WEIR_ADD_(fetch_max, p, value, order)
#define __atomic_max_fetch(p, value, order) WEIR_ADD_(max_fetch, p, value, order)

#define __atomic_load_n(p, order)                                                                \
    WEIR_HOST_FORM_(WEIR_IF_FLOAT_(p,                                                            \
                                   WEIR_UPDATE_(WEIR_EACH_FLOAT_, p)(weir_load_n_, p, 0, order), \
                                   __atomic_load_n(WEIR_INTEGER_AT_(p, p), order)),              \
                    __atomic_load_n, p, order)

#define __atomic_compare_exchange_n(p, expected, value, weak, success, failure)                  \
    WEIR_HOST_FORM_(WEIR_IF_FLOAT_(p, WEIR_SWAP_(p)(p, expected, value, weak, success, failure), \
                                   __atomic_compare_exchange_n(                                  \
                                       WEIR_INTEGER_AT_(p, p), WEIR_INTEGER_AT_(p, expected),    \
                                       WEIR_INTEGER_(p, value), weak, success, failure)),        \
                    __atomic_compare_exchange_n, p, expected, value, weak, success, failure)

#endif

// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)

#endif
