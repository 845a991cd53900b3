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

/* The other calls give for these numbers what they give for the same ones as floats. */
#define COMPARE(T, call)                                                  \
    do {                                                                  \
        float *results[2] = {output(float, 2 * n), output(float, 2 * n)}; \
        {                                                                 \
            float *in = floats;                                           \
            float *out = results[0];                                      \
            assert_ok(weir_fill(all, out, 2 * n, 0));                     \
            assert_ok(call);                                              \
        }                                                                 \
        T *in = halves;                                                   \
        T *out = output(T, 2 * n);                                        \
        assert_ok(weir_fill(all, out, 2 * n, 0));                         \
        assert_ok(call);                                                  \
        assert_ok(weir_copy(all, out, 2 * n, results[1]));                \
        const float *expected = download(results[0], 2 * n);              \
        expect(results[1], expected, 2 * n);                              \
    } while (0)

#define CHECK_LIKE_FLOATS(T)                                                                   \
    static void check_##T##_like_floats(void) {                                                \
        size_t n = now.count;                                                                  \
        weir_policy all = weir_bounded(now.policy, NULL);                                      \
        T *x = host_array(T, n);                                                               \
        for (size_t i = 0; i < n; i++) {                                                       \
            x[i] = (T)(((float)below(99) / 4) - 12);                                           \
        }                                                                                      \
        T *halves = upload(T, x, n);                                                           \
        float *floats = output(float, n);                                                      \
        int *keys = output(int, n);                                                            \
        size_t *counts[2] = {output(size_t, n + 7), output(size_t, n + 7)};                    \
        assert_ok(weir_copy(all, halves, n, floats));                                          \
        assert_ok(weir_sequence(all, keys, n, 0, 3));                                          \
        COMPARE(T, weir_inclusive_scan(all, in, n, out, WEIR_MIN));                            \
        COMPARE(T, weir_reduce_by_key(all, in, in, n, NULL, out, WEIR_EQUAL, WEIR_MAX, NULL)); \
        COMPARE(T, weir_segmented_reduce(all, in, n, keys, n / 3, out, WEIR_PLUS, 0));         \
        COMPARE(T, weir_reduce_by_group(all, keys, in, n, out, n, WEIR_PLUS, 1));              \
        COMPARE(T, weir_top_k(all, in, n, 9, out, NULL, WEIR_DESCENDING));                     \
        assert_ok(weir_histogram(all, halves, n, counts[0], 7, -9, 5));                        \
        assert_ok(weir_histogram(all, floats, n, counts[1], 7, -9, 5));                        \
        assert_ok(weir_sort(all, halves, n, WEIR_ASCENDING));                                  \
        assert_ok(weir_sort(all, floats, n, WEIR_ASCENDING));                                  \
        COMPARE(T, weir_merge(all, in, n, in, n, out, WEIR_ASCENDING));                        \
        assert_ok(weir_lower_bound(all, halves, n, halves, n, counts[0] + 7, WEIR_ASCENDING)); \
        assert_ok(weir_lower_bound(all, floats, n, floats, n, counts[1] + 7, WEIR_ASCENDING)); \
        const size_t *places = download(counts[1], n + 7);                                     \
        expect(counts[0], places, n + 7);                                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)

CHECK(weir_half)
CHECK(weir_bfloat16)
CHECK_LIKE_FLOATS(weir_half)
CHECK_LIKE_FLOATS(weir_bfloat16)

TEST(half) {
    for_each_trial(check_weir_half, 1100000);
    for_each_trial(check_weir_half_like_floats, 80000);
}

TEST(bfloat16) {
    for_each_trial(check_weir_bfloat16, 1100000);
    for_each_trial(check_weir_bfloat16_like_floats, 80000);
}

int main(void) {
    const struct CMUnitTest tests[] = {RIG_TEST(half), RIG_TEST(bfloat16)};
    return RUN_ON_RIG(tests);
}
