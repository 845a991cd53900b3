/* weir_check_operator(), the messages for mistakes, and WEIR_FUSED. No back end is started. */
#include <stdio.h>

#include "kernels/compile.h"
#include "tests/support.h"

#define HINT                                                                                       \
    ". The GPU sees only the functions and types that WEIR_FUNCTION, WEIR_TYPEDEF, WEIR_ENUM and " \
    "WEIR_STRUCT define; variables go in the state"

typedef int host_int;

WEIR_STRUCT(point, float x, y;)
WEIR_STRUCT(counted, host_int n;)
WEIR_STRUCT(too_large, char bytes[129];)

// clang-format off
WEIR_OPERATOR(sample, int, (int x), (int *numbers;), return x + *state->numbers;)
WEIR_OPERATOR(middle, point, (point a, point b), (), return (point){(a.x + b.x) / 2, (a.y + b.y) / 2};)
WEIR_OPERATOR(mark, void, (size_t i), (bool *marks;), state->marks[i] = true;)
WEIR_OPERATOR(first_byte, char, (too_large x), (), return x.bytes[0];)
WEIR_OPERATOR(with_parameter, int, (host_int x), (), return x;)
WEIR_OPERATOR(with_state, int, (int x), (host_int by;), return x + state->by;)
WEIR_OPERATOR(with_struct, int, (counted x), (), return x.n;)

WEIR_OPERATOR(plain, float, (float x, float y), (), return (x * x) + y;)
WEIR_OPERATOR(fused, float, (float x, float y), (), WEIR_FUSED return (x * x) + y;)
WEIR_OPERATOR(fused_wide, double, (double x, double y), (), WEIR_FUSED return (x * x) + y;)
WEIR_OPERATOR(plain_index, float, (size_t i), (float a, b;), return (state->a * (float)i) + state->b;)
// clang-format on

static weir_status check(weir_operator definition) {
    return weir_check_operator((weir_op){.definition = &definition});
}

static weir_status check_body(const char *body) {
    weir_operator definition = sample_definition;
    definition.body = body;
    return check(definition);
}

static void assert_says(weir_status status, const char *name, const char *mistake) {
    char expected[512];
    (void)snprintf(expected, sizeof expected, "the operator %s does not compile for the GPU: %s",
                   name, mistake);
    assert_int_equal(status, WEIR_INVALID_ARGUMENT);
    assert_string_equal(weir_last_error(), expected);
}

TEST(right_operators_pass) {
    assert_ok(weir_check_operator(WEIR_OP(sample, NULL)));
    assert_ok(weir_check_operator(WEIR_OP(middle)));
    assert_ok(weir_check_operator(WEIR_OP(mark, NULL)));
    assert_ok(weir_check_operator(WEIR_OP(fused)));
    assert_ok(weir_check_operator(WEIR_PLUS));
    assert_ok(weir_check_operator(WEIR_DESCENDING));
}

TEST(what_no_algorithm_would_take_is_refused) {
    assert_fails(weir_check_operator((weir_op){}), WEIR_INVALID_ARGUMENT, "neither built in");
    assert_fails(check_body(NULL), WEIR_INVALID_ARGUMENT, "not whole");
    assert_fails(weir_check_operator(WEIR_OP(first_byte)), WEIR_INVALID_ARGUMENT,
                 "first parameter of the operator first_byte has 129 bytes");
}

TEST(a_mistake_in_the_body_is_named_with_its_statement) {
    static const char *const mistakes[][2] = {
        {"int y = 1; return helper(x) + other(y);",
         "identifier \"helper\" is undefined, at `return helper(x) + other(y);`" HINT},
        {"host_int y = x; return y;",
         "identifier \"host_int\" is undefined, at `host_int y = x;`" HINT},
        {"return weir_version()[x];",
         "identifier \"weir_version\" is undefined, at `return weir_version()[x];`" HINT},
        {"return __builtin_cpu_is(\"amd\");",
         "identifier \"__builtin_cpu_is\" is undefined, at `return __builtin_cpu_is(\"amd\");`"},
        {"int y = 0; long double z = x; return z + y;",
         "the GPU has no long double; use double, at `long double z = x;`"},
        {"int y = 0; return logl(x); ",
         "the GPU has no long double; use the function without the l, at `return logl(x);`"},
        {"x++; return ((point){1, 2}).z;",
         "class \"point\" has no member \"z\", at `return ((point){1, 2}).z;`"},
        {"return state->absent;",
         "class \"state\" has no member \"absent\", at `return state->absent;`"},
        {"int new = x; return new;",
         "expected an identifier, at `int new = x;`. On the GPU \"new\" "
         "is a keyword, so pick another name"},
        {"int a[x]; return *a = 1;", "expression must have a constant value, at `int a[x];`"},
        {"x++; return x", "expected a \";\", at `return x`"},
        {"extern int total; return total;", "the GPU cannot reach a variable of the host; put it "
                                            "in the state, at `extern int total;`"},
        /* This one shows only when machine code is made. */
        {"int helper(int); return helper(x);", "function \"helper\" is undefined" HINT},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        assert_says(check_body(mistakes[i][0]), "sample", mistakes[i][1]);
    }
}

TEST(a_mistake_outside_the_body_is_named_too) {
    assert_says(check(with_parameter_definition), "with_parameter",
                "identifier \"host_int\" is undefined, at `int with_parameter(host_int x)`" HINT);
    assert_says(check(with_state_definition), "with_state",
                "identifier \"host_int\" is undefined, at `host_int by;`" HINT);
    assert_fails(check(with_struct_definition), WEIR_INVALID_ARGUMENT,
                 "with_struct does not compile for the GPU: in the struct counted, identifier "
                 "\"host_int\" is undefined");
}

TEST(a_long_statement_leaves_room_for_the_hint) {
    char body[2000];
    (void)snprintf(body, sizeof body, "return helper(x) + 0x%01500d;", 1);
    assert_fails(check_body(body), WEIR_INVALID_ARGUMENT, "000...`" HINT);
}

TEST(of_two_operators_the_wrong_one_is_named) {
    char *code = NULL;
    kernel_operators both = {.at = {&sample_definition, &with_state_definition}};
    assert_says(weir_kernel_build("map<i32,i32,none,op0,1>", both, 90, &code), "with_state",
                "identifier \"host_int\" is undefined, at `host_int by;`" HINT);
}

TEST(a_kernel_without_users_operators_blames_none) {
    char *code = NULL;
    assert_fails(
        weir_kernel_build("map<absent,i32,none,identity,1>", (kernel_operators){}, 90, &code),
        WEIR_DRIVER_ERROR, "weir's kernel map<absent,i32,none,identity,1>: identifier");
    assert_fails(weir_kernel_build("map<i32,i32,none,identity,1>", (kernel_operators){}, 10, &code),
                 WEIR_DRIVER_ERROR, "cannot compile for sm_10");
}

/* An architecture that NVRTC does not know gets PTX. There, a mul.rn is never fused later on. */
static void assert_fusing(const char *name, kernel_operators operators, bool is_fused) {
    char *ptx = NULL;
    assert_ok(weir_kernel_build(name, operators, 990, &ptx));
    assert_int_equal(count_in(ptx, "fma.rn.f") > 0, is_fused);
    assert_int_equal(count_in(ptx, "mul.rn.f") > 0, !is_fused);
    free(ptx);
}

TEST(a_kernel_fuses_only_if_all_its_operators_ask) {
    const char *first = "map<f32,f32,f32,op0,1>";
    const char *second = "map<f32,f32,f32,op1,1>";
    assert_fusing(first, (kernel_operators){.at = {&plain_definition}}, false);
    assert_fusing(first, (kernel_operators){.at = {&fused_definition}}, true);
    assert_fusing(first, (kernel_operators){.at = {&fused_definition, &fused_wide_definition}},
                  true);
    assert_fusing(second, (kernel_operators){.at = {&fused_definition, &plain_definition}}, false);
    assert_fusing(
        first, (kernel_operators){.at = {&fused_definition, [3] = &plain_index_definition}}, false);
    assert_fusing("map<f64,f64,f64,op0,1>", (kernel_operators){.at = {&fused_wide_definition}},
                  true);
    assert_fusing("map<f32,counting,none,progression<f32>,1>", (kernel_operators){}, false);
    assert_fusing("map<f32,f32,f32,multiplies<f32>,1>",
                  (kernel_operators){.at = {[1] = &fused_definition}}, false);
    assert_true(fused(NULL, 3, 1) == 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_operators_pass),
        cmocka_unit_test(what_no_algorithm_would_take_is_refused),
        cmocka_unit_test(a_mistake_in_the_body_is_named_with_its_statement),
        cmocka_unit_test(a_mistake_outside_the_body_is_named_too),
        cmocka_unit_test(a_long_statement_leaves_room_for_the_hint),
        cmocka_unit_test(of_two_operators_the_wrong_one_is_named),
        cmocka_unit_test(a_kernel_without_users_operators_blames_none),
        cmocka_unit_test(a_kernel_fuses_only_if_all_its_operators_ask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
