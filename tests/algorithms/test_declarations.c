/* What operators see of their files: shared functions, typedefs, enums and structs. */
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
// clang-format on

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

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(two_files_may_give_a_name_two_meanings_in_one_kernel),
        RIG_TEST(an_enum_is_an_element_a_parameter_a_result_and_a_member_of_the_state),
        RIG_TEST(so_is_a_half),
    };
    return RUN_ON_RIG(tests);
}
