/* Built-in operators on the floats of 16 bits, against the C compiler's arithmetic. */
#include <math.h>

#include "tests/algorithms/trial.h"

static int by_value(const void *a, const void *b) {
    float x = *(const float *)a;
    float y = *(const float *)b;
    return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : (x > y) - (x < y);
}

/* NaNs may differ in their bits. */
static void expect_floats(const float *array, const float *expected, size_t count) {
    const float *found = download(array, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(by_value(&found[i], &expected[i]), 0);
    }
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define CHECK(T)                                                                                   \
    static void check_##T(void) {                                                                  \
        size_t n = now.count;                                                                      \
        T *x = host_array(T, n);                                                                   \
        T *small = host_array(T, n);                                                               \
        float *want[3] = {host_array(float, n), host_array(float, n), host_array(float, n)};       \
        float sum = 0.5F;                                                                          \
        size_t zeros = 0;                                                                          \
        size_t stretches = 0;                                                                      \
        size_t greatest = 0;                                                                       \
        for (size_t i = 0; i < n; i++) {                                                           \
            T special[] = {(T)0.0F, (T) - 0.0F, (T)INFINITY, (T) - INFINITY, (T)NAN};              \
            memcpy(&x[i], &(uint16_t){(uint16_t)below(1 << 16)}, sizeof(T));                       \
            x[i] = below(4) ? x[i] : special[below(COUNT_OF(special))];                            \
            small[i] = (T)(((float)below(9) / 4) - 1);                                             \
            want[0][i] = (float)x[i];                                                              \
            want[1][i] = (float)(T)((float)x[i] * (float)small[i]);                                \
            want[2][i] = (float)(T)(1 + (0.25 * (double)i));                                       \
            sum += (float)small[i];                                                                \
            zeros += want[0][i] == 0;                                                              \
            stretches += i == 0 || want[0][i - 1] != want[0][i];                                   \
            greatest = by_value(&want[0][i], &want[0][greatest]) > 0 ? i : greatest;               \
        }                                                                                          \
        T *in = upload(T, x, n);                                                                   \
        T *factors = upload(T, small, n);                                                          \
        T *out = output(T, n);                                                                     \
        float *wide = output(float, n);                                                            \
        assert_ok(weir_transform2(now.policy, in, factors, now.stated, out, WEIR_MULTIPLIES));     \
        assert_ok(weir_copy(now.policy, out, now.stated, wide));                                   \
        expect_floats(wide, want[1], n);                                                           \
        assert_ok(weir_sequence(now.policy, out, now.stated, 1, (T)0.25F));                        \
        assert_ok(weir_copy(now.policy, out, now.stated, wide));                                   \
        expect_floats(wide, want[2], n);                                                           \
        float total = 0;                                                                           \
        size_t got[3];                                                                             \
        T pair[2];                                                                                 \
        call_for(total, weir_reduce, factors, now.stated, WEIR_PLUS, 0.5);                         \
        call_for(got[0], weir_count, in, now.stated, 0);                                           \
        call_for(got[1], weir_unique, in, now.stated, NULL, WEIR_EQUAL);                           \
        call_for(got[2], weir_max_element, in, now.stated, WEIR_ASCENDING);                        \
        assert_ok(weir_minmax(now.policy, factors, now.stated, pair));                             \
        assert_true(total == sum && got[0] == zeros && got[1] == stretches);                       \
        assert_true(got[2] == greatest);                                                           \
        assert_true(n < 1000 || ((float)pair[0] == -1 && (float)pair[1] == 1));                    \
        qsort(want[0], n, sizeof(float), by_value);                                                \
        bool descending = below(2);                                                                \
        assert_ok(                                                                                 \
            weir_sort(now.policy, in, now.stated, descending ? WEIR_DESCENDING : WEIR_ASCENDING)); \
        assert_ok(descending ? weir_reverse(now.policy, in, now.stated, in) : WEIR_OK);            \
        assert_ok(weir_copy(now.policy, in, now.stated, wide));                                    \
        expect_floats(wide, want[0], n);                                                           \
    }
// NOLINTEND(bugprone-macro-parentheses)

CHECK(weir_half)
CHECK(weir_bfloat16)

TEST(half) {
    for_each_trial(check_weir_half, 1100000);
}

TEST(bfloat16) {
    for_each_trial(check_weir_bfloat16, 1100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {RIG_TEST(half), RIG_TEST(bfloat16)};
    return RUN_ON_RIG(tests);
}
