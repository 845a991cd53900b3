/* An operator on a GPU that is newer than NVRTC. */
#include "tests/algorithms/dry_gpu.h"
#include "tests/support.h"

WEIR_OPERATOR(is_odd, bool, (int x), (), return x & 1;)
WEIR_OPERATOR(is_small, bool, (int x), (), return x < 3;)

TEST(an_unknown_architecture_gets_ptx) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    int *numbers = NULL;
    size_t count = 0;
    assert_ok(weir_new(policy, &numbers, 10));
    assert_ok(weir_sequence(policy, numbers, 10, 0, 1));
    assert_ok(weir_count_if(policy, numbers, 10, WEIR_OP(is_odd), &count));
    assert_true(count == 5 && !dry_gpu_got_ptx);
    dry_gpu_generation = 99;
    assert_ok(weir_count_if(policy, numbers, 10, WEIR_OP(is_small), &count));
    assert_true(count == 3 && dry_gpu_got_ptx);
    assert_ok(weir_delete(policy, numbers, 10));
}

int main(void) {
    const struct CMUnitTest tests[] = {RIG_TEST(an_unknown_architecture_gets_ptx)};
    return RUN_ON_RIG(tests);
}
