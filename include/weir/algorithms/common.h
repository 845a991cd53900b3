/** What the algorithms' headers share. */
#ifndef WEIR_ALGORITHMS_COMMON_H
#define WEIR_ALGORITHMS_COMMON_H

#include <weir/operators.h>
#include <weir/policy.h>

#ifdef __cplusplus
extern "C++" {
#include <utility>
}
#endif

/** Where a plain function puts its result. */
typedef enum weir_place { WEIR_ON_HOST = 0, WEIR_ON_DEVICE = 1 } weir_place;

/** For a plain function's optional array. */
#define WEIR_NO_ARRAY weir_array_of(NULL, 0, WEIR_OTHER)

/** For a plain function's computed input. `op` must last until the call returns. */
static inline weir_array weir_computed(const weir_op *op) {
    return weir_array_of(op, sizeof *op, WEIR_COMPUTED);
}

/*
 * An input may be a weir_op, and some outputs NULL. Neither has an element type to check when the
 * program is compiled. WEIR_TYPED_ stands in for them in those checks, which then pass.
 */
#ifdef __cplusplus
extern "C++" {
namespace weir_detail {
template <class P> constexpr bool is_computed = std::is_same_v<std::decay_t<P>, weir_op>;
template <class P>
constexpr bool is_null =
    std::is_integral_v<std::decay_t<P>> || std::is_null_pointer_v<std::decay_t<P>>;
template <class P> using typed = std::conditional_t<is_computed<P> || is_null<P>, char *, P>;

inline weir_array input(const weir_op &op) {
    return weir_computed(&op);
}
template <class T> weir_array input(T *p) {
    return WEIR_ARRAY(p);
}
inline weir_array optional(decltype(nullptr)) {
    return WEIR_NO_ARRAY;
}
template <class T> weir_array optional(T *p) {
    return WEIR_ARRAY(p);
}
} // namespace weir_detail
}
#define WEIR_IS_COMPUTED_(p) weir_detail::is_computed<decltype(p)>
#define WEIR_IS_NULL_(p) weir_detail::is_null<decltype(p)>
#define WEIR_TYPED_(p) std::declval<std::decay_t<weir_detail::typed<decltype(p)>>>()
#define WEIR_IN_(p) weir_detail::input(p)
#define WEIR_OR_NULL_(p) weir_detail::optional(p)
#else
#define WEIR_IS_COMPUTED_(p) _Generic((p), weir_op: 1, default: 0)
#if __STDC_VERSION__ >= 202311L
#define WEIR_IS_NULL_(p) _Generic((p), void *: 1, nullptr_t: 1, default: 0)
#else
#define WEIR_IS_NULL_(p) _Generic((p), void *: 1, default: 0)
#endif
#define WEIR_TYPED_(p) __builtin_choose_expr(WEIR_IS_COMPUTED_(p) || WEIR_IS_NULL_(p), (char *)0, p)
#define WEIR_POINTER_(p) __builtin_choose_expr(WEIR_IS_COMPUTED_(p), (char *)0, p)
#define WEIR_IN_(p)                                                                             \
    __builtin_choose_expr(                                                                      \
        WEIR_IS_COMPUTED_(p),                                                                   \
        weir_computed((weir_op[1]){__builtin_choose_expr(WEIR_IS_COMPUTED_(p), p, WEIR_PLUS)}), \
        WEIR_ARRAY(WEIR_POINTER_(p)))
#define WEIR_OR_NULL_(p) \
    weir_array_of(p, WEIR_IS_NULL_(p) ? 0 : sizeof *WEIR_TYPED_(p), WEIR_TYPE_OF(p))
#endif

#define WEIR_TAG_(p) WEIR_TYPE_OF(WEIR_TYPED_(p))
#define WEIR_REQUIRE_OF_(p, holds, why) \
    WEIR_REQUIRE_(WEIR_IS_COMPUTED_(p) || WEIR_IS_NULL_(p) || (holds), why)
#define WEIR_REQUIRE_HOLDS_(p, in)                                                       \
    WEIR_REQUIRE_OF_(p,                                                                  \
                     WEIR_IS_COMPUTED_(in) || WEIR_HOLDS(WEIR_TAG_(p), WEIR_TAG_(in)) || \
                         WEIR_COMPATIBLE_(WEIR_TYPED_(p), WEIR_TYPED_(in)),              \
                     "the output must have the input's type, or one that holds all its values")
#define WEIR_REQUIRE_INDICES_(p)                                                \
    WEIR_REQUIRE_OF_(p,                                                         \
                     WEIR_TAG_(p) != WEIR_OTHER && WEIR_TAG_(p) < WEIR_FLOAT && \
                         sizeof(*WEIR_TYPED_(p)) >= 4,                          \
                     "indices must be integers of 32 or 64 bits")

#define WEIR_OUT_(p) (WEIR_REQUIRE_WRITABLE_(p), WEIR_ARRAY(p))
#define WEIR_OUT_FOR_(p, in) (WEIR_REQUIRE_HOLDS_(p, in), WEIR_OUT_(p))
#define WEIR_OPTIONAL_(p) (WEIR_REQUIRE_WRITABLE_(WEIR_TYPED_(p)), WEIR_OR_NULL_(p))
#define WEIR_OPTIONAL_FOR_(p, in) (WEIR_REQUIRE_HOLDS_(p, in), WEIR_OPTIONAL_(p))
#define WEIR_INDICES_(p) (WEIR_REQUIRE_INDICES_(p), WEIR_IN_(p))

#define WEIR_IN_LIKE_(p, in)                                                             \
    (WEIR_REQUIRE_OF_(p,                                                                 \
                      WEIR_IS_COMPUTED_(in) ||                                           \
                          WEIR_COMPATIBLE_(WEIR_TYPED_(p), WEIR_TYPED_(in)) ||           \
                          (WEIR_TAG_(p) != WEIR_OTHER && WEIR_TAG_(p) == WEIR_TAG_(in)), \
                      "the element types must be the same"),                             \
     WEIR_IN_(p))

#define WEIR_NUMBERS_(p) (WEIR_REQUIRE_NUMBER_(WEIR_TYPED_(p)), WEIR_IN_(p))

#define WEIR_RESULT_(p, T, tag)                                           \
    (WEIR_REQUIRE_(WEIR_TYPE_OF(p) == (tag), "the result must be a " #T), \
     WEIR_REQUIRE_WRITABLE_(p), (T *)(p))
#define WEIR_SIZES_(p) WEIR_RESULT_(p, size_t, WEIR_UINT64)
#define WEIR_COUNT_OR_NULL_(p)                                                        \
    (WEIR_REQUIRE_OF_(p, WEIR_TAG_(p) == WEIR_UINT64, "the result must be a size_t"), \
     WEIR_REQUIRE_WRITABLE_(WEIR_TYPED_(p)), (size_t *)(p))

#endif
