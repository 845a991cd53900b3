/* An operator's text means on the GPU what it means to the C compiler: the same values and types.
 */
#include "tests/algorithms/c_table.h"
#include "tests/algorithms/gcc_table.h"
#include "tests/algorithms/math_table.h"
#include "tests/support.h"

#define MOST_NUMBERS 400
enum { ROWS = 300, TYPES = 3 };

// NOLINTBEGIN: the tables hold what a careful programmer would not write, but may.
// clang-format off
/* An operator for each type of argument. It stores a row of values and sizes, for pair `i`. */
#define STORE(e) *out++ = (e); *out++ = sizeof(e);
#define FOR_TYPE(name, T, TABLE)                                                                \
    WEIR_OPERATOR(name, void, (size_t i), (const double *arguments; double *results;),          \
                  T x = state->arguments[2 * i]; T y = state->arguments[(2 * i) + 1];           \
                  int n = i % 64; double whole = 0, other = 0; float whole_f = 0, other_f = 0;  \
                  double *out = state->results + (i * MOST_NUMBERS);                            \
                  double *spare = out + MOST_NUMBERS - 1; TABLE(STORE))
#define OPERATORS(name, TABLE)                                                                  \
    FOR_TYPE(name##_int, int, TABLE) FOR_TYPE(name##_float, float, TABLE)                       \
    FOR_TYPE(name##_double, double, TABLE)                                                      \
    static weir_operator *const name[TYPES] = {                                                 \
        &name##_int_definition, &name##_float_definition, &name##_double_definition};

OPERATORS(exact_math, EXACT_MATH)
OPERATORS(rounded_math, ROUNDED_MATH)
OPERATORS(crossing_math, CROSSING_MATH)
OPERATORS(whole_math, WHOLE_MATH)
OPERATORS(arithmetic, ARITHMETIC_C)
OPERATORS(types, TYPES_C)
OPERATORS(statements, STATEMENTS_C)
OPERATORS(objects, OBJECTS_C)
OPERATORS(c23, NEW_IN_C23)
OPERATORS(halves, HALVES_C)
FOR_TYPE(shared, double, SHARED_C)
FOR_TYPE(builtins, double, BUILTINS_C)
FOR_TYPE(integer_atomics, double, INTEGER_ATOMICS_C)
FOR_TYPE(float_atomics, double, FLOAT_ATOMICS_C)

WEIR_OPERATOR(with_a_long_type, double, (double x), (), long double y = x; return y * y / x;)
WEIR_OPERATOR(with_a_long_constant, double, (double x), (), return x * 1e400L / 1e399L;)
WEIR_OPERATOR(with_a_long_function, double, (double x), (), return logl(expl(x));)
// clang-format on
// NOLINTEND

typedef double argument_maker(size_t index, bool is_int);

static double any_number(size_t index, bool is_int) {
    static const double special[] = {0,      1,     -1,       2,         0.5, -2.5,
                                     100,    4097,  16777217, -16777217, NAN, 1e-40,
                                     1e-310, 1e300, -0.0,     INFINITY};
    uint64_t seed = index;
    uint64_t r = next_random(&seed);
    if (r % 3 == 0) {
        return special[(r >> 8) % (is_int ? 10 : COUNT_OF(special))];
    }
    return ldexp((double)(int16_t)(r >> 8) + 0.37, -(int)((r >> 32) % (is_int ? 12 : 20)));
}

static double moderate_number(size_t index, bool is_int) {
    (void)is_int;
    uint64_t seed = index;
    return index % 7 == 0 ? 0 : (double)(int16_t)next_random(&seed) / 33;
}

static double positive_number(size_t index, bool is_int) {
    return 1 + fabs(moderate_number(index, is_int) / 50);
}

static double whole_number(size_t index, bool is_int) {
    (void)is_int;
    size_t row = index / 2;
    return (double)row + 1;
}

/* How far a result may be from the C library's, in units of its type's epsilon. */
typedef struct tolerance {
    double relative, absolute;
} tolerance;

static bool agrees(double found, double expected, double size, tolerance t) {
    double epsilon = size == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
    double least = size == sizeof(float) ? FLT_MIN : DBL_MIN;
    if (found == expected || (isnan(found) && isnan(expected))) {
        return true;
    }
    return isfinite(expected) &&
           fabs(found - expected) <=
               ((t.relative * (fabs(expected) + least)) + t.absolute) * epsilon;
}

/* The text from the expression that gives a row's result number `index`. */
static const char *expression(const weir_operator *op, size_t index) {
    const char *at = op->body;
    for (size_t i = 0; i <= index; i++) {
        at = strstr(at, "*out++ = (") + strlen("*out++ = ");
    }
    return at;
}

static size_t count_differences(weir_operator *op, const double *arguments, tolerance t) {
    static double expected[ROWS][MOST_NUMBERS];
    static double found[ROWS][MOST_NUMBERS];
    size_t results = count_in(op->body, "*out++ = (");
    assert_in_range(results, 1, (MOST_NUMBERS / 2) - 1);
    for (size_t row = 0; row < ROWS; row++) {
        op->on_host(&(types_int_state){arguments, *expected, {}}, &row, NULL, &(char){});
    }

    weir_policy policy = WEIR_DEFAULT_POLICY;
    size_t room = (size_t)ROWS * MOST_NUMBERS;
    double *d = NULL;
    assert_ok(weir_new(policy, &d, 2 * room));
    assert_ok(weir_copy(policy, arguments, (size_t)2 * ROWS, d + room));
    assert_ok(
        weir_for_each_index(policy, ROWS, weir_bind(op, &(types_int_state){d + room, d, {}})));
    assert_ok(weir_copy(policy, d, room, *found));
    assert_ok(weir_delete(policy, d, 2 * room));

    size_t differences = 0;
    for (size_t i = 0; i < results; i++) {
        for (size_t row = 0; row < ROWS; row++) {
            const double *gpu = &found[row][2 * i];
            const double *c = &expected[row][2 * i];
            if (gpu[1] != c[1] || !agrees(gpu[0], c[0], c[1], t)) {
                print_error("%s, x = %.17g, y = %.17g: %.17g of %g bytes, but in C %.17g of %g, "
                            "for %.40s\n",
                            op->name, arguments[2 * row], arguments[(2 * row) + 1], gpu[0], gpu[1],
                            c[0], c[1], expression(op, i));
                differences++;
                break;
            }
        }
    }
    return differences;
}

static size_t count_differences_on(weir_operator *op, argument_maker *make, bool is_int,
                                   tolerance t) {
    double arguments[2 * ROWS];
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        arguments[i] = make(i, is_int);
    }
    return count_differences(op, arguments, t);
}

static void compare(weir_operator *const for_type[TYPES], argument_maker *make, tolerance t) {
    size_t differences = 0;
    for (size_t type = 0; type < TYPES; type++) {
        differences += count_differences_on(for_type[type], make, type == 0, t);
    }
    assert_int_equal(differences, 0);
}

static void compare_in_double(weir_operator *op) {
    assert_int_equal(count_differences_on(op, moderate_number, false, (tolerance){}), 0);
}

TEST(exact_functions_and_the_macros_of_math_h) {
    compare(exact_math, any_number, (tolerance){});
}

TEST(rounded_functions_work_in_the_type_that_c_gives_them) {
    compare(rounded_math, any_number, (tolerance){.relative = 16});
    compare(crossing_math, positive_number, (tolerance){.absolute = 1e5});
}

TEST(whole_results_are_whole) {
    compare(whole_math, whole_number, (tolerance){});
}

TEST(each_kind_of_c) {
    compare(arithmetic, moderate_number, (tolerance){});
    compare(types, moderate_number, (tolerance){});
    compare(statements, moderate_number, (tolerance){});
    compare(objects, moderate_number, (tolerance){});
    compare(c23, moderate_number, (tolerance){});
}

TEST(shared_functions_typedefs_and_enums) {
    compare_in_double(&shared_definition);
}

TEST(the_builtins_of_gcc) {
    compare_in_double(&builtins_definition);
}

TEST(each_atomic_builtin_in_one_thread) {
    compare_in_double(&integer_atomics_definition);
    compare_in_double(&float_atomics_definition);
}

TEST(halves_round_where_gcc_rounds_them) {
    compare(halves, moderate_number, (tolerance){});
    compare(halves, any_number, (tolerance){});
}

TEST(what_the_gpu_cannot_compute_is_refused) {
    weir_op ops[] = {WEIR_OP(with_a_long_type), WEIR_OP(with_a_long_constant),
                     WEIR_OP(with_a_long_function)};
    double *d = NULL;
    assert_ok(weir_new(WEIR_DEFAULT_POLICY, &d, 1));
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        assert_fails(weir_transform(WEIR_DEFAULT_POLICY, d, 1, d, ops[i]), WEIR_INVALID_ARGUMENT,
                     "the GPU has no long double");
    }
    assert_ok(weir_delete(WEIR_DEFAULT_POLICY, d, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(exact_functions_and_the_macros_of_math_h),
        RIG_TEST(rounded_functions_work_in_the_type_that_c_gives_them),
        RIG_TEST(whole_results_are_whole),
        RIG_TEST(each_kind_of_c),
        RIG_TEST(shared_functions_typedefs_and_enums),
        RIG_TEST(the_builtins_of_gcc),
        RIG_TEST(each_atomic_builtin_in_one_thread),
        RIG_TEST(halves_round_where_gcc_rounds_them),
        RIG_TEST(what_the_gpu_cannot_compute_is_refused),
    };
    return RUN_ON_RIG(tests);
}
