/*
 * Computed inputs, wider outputs, and outputs that are not wanted. Each call must give what it
 * gives on plain arrays of one type, which test_types.c checks against loops.
 */
#include <float.h>

#include "tests/algorithms/operators.h"
#include "tests/algorithms/trial.h"

/* An index from `count` up would show in `strays`. */
WEIR_OPERATOR(
    looked_up, int, (size_t i), (const int *from; size_t count; int *strays;),
    if (i >= state->count) { return *state->strays = 1; } return state->from[i];)
WEIR_OPERATOR(hashed, int, (unsigned i), (), return (int)((i / 3 * 2654435761U) >> 24) - 99;)
WEIR_OPERATOR(hashed_float, float, (int i), (), return (float)(i % 1001 * 7 % 13) - 6;)
WEIR_OPERATOR(rising, int, (size_t i), (size_t by;), return (int)(i * state->by / 4);)
WEIR_OPERATOR(shuffled, size_t, (size_t i), (size_t count;),
              return ((i * 7919) + 5) % state->count;)
WEIR_OPERATOR(colour_at, colour, (size_t i), (),
              return (colour){(uint8_t)(i * 77), (uint8_t)(i >> 8), i % 5 == 0};)
WEIR_OPERATOR(difference, int, (int x, int y), (), return x - y;)
WEIR_OPERATOR(is_odd, bool, (uint8_t x), (), return x & 1;)

#define P now.policy
#define N now.stated

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.

/* The elements of a computed input, written out. */
#define written(T, op)                                \
    __extension__({                                   \
        T *array_ = output(T, now.count);             \
        assert_ok(weir_tabulate(P, array_, N, (op))); \
        array_;                                       \
    })

/* Makes two calls that write `length` elements to `out`, which must be the same. */
#define assert_alike(T, length, one, other)       \
    do {                                          \
        T *out = output(T, now.count + (length)); \
        assert_ok(one);                           \
        const T *first_ = download(out, length);  \
        out = output(T, now.count + (length));    \
        assert_ok(other);                         \
        expect(out, first_, length);              \
    } while (0)

// NOLINTEND(bugprone-macro-parentheses)

static int *numbers, *strays;
static weir_op lookup;

static void make_inputs(void) {
    numbers = written(int, WEIR_OP(hashed));
    strays = upload(int, (int[]){0}, 1);
    lookup = WEIR_OP(looked_up, numbers, now.count, strays);
}

static void expect_no_strays(void) {
    expect(strays, (int[]){0}, 1);
}

static void check_moves(void) {
    size_t n = now.count;
    make_inputs();
    weir_op shuffle = WEIR_OP(shuffled, max_of(n, 1));
    size_t *places = written(size_t, shuffle);
    colour *colours = written(colour, WEIR_OP(colour_at));
    assert_alike(int, n, weir_copy(P, numbers, N, out), weir_copy(P, lookup, N, out));
    assert_alike(colour, n, weir_reverse(P, colours, N, out),
                 weir_reverse(P, WEIR_OP(colour_at), N, out));
    assert_alike(int, n, weir_gather(P, numbers, places, N, out),
                 weir_gather(P, lookup, shuffle, N, out));
    assert_alike(colour, n, weir_scatter(P, colours, places, N, out),
                 weir_scatter(P, colours, shuffle, N, out));
    assert_alike(int, n, weir_transform2(P, numbers, numbers, N, out, WEIR_MULTIPLIES),
                 weir_transform2(P, WEIR_OP(hashed), numbers, N, out, WEIR_MULTIPLIES));
    assert_alike(int, n, weir_fill(P, out, N, 0),
                 weir_transform2(P, WEIR_OP(hashed), lookup, N, out, WEIR_OP(difference)));
    expect_no_strays();
}

static void check_reductions(void) {
    make_inputs();
    weir_op to_float = WEIR_OP(hashed_float);
    float *floats = written(float, to_float);
    assert_alike(int64_t, 1, weir_reduce_into(P, numbers, N, WEIR_PLUS, 3, out),
                 weir_reduce_into(P, lookup, N, WEIR_PLUS, 3, out));
    assert_alike(
        double, 1,
        weir_transform_reduce2_into(P, floats, floats, N, WEIR_MULTIPLIES, WEIR_PLUS, 0, out),
        weir_transform_reduce2_into(P, to_float, floats, N, WEIR_MULTIPLIES, WEIR_PLUS, 0, out));
    assert_alike(size_t, 1, weir_count_into(P, numbers, N, 7, out),
                 weir_count_into(P, lookup, N, 7, out));
    assert_alike(size_t, 1, weir_find_if_into(P, numbers, N, WEIR_OP(above, 155), out),
                 weir_find_if_into(P, lookup, N, WEIR_OP(above, 155), out));
    assert_alike(size_t, 1, weir_max_element_into(P, numbers, N, WEIR_ASCENDING, out),
                 weir_max_element_into(P, lookup, N, WEIR_ASCENDING, out));
    assert_alike(float, 2, weir_minmax_into(P, floats, N, out),
                 weir_minmax_into(P, to_float, N, out));
    assert_alike(size_t, 10, weir_histogram(P, floats, N, out, 10, -5, 5),
                 weir_histogram(P, to_float, N, out, 10, -5, 5));
    assert_alike(double, 100, weir_reduce_by_group(P, numbers, floats, N, out, 100, WEIR_PLUS, 1),
                 weir_reduce_by_group(P, lookup, to_float, N, out, 100, WEIR_PLUS, 1));
    bool equal = false;
    assert_ok(weir_equal(P, lookup, WEIR_OP(hashed), N, WEIR_EQUAL, &equal));
    assert_true(equal);

    size_t segments = now.count / 9;
    weir_policy all = weir_bounded(P, NULL);
    int *offsets = output(int, segments + 1);
    assert_ok(weir_tabulate(all, offsets, segments + 1, WEIR_OP(rising, 37)));
    assert_alike(
        int, segments,
        weir_segmented_reduce(all, numbers, now.count, offsets, segments, out, WEIR_MAX, 0),
        weir_segmented_reduce(all, lookup, now.count, WEIR_OP(rising, 37), segments, out, WEIR_MAX,
                              0));
    expect_no_strays();
}

static void check_scans(void) {
    size_t n = now.count;
    make_inputs();
    weir_op line_maker = WEIR_OP(line_at, 1);
    line *lines = written(line, line_maker);
    assert_alike(line, n, weir_inclusive_scan(P, lines, N, out, WEIR_OP(compose)),
                 weir_inclusive_scan(P, line_maker, N, out, WEIR_OP(compose)));
    assert_alike(int, n,
                 weir_exclusive_scan_by_key(P, numbers, numbers, N, out, WEIR_EQUAL, WEIR_PLUS, 1),
                 weir_exclusive_scan_by_key(P, lookup, lookup, N, out, WEIR_EQUAL, WEIR_PLUS, 1));
    size_t groups = 0;
    assert_ok(
        weir_reduce_by_key(P, numbers, numbers, N, NULL, NULL, WEIR_EQUAL, WEIR_PLUS, &groups));
    assert_alike(int, groups, weir_unique(P, lookup, N, out, WEIR_EQUAL, NULL),
                 weir_reduce_by_key(P, lookup, line_maker, N, out, NULL, WEIR_EQUAL,
                                    WEIR_OP(compose), NULL));
    int *keys = output(int, n);
    assert_alike(
        line, groups,
        weir_reduce_by_key(P, numbers, lines, N, keys, out, WEIR_EQUAL, WEIR_OP(compose), &groups),
        weir_reduce_by_key(P, lookup, line_maker, N, NULL, out, WEIR_EQUAL, WEIR_OP(compose),
                           NULL));
    expect_no_strays();
}

static void check_selections(void) {
    make_inputs();
    weir_op test = WEIR_OP(above, 20);
    colour *colours = written(colour, WEIR_OP(colour_at));
    size_t kept = 0;
    size_t counted = 0;
    assert_ok(weir_count_if(P, numbers, N, test, &kept));
    assert_ok(weir_copy_if_stencil(P, colours, numbers, N, NULL, test, &counted));
    assert_int_equal(counted, kept);
    assert_ok(weir_remove_if(P, numbers, N, NULL, test, &counted));
    assert_int_equal(counted, now.count - kept);
    assert_alike(int, now.count, weir_partition(P, numbers, N, out, test, &counted),
                 weir_partition(P, lookup, N, out, test, NULL));
    assert_alike(colour, kept, weir_copy_if_stencil(P, colours, lookup, N, out, test, NULL),
                 weir_copy_if_stencil(P, WEIR_OP(colour_at), numbers, N, out, test, &counted));
    assert_int_equal(counted, kept);
    expect_no_strays();
}

static void check_orders(void) {
    size_t n = now.count;
    make_inputs();
    weir_op slow = WEIR_OP(rising, 1);
    weir_op quick = WEIR_OP(rising, 9);
    int *slows = written(int, slow);
    int *quicks = written(int, quick);
    assert_alike(int, n + (n / 3), weir_merge(P, slows, N, quicks, n / 3, out, WEIR_ASCENDING),
                 weir_merge(P, slow, N, quick, n / 3, out, WEIR_ASCENDING));
    assert_alike(int, n, weir_upper_bound(P, slows, n, numbers, N, out, WEIR_ASCENDING),
                 weir_upper_bound(P, slow, n, lookup, N, out, WEIR_ASCENDING));
    assert_alike(size_t, min_of(n, 50), weir_top_k(P, numbers, N, 50, NULL, out, WEIR_DESCENDING),
                 weir_top_k(P, lookup, N, 50, NULL, out, WEIR_DESCENDING));
    expect_no_strays();
}

static void check_wider_outputs(void) {
    size_t n = now.count;
    int8_t *small = host_array(int8_t, n);
    uint8_t *flags = host_array(uint8_t, n);
    int *ranks = host_array(int, n + 1);
    float *wide = host_array(float, n);
    for (size_t i = 0; i < n; i++) {
        wide[i] = small[i] = (int8_t)(below(3) ? next_random(&now.seed) : 0);
        flags[i] = (uint8_t)below(2);
        ranks[i + 1] = ranks[i] + flags[i];
    }
    int8_t *narrow = upload(int8_t, small, n);
    float *floats = upload(float, wide, n);
    assert_alike(int, n, weir_copy(weir_bounded(P, NULL), ranks, n, out),
                 weir_exclusive_scan(P, upload(uint8_t, flags, n), N, out, WEIR_PLUS, 0));
    assert_alike(float, n, weir_copy(P, floats, N, out), weir_copy(P, narrow, N, out));
    assert_alike(float, n, weir_reverse(P, floats, N, out), weir_reverse(P, narrow, N, out));
    assert_alike(float, n, weir_transform2(P, floats, floats, N, out, WEIR_MINUS),
                 weir_transform2(P, narrow, floats, N, out, WEIR_MINUS));
    assert_alike(float, n, weir_partition(P, floats, N, out, WEIR_NONZERO, NULL),
                 weir_partition(P, narrow, N, out, WEIR_NONZERO, NULL));
    assert_alike(float, n,
                 weir_inclusive_scan_by_key(P, narrow, floats, N, out, WEIR_EQUAL, WEIR_PLUS),
                 weir_inclusive_scan_by_key(P, narrow, narrow, N, out, WEIR_EQUAL, WEIR_PLUS));
    assert_alike(float, 1, weir_reduce_into(P, floats, N, WEIR_PLUS, 0, out),
                 weir_reduce_into(P, narrow, N, WEIR_PLUS, 0, out));
}

TEST(moves) {
    for_each_trial(check_moves, 1100000);
}

TEST(reductions) {
    for_each_trial(check_reductions, SIZE_MAX);
}

TEST(scans) {
    for_each_trial(check_scans, 1100000);
}

TEST(selections) {
    for_each_trial(check_selections, 1100000);
}

TEST(orders) {
    for_each_trial(check_orders, 1100000);
}

TEST(wider_outputs) {
    for_each_trial(check_wider_outputs, 1100000);
}

TEST(a_computed_input_takes_no_memory) {
    weir_resource *pool = make_pool(0);
    size_t count = rig_is_gpu ? 3000000000 : 3000;
    size_t found = 0;
    assert_ok(weir_count(weir_exec_policy(NULL, pool), WEIR_OP(shuffled, 1000), count, 5, &found));
    assert_int_equal(found, count / 1000);
    assert_in_range(stats_of(pool).peak_live_bytes, 0, 64 * KIB);
    weir_release(pool);
}

TEST(what_does_not_fit_is_refused_with_the_cause) {
    weir_policy p = WEIR_DEFAULT_POLICY;
    int *d = NULL;
    size_t count = 0;
    assert_ok(weir_new(p, &d, 100));
    assert_fails(weir_copy(p, WEIR_PLUS, 9, d), WEIR_INVALID_ARGUMENT, "an operator of the index");
    assert_fails(weir_copy(p, WEIR_OP(difference), 9, d), WEIR_INVALID_ARGUMENT,
                 "second parameter");
    assert_fails(weir_copy(p, WEIR_OP(is_blue), 9, d), WEIR_INVALID_ARGUMENT, "first parameter");
    assert_fails(weir_copy(p, WEIR_OP(tally_into, NULL, 1), 9, d), WEIR_INVALID_ARGUMENT,
                 "returns nothing");
    assert_fails(weir_copy(p, WEIR_OP(hashed_float), 9, d), WEIR_INVALID_ARGUMENT,
                 "holds all its values");
    assert_fails(weir_gather(p, d, WEIR_OP(hashed_float), 9, d + 50), WEIR_INVALID_ARGUMENT,
                 "integers of 32 or 64 bits");
    assert_fails(weir_count(p, WEIR_OP(colour_at), 9, 1, &count), WEIR_INVALID_ARGUMENT, "numbers");
    assert_fails(weir_count(p, WEIR_OP(hashed_float), 3 * GIB, 1, &count), WEIR_OVERFLOW,
                 "hashed_float needs a 64-bit index");
    assert_fails(weir_copy_if(p, d, 9, NULL, WEIR_NONZERO, NULL), WEIR_INVALID_ARGUMENT,
                 "every output is NULL");
    assert_fails(weir_copy_if(p, d, 9, (double *)(d + 50), WEIR_OP(is_odd), &count),
                 WEIR_INVALID_ARGUMENT, "is_odd must hold every value");
    assert_fails(weir_copy(p, (short *)d, 9, d), WEIR_INVALID_ARGUMENT, "overlap");
    assert_ok(weir_delete(p, d, 100));
}

/* The highest value of each type has all its digits set. */
TEST(a_type_holds_another_if_it_gives_back_its_values) {
    static const struct {
        weir_type type;
        long double lowest, highest, finest;
    } types[] = {{WEIR_BOOL, 0, 1, 1},
                 {WEIR_UINT8, 0, UINT8_MAX, 1},
                 {WEIR_UINT16, 0, UINT16_MAX, 1},
                 {WEIR_UINT32, 0, UINT32_MAX, 1},
                 {WEIR_UINT64, 0, UINT64_MAX, 1},
                 {WEIR_INT8, INT8_MIN, INT8_MAX, 1},
                 {WEIR_INT16, INT16_MIN, INT16_MAX, 1},
                 {WEIR_INT32, INT32_MIN, INT32_MAX, 1},
                 {WEIR_INT64, INT64_MIN, INT64_MAX, 1},
                 {WEIR_FLOAT, -FLT_MAX, FLT_MAX, FLT_TRUE_MIN},
                 {WEIR_DOUBLE, -DBL_MAX, DBL_MAX, DBL_TRUE_MIN},
                 {WEIR_HALF, -65504, 65504, 0x1p-24},
                 {WEIR_BFLOAT16, -0x1.FEp127, 0x1.FEp127, 0x1p-133}};
    for (size_t in = 0; in < COUNT_OF(types); in++) {
        for (size_t out = 0; out < COUNT_OF(types); out++) {
            long double x = types[in].highest;
            long double back[] = {(float)x, (double)x, (weir_half)(float)x,
                                  (weir_bfloat16)(float)x};
            bool holds = types[out].lowest <= types[in].lowest && types[out].highest >= x &&
                         types[out].finest <= types[in].finest &&
                         (types[out].type < WEIR_FLOAT || back[types[out].type - WEIR_FLOAT] == x);
            assert_int_equal(WEIR_HOLDS(types[out].type, types[in].type), holds);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(moves),
        RIG_TEST(reductions),
        RIG_TEST(scans),
        RIG_TEST(selections),
        RIG_TEST(orders),
        RIG_TEST(wider_outputs),
        RIG_TEST(a_computed_input_takes_no_memory),
        RIG_TEST(what_does_not_fit_is_refused_with_the_cause),
        RIG_TEST(a_type_holds_another_if_it_gives_back_its_values),
    };
    return RUN_ON_RIG(tests);
}
