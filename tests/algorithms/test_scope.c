/* What weir reads from an operator's text: which declarations it needs, and whether it has
 * pointers. */
#include <stdio.h>

#include "kernels/compile.h"
#include "tests/support.h"

// clang-format off
WEIR_TYPEDEF(number, int)
WEIR_STRUCT(box, number value;)
WEIR_STRUCT(point, float x, y;)
WEIR_ENUM(factor, TWICE = 2)
WEIR_ENUM(light, RED = -1, AMBER, GREEN)
WEIR_OPERATOR(spread, point, (float x), (), return (point){x * x, 1};)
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
        RIG_TEST(only_what_an_operator_names_reaches_the_compiler),
        RIG_TEST(thousands_of_declarations_are_written_once_each_and_in_order),
        RIG_TEST(an_operator_may_write_only_if_a_pointer_is_within_its_reach),
    };
    return RUN_ON_RIG(tests);
}
