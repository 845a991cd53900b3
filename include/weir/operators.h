/**
 * Operators, predicates and comparators. Built-in ones and your own have one type, weir_op.
 *
 *     WEIR_OPERATOR(above, bool, (int64_t x), (int64_t limit;), return x > state->limit;)
 *     weir_copy_if(policy, in, n, out, WEIR_OP(above, 7), &kept);
 *
 * Yours is compiled for the GPU by NVRTC at its first use with each algorithm and element type.
 * docs/operators.md says what its text may hold.
 */
#ifndef WEIR_OPERATORS_H
#define WEIR_OPERATORS_H

#include <string.h>

#include <weir/atomics.h>
#include <weir/types.h>

#ifdef __cplusplus
extern "C++" {
#include <cmath>
}
#endif

/** The most bytes of an operator's state, and of an element that one takes or returns. */
#define WEIR_MAX_VALUE_BYTES 128

typedef enum weir_builtin {
    WEIR_BUILTIN_PLUS = 1,
    WEIR_BUILTIN_MINUS = 2,
    WEIR_BUILTIN_MULTIPLIES = 3,
    WEIR_BUILTIN_MIN = 4,
    WEIR_BUILTIN_MAX = 5,
    WEIR_BUILTIN_NONZERO = 6,
    WEIR_BUILTIN_EQUAL = 7,
    WEIR_BUILTIN_ASCENDING = 8,
    WEIR_BUILTIN_DESCENDING = 9
} weir_builtin;

/**
 * A declaration that operators may name. WEIR_STRUCT() and its kin make one.
 *
 *     name              members                               size
 *     "point"           "float x, y;"                         the struct's
 *     "enum suit"       "CLUBS, HEARTS = 4"                   the enum's
 *     "typedef real"    "float"                               0
 *     "function twice"  "int twice(int x) { return 2 * x; }"  0
 */
typedef struct weir_struct_text {
    const struct weir_struct_text *next;
    const char *name, *members;
    size_t size;
    size_t order; /**< Rises through a file. */
} weir_struct_text;

/** What WEIR_OPERATOR() makes. Other languages can fill one in. */
typedef struct weir_operator {
    uint64_t id;                                              /**< 0 at first. weir sets it. */
    const char *name, *result, *parameters[2], *state, *body; /**< The text, in C. */
    const weir_struct_text *const *structs; /**< Where the declarations start, or NULL. */
    /** Their sizes and tags. An absent parameter, and a `void` result, have size 0. */
    weir_element result_element, parameter_elements[2];
    size_t state_size;
    /** The same function, for the host back end. */
    void (*on_host)(const void *state, const void *first, const void *second, void *result);
} weir_operator;

/** A plain value: it holds its state, and any thread may use it. */
typedef struct weir_op {
    uint64_t builtin;          /**< A weir_builtin, or 0. */
    weir_operator *definition; /**< Or NULL. */
    uint64_t state[WEIR_MAX_VALUE_BYTES / 8];
} weir_op;

static inline weir_op weir_builtin_op(weir_builtin builtin) {
    weir_op op = {(uint64_t)builtin, NULL, {0}};
    return op;
}

static inline weir_op weir_bind(weir_operator *definition, const void *state) {
    weir_op op = {0, definition, {0}};
    memcpy(op.state, state, definition->state_size <= sizeof op.state ? definition->state_size : 0);
    return op;
}

/* For numbers. Integers wrap around. In `bool`, plus means "or" and multiplies "and". */
#define WEIR_PLUS weir_builtin_op(WEIR_BUILTIN_PLUS)
#define WEIR_MINUS weir_builtin_op(WEIR_BUILTIN_MINUS)
#define WEIR_MULTIPLIES weir_builtin_op(WEIR_BUILTIN_MULTIPLIES)
/* A NaN on either side gives NaN, and -0.0 is below 0.0. */
#define WEIR_MIN weir_builtin_op(WEIR_BUILTIN_MIN)
#define WEIR_MAX weir_builtin_op(WEIR_BUILTIN_MAX)
/* The predicates `x != 0` and `x == y`. */
#define WEIR_NONZERO weir_builtin_op(WEIR_BUILTIN_NONZERO)
#define WEIR_EQUAL weir_builtin_op(WEIR_BUILTIN_EQUAL)
/* Comparators. NaN counts as above infinity, and the two zeros as equal. */
#define WEIR_ASCENDING weir_builtin_op(WEIR_BUILTIN_ASCENDING)
#define WEIR_DESCENDING weir_builtin_op(WEIR_BUILTIN_DESCENDING)

/** The declarations of this file. */
__attribute__((unused)) static const weir_struct_text *weir_structs_here_;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declarations.

#define WEIR_TEXT_(...) #__VA_ARGS__
#define WEIR_EXPANDED_TEXT_(...) WEIR_TEXT_(__VA_ARGS__)
#define WEIR_BARE_(...) __VA_ARGS__
#define WEIR_THIRD_(first, second, third, ...) third
#define WEIR_CALL_(macro, ...) macro(__VA_ARGS__)

/* Each use gives a higher number. Newer clangs call that an extension. */
#if defined(__clang__) && __clang_major__ >= 22
#define WEIR_NEXT_NUMBER_                                                                     \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"") \
        __COUNTER__ _Pragma("clang diagnostic pop")
#else
#define WEIR_NEXT_NUMBER_ __COUNTER__
#endif

/* Adds a declaration to this file's list, before any code of the program can use an operator. */
#define WEIR_LIST_(name, label, members, size)                                          \
    __attribute__((constructor(101))) static void weir_list_##name(void) {              \
        __extension__ static weir_struct_text weir_text_ = {NULL, label, members, size, \
                                                            WEIR_NEXT_NUMBER_};         \
        weir_text_.next = weir_structs_here_;                                           \
        weir_structs_here_ = &weir_text_;                                               \
    }

/*
 * These four stand at file scope. Each is an ordinary declaration on the host, which this file's
 * operators, and later declarations, see on the GPU too.
 */

/** `WEIR_STRUCT(point, float x, y;)` defines the type `point`. */
#define WEIR_STRUCT(name, ...) \
    typedef struct name {      \
        __VA_ARGS__            \
    } name;                    \
    WEIR_LIST_(name, #name, WEIR_EXPANDED_TEXT_(__VA_ARGS__), sizeof(name))

/** `WEIR_ENUM(suit, CLUBS, HEARTS = 4)` defines the type `suit` and its enumerators. */
#define WEIR_ENUM(name, ...)                \
    typedef enum name { __VA_ARGS__ } name; \
    WEIR_LIST_(name, "enum " #name, WEIR_EXPANDED_TEXT_(__VA_ARGS__), sizeof(name))

/** `WEIR_TYPEDEF(real, float)` names a type, written as in a cast: `float[3]`, `const int *`. */
#define WEIR_TYPEDEF(name, ...)     \
    WEIR_ALIAS_(name, __VA_ARGS__); \
    WEIR_LIST_(name, "typedef " #name, WEIR_EXPANDED_TEXT_(__VA_ARGS__), 0)

// clang-format off
/** `WEIR_FUNCTION(twice, int, (int x), return 2 * x;)` defines a `static inline` function. */
#define WEIR_FUNCTION(name, R, parameters, ...)               \
    __attribute__((unused)) static inline R name parameters { \
        WEIR_USE_ATOMICS_                                     \
        __VA_ARGS__                                           \
    }                                                         \
    WEIR_LIST_(name, "function " #name, WEIR_EXPANDED_TEXT_(R name parameters { __VA_ARGS__ }), 0)
// clang-format on

/* A second declarator gives a parameter's type a name that the macros know. */
#define WEIR_PARAMETER_TYPE_(name, which) __typeof__(((struct name##_##which##_ *)0)->weir_type_)
#define WEIR_PARAMETER_(name, which) (*(const WEIR_PARAMETER_TYPE_(name, which) *)which)
#define WEIR_PARAMETER_ELEMENT_(name, which)    \
    {sizeof(WEIR_PARAMETER_TYPE_(name, which)), \
     WEIR_TYPE_OF((WEIR_PARAMETER_TYPE_(name, which) *)0)}

/* In a C++ file math.h may be overloaded for floats. The text then asks the GPU for the same. */
#define WEIR_OVERLOADS_ "using namespace weir_overloads; "

/* The last member of a state. No other value converts to it, nor it to any other. */
typedef struct weir_end_of_state {
    char unused;
} weir_end_of_state;

#ifdef __cplusplus
extern "C++" {
namespace weir_detail {
template <class R, class F> void keep_result(void *to, F call) {
    if constexpr (std::is_void_v<R>) {
        call();
    } else {
        *static_cast<R *>(to) = call();
    }
}
template <class R> constexpr uint32_t result_size = sizeof(R);
template <> inline constexpr uint32_t result_size<void> = 0;
} // namespace weir_detail
}
#define WEIR_ALIAS_(name, ...) using name = __VA_ARGS__
#define WEIR_KEEP_RESULT_(R, to, call) weir_detail::keep_result<R>(to, [&] { return call; })
#define WEIR_RESULT_SIZE_(R) weir_detail::result_size<R>
#define WEIR_BODY_(text) (sizeof(exp(1.0F)) == sizeof(float) ? WEIR_OVERLOADS_ text : text)
#define WEIR_STATE_(T, ...) WEIR_OPTIONS(T, __VA_ARGS__ weir_end_of_state{})
#else
#define WEIR_ALIAS_(name, ...) typedef __typeof__(__VA_ARGS__) name
#define WEIR_IS_VOID_(R) __builtin_types_compatible_p(R, void)
#define WEIR_STORED_(R) __typeof__(*__builtin_choose_expr(WEIR_IS_VOID_(R), (char *)0, (R *)0))
#define WEIR_KEEP_RESULT_(R, to, call) \
    (void)(*(WEIR_STORED_(R) *)to = __builtin_choose_expr(WEIR_IS_VOID_(R), (call, (char)0), call))
#define WEIR_RESULT_SIZE_(R) (WEIR_IS_VOID_(R) ? 0 : sizeof(WEIR_STORED_(R)))
#define WEIR_BODY_(text) text

/* If a value is missing from a plain list, the end mark falls on that member, and does not compile.
 * Behind designated values it could fall on any member, so there it is a plain 0, in a copy that is
 * never evaluated. */
#define WEIR_STARTS_WITHIN_(text, first, last) \
    (__builtin_strncmp(text, first, 2) >= 0 && __builtin_strncmp(text, last, 2) <= 0)
#define WEIR_IS_DESIGNATED_(...)                      \
    (WEIR_STARTS_WITHIN_(#__VA_ARGS__, ". ", ".~") && \
     !WEIR_STARTS_WITHIN_(#__VA_ARGS__, ".0", ".9"))
// clang-format off
#define WEIR_STATE_(T, ...)                                                                   \
    (__extension__({                                                                          \
         _Pragma("GCC diagnostic push")                                                       \
         _Pragma("GCC diagnostic ignored \"-Woverride-init\"")                                \
         _Pragma("GCC diagnostic ignored \"-Wmissing-braces\"")                               \
         WEIR_IGNORE_OVERRIDDEN_EFFECTS_                                                      \
         (void)sizeof((T){__VA_ARGS__ __builtin_choose_expr(                                  \
             WEIR_IS_DESIGNATED_(__VA_ARGS__), 0, (weir_end_of_state){0})});                  \
         _Pragma("GCC diagnostic pop")                                                        \
     }),                                                                                      \
     &(T){__VA_ARGS__ .weir_end_ = {0}})
// clang-format on
#ifdef __clang__
#define WEIR_IGNORE_OVERRIDDEN_EFFECTS_
#else
#define WEIR_IGNORE_OVERRIDDEN_EFFECTS_ \
    _Pragma("GCC diagnostic ignored \"-Woverride-init-side-effects\"")
#endif
#endif

#define WEIR_DEFINE_(name, R, parameters, fields, call, texts, elements, ...)             \
    typedef struct name##_state {                                                         \
        WEIR_BARE_ fields weir_end_of_state weir_end_;                                    \
    } name##_state;                                                                       \
    typedef char name##_state_is_at_most_128_bytes_                                       \
        [offsetof(name##_state, weir_end_) <= WEIR_MAX_VALUE_BYTES ? 1 : -1];             \
    static inline R name(const name##_state *state, WEIR_BARE_ parameters) {              \
        (void)state;                                                                      \
        WEIR_USE_ATOMICS_                                                                 \
        __VA_ARGS__                                                                       \
    }                                                                                     \
    static void name##_on_host_(const void *state, const void *first, const void *second, \
                                void *result) {                                           \
        (void)second;                                                                     \
        WEIR_KEEP_RESULT_(R, result, name((const name##_state *)state, WEIR_BARE_ call)); \
    }                                                                                     \
    __extension__ __attribute__((unused)) static weir_operator name##_definition = {      \
        0,                                                                                \
        #name,                                                                            \
        WEIR_EXPANDED_TEXT_(R),                                                           \
        {WEIR_BARE_ texts},                                                               \
        WEIR_EXPANDED_TEXT_ fields,                                                       \
        WEIR_BODY_(WEIR_EXPANDED_TEXT_(__VA_ARGS__)),                                     \
        &weir_structs_here_,                                                              \
        {WEIR_RESULT_SIZE_(R), WEIR_TYPE_OF((R *)0)},                                     \
        {WEIR_BARE_ elements},                                                            \
        offsetof(name##_state, weir_end_),                                                \
        name##_on_host_};

#define WEIR_UNARY_(name, R, fields, body, a)                                                    \
    struct name##_first_ {                                                                       \
        a, weir_type_;                                                                           \
    };                                                                                           \
    WEIR_DEFINE_(name, R, (a), fields, (WEIR_PARAMETER_(name, first)),                           \
                 (WEIR_EXPANDED_TEXT_(a), NULL), (WEIR_PARAMETER_ELEMENT_(name, first), {0, 0}), \
                 WEIR_BARE_ body)

#define WEIR_BINARY_(name, R, fields, body, a, b)                                               \
    struct name##_first_ {                                                                      \
        a, weir_type_;                                                                          \
    };                                                                                          \
    struct name##_second_ {                                                                     \
        b, weir_type_;                                                                          \
    };                                                                                          \
    WEIR_DEFINE_(name, R, (a, b), fields,                                                       \
                 (WEIR_PARAMETER_(name, first), WEIR_PARAMETER_(name, second)),                 \
                 (WEIR_EXPANDED_TEXT_(a), WEIR_EXPANDED_TEXT_(b)),                              \
                 (WEIR_PARAMETER_ELEMENT_(name, first), WEIR_PARAMETER_ELEMENT_(name, second)), \
                 WEIR_BARE_ body)

#define WEIR_BY_ARITY_(...) WEIR_THIRD_(__VA_ARGS__, WEIR_BINARY_, WEIR_UNARY_, unused)

/**
 * `WEIR_OPERATOR(name, result type, (one or two parameters), (state's members), body)` at file
 * scope. The body reads `state->member`. It is also a plain function, `name(&state, x)`, whose
 * state has the type `name_state`.
 */
#define WEIR_OPERATOR(name, R, parameters, fields, ...) \
    WEIR_CALL_(WEIR_BY_ARITY_ parameters, name, R, fields, (__VA_ARGS__), WEIR_BARE_ parameters)

/**
 * `WEIR_OP(name, value of each state member...)` is the weir_op. Without state, `WEIR_OP(name)`.
 * A missing value does not compile. In C the values may be designated, as in any initializer.
 */
#define WEIR_OP(...) WEIR_OP_(__VA_ARGS__, )
#define WEIR_OP_(name, ...) weir_bind(&name##_definition, WEIR_STATE_(name##_state, __VA_ARGS__))

// NOLINTEND(bugprone-macro-parentheses)

#endif
