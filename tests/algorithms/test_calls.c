/* What algorithms promise beside their answers: waits, capture, huge counts, and refusals. */
#include <math.h>

#include "tests/support.h"

#define ROOM (18 * MIB)

static weir_resource *pool;
static weir_stream stream;
static void *device, *host;

static weir_policy policy_number(size_t i) {
    return i % 2 ? weir_exec_policy_nosync(stream, pool) : weir_exec_policy(stream, pool);
}

TEST(fill_takes_elements_of_any_size) {
    static const size_t sizes[] = {1, 2, 3, 8, 12, 16, 24, 100, 127, 128, 129, 5000};
    uint8_t value[5000];
    uint64_t seed = 3;
    for (size_t i = 0; i < 3 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 3];
        size_t count = (size_t[]){1, 7, 200000 / size}[i % 3];
        for (size_t j = 0; j < size; j++) {
            value[j] = (uint8_t)next_random(&seed);
        }
        uint8_t *d = (uint8_t *)device + i;
        uint8_t *h = host;
        assert_ok(weir_fill(policy_number(i), d, (count * size) + 2, 0xEE));
        assert_ok(weir_fill_tagged(policy_number(i), weir_array_of(d + 1, size, WEIR_OTHER), count,
                                   value));
        assert_ok(weir_copy(policy_number(0), d, (count * size) + 2, h));
        assert_true(h[0] == 0xEE && h[(count * size) + 1] == 0xEE);
        for (size_t j = 0; j < count; j++) {
            assert_memory_equal(h + 1 + (j * size), value, size);
        }
    }
}

TEST(sums_are_kept_in_the_results_type) {
    weir_policy policy = policy_number(0);
    int64_t sum = 0;
    assert_ok(weir_fill(policy, (int64_t *)device, 3, INT64_C(1) << 40));
    assert_ok(weir_reduce(policy, (int64_t *)device, 3, WEIR_PLUS, 0, &sum));
    assert_int_equal(sum, INT64_C(3) << 40);
    uint64_t ones = 0;
    assert_ok(weir_fill(policy, (uint8_t *)device, 300, 1));
    assert_ok(weir_reduce(policy, (uint8_t *)device, 300, WEIR_PLUS, 0, &ones));
    assert_int_equal(ones, 300);
    assert_ok(weir_sequence(policy, (uint64_t *)device, 2, UINT64_MAX - 2, 1));
    assert_ok(weir_reduce(policy, (uint64_t *)device, 2, WEIR_MIN, UINT64_MAX, &ones));
    assert_int_equal(ones, UINT64_MAX - 2);
    assert_ok(weir_reduce(policy, (int *)NULL, 0, WEIR_MIN, INT64_MAX, &sum));
    assert_int_equal(sum, INT64_MAX);
}

TEST(special_floats_have_one_answer) {
    enum { COUNT = 100000 };
    weir_policy policy = policy_number(0);
    float *d = device;
    float result = 0;
    assert_ok(weir_fill(policy, d, COUNT, -0.0F));
    assert_ok(weir_reduce(policy, d, COUNT, WEIR_PLUS, -0.0, &result));
    assert_true(result == 0 && signbit(result));
    assert_ok(weir_set(policy, d, 777, &(float){0.0F}));
    assert_ok(weir_reduce(policy, d, COUNT, WEIR_MAX, -INFINITY, &result));
    assert_true(result == 0 && !signbit(result));
    assert_ok(weir_reduce(policy, d, COUNT, WEIR_MIN, INFINITY, &result));
    assert_true(result == 0 && signbit(result));
    assert_ok(weir_set(policy, d, 54321, &(float){NAN}));
    for (int i = 0; i < 3; i++) {
        assert_ok(weir_reduce(policy, d, COUNT, ((weir_op[]){WEIR_PLUS, WEIR_MIN, WEIR_MAX}[i]), 0,
                              &result));
        assert_true(isnan(result));
    }
}

TEST(a_float_sum_has_the_same_bits_wherever_the_input_lies) {
    enum { COUNT = 1000003 };
    uint64_t seed = 5;
    for (size_t i = 0; i < COUNT; i++) {
        ((float *)host)[i] = (float)(int32_t)next_random(&seed) / 1000;
    }
    float sums[4];
    for (size_t i = 0; i < 4; i++) {
        float *d = (float *)device + i;
        assert_ok(weir_copy(policy_number(i), (float *)host, COUNT, d));
        assert_ok(weir_reduce(policy_number(i), d, COUNT, WEIR_PLUS, 0, &sums[i]));
        assert_ok(weir_reduce_into(policy_number(i), d, COUNT, WEIR_PLUS, 0, d + COUNT));
        float on_device = 0;
        assert_ok(weir_get(policy_number(i), d, COUNT, &on_device));
        assert_true(sums[i] == sums[0] && on_device == sums[0]);
    }
}

/* One running float stops at 2^24 ones, and is 1% off after a million tenths. */
TEST(long_float_sums_keep_their_digits) {
    size_t count = rig_is_gpu ? 300000000 : 1000000;
    weir_policy policy = policy_number(0);
    float *d = NULL;
    uint8_t *keys = NULL;
    size_t *offsets = device;
    float *totals = (float *)(offsets + 2);
    size_t groups = 0;
    assert_ok(weir_new(policy, &d, max_of(count, 20000000)));
    assert_ok(weir_new(policy, &keys, count + 1));
    assert_ok(weir_fill(policy, d, count, 0.1F));
    assert_ok(weir_fill(policy, keys, count, 0));
    assert_ok(weir_sequence(policy, offsets, 2, 0, count));
    assert_ok(weir_reduce_into(policy, d, count, WEIR_PLUS, 0, totals));
    assert_ok(weir_segmented_reduce(policy, d, count, offsets, 1, totals + 1, WEIR_PLUS, 0));
    assert_ok(weir_reduce_by_key(policy, keys, d, count, keys + count, totals + 2, WEIR_EQUAL,
                                 WEIR_PLUS, &groups));
    assert_ok(weir_inclusive_scan(policy, d, count, d, WEIR_PLUS));
    assert_ok(weir_copy(policy, d + count - 1, 1, totals + 3));
    assert_ok(weir_fill(policy, d, count, 0.1F));
    assert_ok(weir_exclusive_scan_by_key(policy, keys, d, count, d, WEIR_EQUAL, WEIR_PLUS, 0.1F));
    assert_ok(weir_copy(policy, d + count - 1, 1, totals + 4));
    float found[5];
    assert_ok(weir_copy(policy, totals, COUNT_OF(found), found));
    for (size_t i = 0; i < COUNT_OF(found); i++) {
        assert_in_range(1e6 * found[i] / (0.1F * (double)count), 1e6 - 50, 1e6 + 50);
    }
    assert_ok(weir_fill(policy, d, 20000000, 1));
    assert_ok(weir_reduce(policy, d, 20000000, WEIR_PLUS, 0, found));
    assert_int_equal(found[0], 20000000);
    if (rig_is_gpu) {
        assert_ok(weir_inclusive_scan(policy, d, 20000000, d, WEIR_PLUS));
        assert_ok(weir_get(policy, d, 20000000 - 1, found));
        assert_int_equal(found[0], 20000000);
    }
    assert_ok(weir_delete(policy, keys, count + 1));
    assert_ok(weir_delete(policy, d, max_of(count, 20000000)));
}

TEST(a_float_on_the_edge_of_a_bin_is_in_the_upper_one) {
    enum { BINS = 10 };
    weir_policy policy = policy_number(0);
    size_t *counts = device;
    float *floats = (float *)(counts + BINS);
    double *doubles = (double *)device + (2 * MIB / sizeof(double));
    for (int i = 0; i < 400; i++) {
        size_t width = (size_t)(i / 2) + 1;
        double step = ldexp(1, (i % 41) - 20);
        double lower = -step * (i % 7);
        double upper = lower + (step * (double)(BINS * width));
        size_t count = (BINS * width) + 2;
        assert_ok(weir_sequence(policy, floats, count, lower - step, step));
        assert_ok(weir_sequence(policy, doubles, count, lower - step, step));
        assert_ok(i % 2 ? weir_histogram(policy, floats, count, counts, BINS, lower, upper)
                        : weir_histogram(policy, doubles, count, counts, BINS, lower, upper));
        size_t found[BINS];
        assert_ok(weir_copy(policy, counts, BINS, found));
        for (size_t bin = 0; bin < BINS; bin++) {
            assert_int_equal(found[bin], width);
        }
    }
}

/* Bins of 2.5 / 15 have edges that no double holds, but every third one is a multiple of 0.5. */
TEST(an_edge_is_exact_though_the_width_of_a_bin_is_not) {
    enum { BINS = 15 };
    size_t *counts = device;
    double *d = (double *)(counts + BINS);
    double values[10];
    for (size_t i = 0; i < 5; i++) {
        values[2 * i] = 0.5 * (double)i;
        values[(2 * i) + 1] = nextafter(0.5 * (double)(i + 1), 0);
    }
    size_t found[BINS];
    assert_ok(weir_copy(policy_number(0), values, 10, d));
    assert_ok(weir_histogram(policy_number(0), d, 10, counts, BINS, 0, 2.5));
    assert_ok(weir_copy(policy_number(0), counts, BINS, found));
    for (size_t bin = 0; bin < BINS; bin++) {
        assert_int_equal(found[bin], bin % 3 != 1);
    }
}

TEST(counts_beyond_32_bits_are_exact) {
    static const size_t counts[] = {(2 * GIB) - 1, (2 * GIB) + 1, (4 * GIB) + 1};
    if (!rig_is_gpu || device_free_bytes() < 11 * GIB) {
        skip();
    }
    weir_policy policy = policy_number(0);
    uint8_t *d = NULL;
    assert_ok(weir_new(policy, &d, (4 * GIB) + 2));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        uint64_t sum = 0;
        uint8_t last = 0;
        assert_ok(weir_fill(policy, d + 1, counts[i], 1));
        assert_ok(weir_set(policy, d, counts[i], &(uint8_t){7}));
        assert_ok(weir_reduce(policy, d + 1, counts[i], WEIR_PLUS, 0, &sum));
        assert_int_equal(sum, counts[i] + 6);
        assert_ok(weir_sequence(policy, d + 1, counts[i], 5, 1));
        assert_ok(weir_get(policy, d, counts[i], &last));
        assert_int_equal(last, (uint8_t)(counts[i] + 4));

        size_t found = 0;
        assert_ok(weir_fill(policy, d + 1, counts[i], 1));
        assert_ok(weir_set(policy, d, counts[i], &(uint8_t){}));
        assert_ok(weir_min_element(policy, d + 1, counts[i], WEIR_ASCENDING, &found));
        assert_int_equal(found, counts[i] - 1);
        assert_ok(weir_copy_if(policy, d + 1, counts[i], d + 1, WEIR_NONZERO, &found));
        assert_int_equal(found, counts[i] - 1);
        assert_ok(weir_inclusive_scan(policy, d + 1, counts[i], d + 1, WEIR_PLUS));
        assert_ok(weir_get(policy, d, counts[i], &last));
        assert_int_equal(last, (uint8_t)(counts[i] - 1));
        assert_ok(weir_sort(policy, d + 1, counts[i], WEIR_DESCENDING));
        assert_ok(weir_unique(policy, d + 1, counts[i], d + 1, WEIR_EQUAL, &found));
        assert_int_equal(found, 256);
    }
    assert_ok(weir_delete(policy, d, (4 * GIB) + 2));
}

TEST(nosync_calls_return_while_the_stream_is_stalled) {
    weir_policy policy = policy_number(1);
    int *d = device;
    int value = 5;
    assert_ok(weir_preload(policy));
    rig_gate *gate = rig_stall(stream);
    assert_ok(weir_sequence(policy, d, MIB, 0, 0));
    assert_ok(weir_set(policy, d, 9, &value));
    value = 0;
    assert_ok(weir_copy(policy, d, MIB, d + MIB));
    assert_ok(weir_sort(policy, d + MIB, 5000, WEIR_DESCENDING));
    assert_ok(weir_inclusive_scan(policy, d + MIB, MIB, d + MIB, WEIR_MIN));
    assert_ok(weir_reduce_into(policy, d + MIB, MIB, WEIR_PLUS, 1, d));
    rig_open(gate);
    assert_ok(weir_get(policy, d, 0, &value));
    assert_int_equal(value, 6);
}

TEST(a_float_scan_repeats_its_bits) {
    size_t count = rig_is_gpu ? 2 * MIB : 1000;
    float *d = device;
    float *h = host;
    assert_ok(weir_sequence(policy_number(0), d, count, 0.1, 0.37));
    for (size_t i = 0; i < 10; i++) {
        assert_ok(weir_inclusive_scan(policy_number(i), d, count, d + count, WEIR_PLUS));
        assert_ok(weir_copy(policy_number(0), d + count, count, h + (i ? count : 0)));
        assert_true(i == 0 || memcmp((void *)h, h + count, count * sizeof *h) == 0);
    }
}

TEST(a_captured_chain_follows_its_counts_at_every_launch) {
    enum { COUNT = 100000 };
    weir_policy policy = policy_number(1);
    int *in = device;
    int *kept = in + COUNT;
    size_t *counts = (size_t *)(kept + COUNT);
    int64_t *sum = (int64_t *)(counts + 2);
    weir_policy first = weir_bounded(policy, counts);
    weir_policy second = weir_bounded(policy, counts + 1);
    assert_ok(weir_fill(policy, in, COUNT, 0));
    rig_capture_begin(stream, RIG_GLOBAL);
    assert_ok(weir_copy_if_into(policy, in, COUNT, kept, WEIR_NONZERO, counts));
    assert_ok(weir_sort(first, kept, COUNT, WEIR_ASCENDING));
    assert_ok(weir_unique_into(first, kept, COUNT, kept, WEIR_EQUAL, counts + 1));
    assert_ok(weir_inclusive_scan(second, kept, COUNT, kept, WEIR_MAX));
    assert_ok(weir_reduce_into(second, kept, COUNT, WEIR_PLUS, 0, sum));
    rig_graph *graph = rig_capture_end(stream);
    /* The checking driver runs algorithms as they are captured, and not at a launch. */
    for (int64_t top = 20000; rig_is_gpu && top >= 0; top -= 10000) {
        int64_t total = -1;
        assert_ok(weir_fill(policy, in, COUNT, 0));
        assert_ok(weir_sequence(policy, in, (size_t)top, top, -1));
        assert_ok(weir_copy(policy, in, COUNT / 2, in + (COUNT / 2)));
        rig_launch(graph, stream);
        assert_ok(weir_get(policy, sum, 0, &total));
        assert_int_equal(total, top * (top + 1) / 2);
    }
    rig_graph_destroy(graph);
}

TEST(a_waiting_call_is_done_for_every_stream) {
    weir_stream other = rig_stream();
    for (int i = 0; i < (rig_is_gpu ? 20 : 2); i++) {
        int64_t sum = 0;
        if (i == 0) {
            rig_delay(stream);
        }
        assert_ok(weir_fill(policy_number(0), (int *)device, 3 * MIB, i));
        assert_ok(
            weir_reduce(weir_exec_policy(other, pool), (int *)device, 3 * MIB, WEIR_PLUS, 0, &sum));
        assert_int_equal(sum, 3 * MIB * (size_t)i);
        size_t kept = 0;
        int *out = (int *)device + (3 * MIB);
        assert_ok(weir_copy_if(policy_number(0), (int *)device, MIB, out, WEIR_NONZERO, &kept));
        assert_ok(weir_reduce(weir_exec_policy(other, pool), out, kept, WEIR_PLUS, 0, &sum));
        assert_int_equal(sum, MIB * (size_t)i);
    }
    rig_stream_destroy(other);
}

TEST(bad_arguments_are_refused_with_the_cause) {
    weir_policy policy = policy_number(0);
    int *d = device;
    int result = 9;
    uint8_t small = 0;
    assert_fails(weir_sequence(policy, (int *)NULL, 1, 0, 1), WEIR_INVALID_ARGUMENT,
                 "the output is NULL");
    assert_fails(weir_sequence(policy, d, SIZE_MAX / 2, 0, 1), WEIR_OVERFLOW, "overflow");
    assert_fails(weir_sequence(policy, d, 1, 0, 0.5), WEIR_INVALID_ARGUMENT, "the step, 0.5,");
    assert_fails(weir_sequence_tagged(policy, weir_array_of((char *)d + 1, 4, WEIR_INT32), 1,
                                      WEIR_SCALAR(0), WEIR_SCALAR(1)),
                 WEIR_BAD_ALIGNMENT, "4-byte");
    assert_fails(weir_sequence_tagged(policy, weir_array_of(d, 3, WEIR_INT32), 1, WEIR_SCALAR(0),
                                      WEIR_SCALAR(1)),
                 WEIR_INVALID_ARGUMENT, "tag");
    assert_fails(weir_reduce(policy, (uint8_t *)d, 1, WEIR_MIN, 300, &small), WEIR_INVALID_ARGUMENT,
                 "300, does not fit");
    assert_fails(weir_reduce(policy, d, 1, WEIR_PLUS, 0, (int *)NULL), WEIR_INVALID_ARGUMENT,
                 "NULL");
    assert_fails(weir_reduce(policy, d, 1, WEIR_PLUS, 0, d), WEIR_INVALID_ARGUMENT,
                 "must be on the host");
    assert_fails(weir_copy(policy, d, 10, d + 9), WEIR_INVALID_ARGUMENT, "overlap");
    assert_fails(weir_copy(policy, (int *)NULL, 10, d), WEIR_INVALID_ARGUMENT, "the input is NULL");
    size_t *count = (size_t *)(d + 100);
    assert_fails(weir_inclusive_scan(policy, d, 10, d + 1, WEIR_PLUS), WEIR_INVALID_ARGUMENT,
                 "overlap");
    assert_fails(weir_inclusive_scan(policy, d, 10, (int64_t *)d, WEIR_PLUS), WEIR_INVALID_ARGUMENT,
                 "overlap");
    assert_fails(weir_sort_by_key(policy, d, d + 9, 10, WEIR_ASCENDING), WEIR_INVALID_ARGUMENT,
                 "the key array");
    assert_fails(weir_merge(policy, d, 5, d + 20, 5, d + 11, WEIR_ASCENDING), WEIR_INVALID_ARGUMENT,
                 "overlap");
    assert_fails(weir_gather(policy, d, (int *)NULL, 5, d + 20), WEIR_INVALID_ARGUMENT,
                 "the index array is NULL");
    assert_fails(weir_unique_into(weir_bounded(policy, count), d, 5, d, WEIR_EQUAL, count),
                 WEIR_INVALID_ARGUMENT, "bound");
    assert_fails(weir_histogram(policy, d, 5, count, 0, 0, 9), WEIR_INVALID_ARGUMENT, "not 0");
    assert_fails(weir_histogram(policy, d, 5, count, 3, 9, 9), WEIR_INVALID_ARGUMENT,
                 "below the upper");
    assert_fails(weir_new(policy, &d, SIZE_MAX / 3), WEIR_OVERFLOW, "overflow");
    assert_null(d);
    assert_int_equal(result, 9);

    /* Some GPUs can read ordinary memory. The others must not be sent there. */
    int *ordinary = memset(host, 0, 40);
    weir_status status = weir_reduce(policy, ordinary, 10, WEIR_PLUS, 4, &result);
    assert_true(status == WEIR_OK ? rig_is_gpu && result == 4
                                  : strstr(weir_last_error(), "can reach") && result == 9);
    assert_ok(weir_fill(policy, (int *)device, 1, 0));
}

int main(void) {
    if (!rig_start()) {
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        RIG_TEST(fill_takes_elements_of_any_size),
        RIG_TEST(sums_are_kept_in_the_results_type),
        RIG_TEST(special_floats_have_one_answer),
        RIG_TEST(a_float_sum_has_the_same_bits_wherever_the_input_lies),
        RIG_TEST(long_float_sums_keep_their_digits),
        RIG_TEST(a_float_on_the_edge_of_a_bin_is_in_the_upper_one),
        RIG_TEST(an_edge_is_exact_though_the_width_of_a_bin_is_not),
        RIG_TEST(counts_beyond_32_bits_are_exact),
        RIG_TEST(nosync_calls_return_while_the_stream_is_stalled),
        RIG_TEST(a_float_scan_repeats_its_bits),
        RIG_TEST(a_captured_chain_follows_its_counts_at_every_launch),
        RIG_TEST(a_waiting_call_is_done_for_every_stream),
        RIG_TEST(bad_arguments_are_refused_with_the_cause),
    };
    pool = make_pool(0);
    stream = rig_stream();
    device = must_alloc(pool, ROOM, stream);
    host = malloc(ROOM);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free(host);
    return failures != 0;
}
