/* What operators see of their files: shared functions, typedefs, enums and structs. */
#include <stdio.h>

#include "kernels/compile.h"
#include "tests/algorithms/other_file.h"
#include "tests/support.h"

// clang-format off
WEIR_TYPEDEF(number, int)
WEIR_STRUCT(box, number value;)
WEIR_ENUM(factor, TWICE = 2)
WEIR_FUNCTION(scaled, point, (point p), box b = {(number)p.x}; return (point){(coordinate)(TWICE * b.value) + 0.5F, p.y};)
WEIR_OPERATOR(spread, point, (float x), (), return scaled((point){x, 1});)

WEIR_ENUM(light, RED = -1, AMBER, GREEN)
WEIR_OPERATOR(light_at, light, (int i), (light first;), return (light)(state->first + (i % 3));)
WEIR_OPERATOR(is_light, bool, (enum light l), (enum light wanted;), return l == state->wanted;)

WEIR_OPERATOR(half_at, weir_half, (int i), (weir_half step;), return state->step * (weir_half)i;)
WEIR_OPERATOR(rescaled, weir_bfloat16, (_Float16 h), (__bf16 by;), return (__bf16)((float)h * state->by);)

WEIR_FUNCTION(cube, number, (number x), return x * x * x;)
WEIR_FUNCTION(cube_root, number, (number x), return (number)random() + x;) /* Not for the GPU. */
WEIR_FUNCTION(cubes, number, (box cube_roots), return TWICE * cube(cube_roots.value);)
WEIR_OPERATOR(plain, number, (enum light l), (box b; number rooted;), return cubes(state->b) * cube(l) * state->rooted;)

WEIR_TYPEDEF(address, int *)
WEIR_STRUCT(holder, address at;)
typedef float float4;
// NOLINTBEGIN(bugprone-multi-level-implicit-pointer-conversion)
WEIR_FUNCTION(poke, void, (uintptr_t at), *(number *)at = 1;)
WEIR_FUNCTION(relay, void, (uintptr_t at), poke(at);)
WEIR_OPERATOR(by_typedef, void, (int i), (address at;), state->at[i] = 1;)
WEIR_OPERATOR(by_member, void, (holder h), (), h.at[0] = 1;)
WEIR_OPERATOR(by_parameter, void, (address at), (), at[0] = 1;)
WEIR_OPERATOR(by_function, void, (uintptr_t at), (), relay(at);)
WEIR_OPERATOR(by_cast, void, (uintptr_t at), (), ((address)at)[0] = 1;)
WEIR_OPERATOR(by_enum, void, (uintptr_t at), (), light *to; memcpy(&to, &at, sizeof at); to[0] = RED;)
WEIR_OPERATOR(by_half, void, (int i), (weir_half *at;), state->at[i] = 1;)
WEIR_OPERATOR(by_a_type_of_cuda, void, (int i), (float4 *at;), state->at[i] = state->at[0];)
// NOLINTEND(bugprone-multi-level-implicit-pointer-conversion)
// clang-format on

static char *source_of(weir_operator *op) {
    char *source = NULL;
    assert_ok(weir_kernel_source("map", (kernel_operators){.at = {op}}, &source));
    return source;
}

TEST(two_files_may_give_a_name_two_meanings_in_one_kernel) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    float *d = NULL;
    point sum = {};
    assert_ok(weir_new(policy, &d, 100));
    assert_ok(weir_sequence(policy, d, 100, 0.25, 1));
    assert_ok(weir_transform_reduce(policy, d, 100, WEIR_OP(spread), other_files_sum(),
                                    ((point){0, 0}), &sum));
    assert_true(sum.x == 9950 && sum.y == 100);
    assert_ok(weir_delete(policy, d, 100));
}

TEST(an_enum_is_an_element_a_parameter_a_result_and_a_member_of_the_state) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    light *d = NULL;
    light first = GREEN;
    size_t count = 0;
    assert_ok(weir_new(policy, &d, 100));
    assert_ok(weir_tabulate(policy, d, 100, WEIR_OP(light_at, RED)));
    assert_ok(weir_count_if(policy, d, 100, WEIR_OP(is_light, RED), &count));
    assert_ok(weir_reduce(policy, d, 100, WEIR_MIN, GREEN, &first));
    assert_true(count == 34 && first == RED);
    assert_ok(weir_delete(policy, d, 100));
}

TEST(so_is_a_half) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    weir_half *halves = NULL;
    weir_bfloat16 *d = NULL;
    weir_bfloat16 found[100];
    assert_ok(weir_new(policy, &halves, 100));
    assert_ok(weir_new(policy, &d, 100));
    assert_ok(weir_tabulate(policy, halves, 100, WEIR_OP(half_at, (weir_half)0.125F)));
    assert_ok(weir_transform(policy, halves, 100, d, WEIR_OP(rescaled, (weir_bfloat16)24.0F)));
    assert_ok(weir_copy(policy, d, 100, found));
    assert_true(found[1] == 3 && found[85] == 255 && found[87] == 260 && found[89] == 268);
    assert_ok(weir_delete(policy, d, 100));
    assert_ok(weir_delete(policy, halves, 100));
}

TEST(only_what_an_operator_names_reaches_the_compiler) {
    char *source = source_of(&plain_definition);
    assert_int_equal(count_in(source, "\"function cube\""), 1);
    assert_int_equal(count_in(source, "\"enum factor\""), 1);
    assert_int_equal(count_in(source, "random") + count_in(source, "point"), 0);
    assert_int_equal(count_in(source, "#include"), 2);
    free(source);
}

/* Each function calls the two before it, so a search that forgets what it has seen never ends. */
TEST(thousands_of_declarations_are_written_once_each_and_in_order) {
    enum { COUNT = 3000 };
    static struct {
        weir_struct_text listed;
        char name[32], text[96];
    } functions[COUNT];
    const weir_struct_text *list = NULL;
    for (int i = 0; i < COUNT; i++) {
        typeof(*functions) *f = &functions[i];
        (void)snprintf(f->name, sizeof f->name, "function f%d", i);
        (void)snprintf(f->text, sizeof f->text, "int f%d(int x) { return f%d(x) * f%d(x); }", i,
                       i / 2, i ? i - 1 : 0);
        f->listed = (weir_struct_text){list, f->name, f->text, 0, (size_t)i};
        list = &f->listed;
    }
    weir_operator op = {.name = "last",
                        .result = "int",
                        .parameters = {"int x"},
                        .state = "",
                        .body = "return f2000(x);",
                        .structs = &list};
    char *source = source_of(&op);
    assert_int_equal(count_in(source, "\"function f"), 2001);
    assert_true(strstr(source, "\"function f999\"") < strstr(source, "\"function f1000\""));
    assert_false(weir_operator_may_write(&op));
    free(source);
}

TEST(an_operator_may_write_only_if_a_pointer_is_within_its_reach) {
    assert_false(weir_operator_may_write(&plain_definition));
    assert_false(weir_operator_may_write(&spread_definition));
    const weir_operator *writers[] = {&by_typedef_definition,   &by_member_definition,
                                      &by_parameter_definition, &by_function_definition,
                                      &by_cast_definition,      &by_enum_definition,
                                      &by_half_definition,      &by_a_type_of_cuda_definition};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        assert_true(weir_operator_may_write(writers[i]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(two_files_may_give_a_name_two_meanings_in_one_kernel),
        RIG_TEST(an_enum_is_an_element_a_parameter_a_result_and_a_member_of_the_state),
        RIG_TEST(so_is_a_half),
        RIG_TEST(only_what_an_operator_names_reaches_the_compiler),
        RIG_TEST(thousands_of_declarations_are_written_once_each_and_in_order),
        RIG_TEST(an_operator_may_write_only_if_a_pointer_is_within_its_reach),
    };
    return RUN_ON_RIG(tests);
}
