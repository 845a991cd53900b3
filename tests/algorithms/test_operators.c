/* Users' operators and struct elements, wherever an algorithm takes them. */
#include <pthread.h>

#include "tests/algorithms/operators.h"
#include "tests/algorithms/trial.h"

int only_on_the_host(int x) {
    return x;
}

static line *lines;
static colour *colours;
static int *numbers;

static void make_inputs(void) {
    lines = host_array(line, now.count);
    colours = host_array(colour, now.count);
    numbers = host_array(int, now.count);
    for (size_t i = 0; i < now.count; i++) {
        lines[i] = line_at(&(line_at_state){.salt = now.count}, i);
        colours[i] = shade(NULL, lines[i]);
        numbers[i] = (int)below(200);
    }
}

static void check_maps(void) {
    size_t n = now.count;
    make_inputs();
    line *d_lines = output(line, n);
    colour *d_colours = output(colour, n);
    double *d_weights = output(double, n);
    double *weights = host_array(double, n);
    unsigned counts[7] = {};
    unsigned *d_counts = upload(unsigned, counts, 7);
    int *d_numbers = upload(int, numbers, n);
    assert_ok(weir_tabulate(now.policy, d_lines, now.stated, WEIR_OP(line_at, n)));
    assert_ok(weir_transform(now.policy, d_lines, now.stated, d_colours, WEIR_OP(shade)));
    assert_ok(weir_transform2(now.policy, d_colours, d_numbers, now.stated, d_weights,
                              WEIR_OP(weigh, -0.5F)));
    assert_ok(weir_for_each(now.policy, d_numbers, now.stated, WEIR_OP(tally_into, d_counts, 7)));
    assert_ok(weir_for_each_index(now.policy, now.stated, WEIR_OP(tally_into, d_counts, 3)));
    for (size_t i = 0; i < n; i++) {
        weights[i] = (colours[i].red + (numbers[i] < SMALL_LIMIT)) / 2.0;
        counts[numbers[i] % 7]++;
        counts[i % 3]++;
    }
    expect(d_lines, lines, n);
    expect(d_colours, colours, n);
    expect(d_weights, weights, n);
    expect(d_counts, counts, 7);
}

static void check_reductions(void) {
    size_t n = now.count;
    make_inputs();
    line sum = {5, 6};
    double weight = 1;
    size_t want[5] = {0, n, 0, 0, 0};
    for (size_t i = 0; i < n; i++) {
        sum = add_lines(NULL, sum, lines[i]);
        weight += 2 * (colours[i].red + (numbers[i] < SMALL_LIMIT));
        want[0] += numbers[i] > 150;
        want[1] = colours[i].blue ? min_of(want[1], i) : want[1];
        want[2] = colours[i].red < colours[want[2]].red ? i : want[2];
        want[3] = colours[i].red > colours[want[3]].red ? i : want[3];
        want[4] += colours[i].blue;
    }
    colour *d_colours = upload(colour, colours, n);
    int *d_numbers = upload(int, numbers, n);
    line *d_lines = upload(line, lines, n);
    line got_sum = {};
    double got_weight = 0;
    size_t got[5];
    bool equal = false;
    call_for(got_sum, weir_reduce, d_lines, now.stated, WEIR_OP(add_lines), ((line){5, 6}));
    call_for(got_weight, weir_transform_reduce2, d_colours, d_numbers, now.stated,
             WEIR_OP(weigh, 2), WEIR_PLUS, 1);
    call_for(got[0], weir_count_if, d_numbers, now.stated, WEIR_OP(above, 150));
    call_for(got[1], weir_find_if, d_colours, now.stated, WEIR_OP(is_blue));
    call_for(got[2], weir_min_element, d_colours, now.stated, WEIR_OP(darker));
    call_for(got[3], weir_max_element, d_colours, now.stated, WEIR_OP(darker));
    call_for(got[4], weir_transform_reduce, d_colours, now.stated, WEIR_OP(is_blue), WEIR_PLUS, 0);
    call_for(equal, weir_equal, d_colours, d_colours, now.stated, WEIR_OP(same_blue));
    assert_true(got_sum.scale == sum.scale && got_sum.shift == sum.shift && got_weight == weight &&
                equal);
    assert_memory_equal(got, want, sizeof want);

    line *totals = output(line, 2);
    size_t *offsets = upload(size_t, ((size_t[]){0, 0, SIZE_MAX}), 3);
    assert_ok(weir_segmented_reduce(weir_bounded(now.policy, NULL), d_lines, n, offsets, 2, totals,
                                    WEIR_OP(add_lines), ((line){5, 6})));
    expect(totals, ((line[]){{5, 6}, sum}), 2);
}

static void check_scans(void) {
    size_t n = now.count;
    make_inputs();
    line *before = host_array(line, n + 1);
    line *running = host_array(line, n);
    line *totals = host_array(line, n);
    colour *firsts = host_array(colour, n);
    size_t groups = 0;
    before[0] = (line){3, 4};
    for (size_t i = 0; i < n; i++) {
        bool head = i == 0 || colours[i - 1].blue != colours[i].blue;
        before[i + 1] = compose(NULL, before[i], lines[i]);
        firsts[groups] = colours[i];
        groups += head;
        running[i] = totals[groups - 1] = head ? lines[i] : compose(NULL, running[i - 1], lines[i]);
    }
    line *in = upload(line, lines, n);
    colour *keys = upload(colour, colours, n);
    colour *keys_out = output(colour, n);
    line *out = output(line, n);
    size_t found = 0;
    call_for(found, weir_reduce_by_key, keys, in, now.stated, keys_out, out, WEIR_OP(same_blue),
             WEIR_OP(compose));
    assert_int_equal(found, groups);
    expect(keys_out, firsts, groups);
    expect(out, totals, groups);
    assert_ok(weir_inclusive_scan_by_key(now.policy, keys, in, now.stated, out, WEIR_OP(same_blue),
                                         WEIR_OP(compose)));
    expect(out, running, n);
    assert_ok(
        weir_exclusive_scan(now.policy, in, now.stated, out, WEIR_OP(compose), ((line){3, 4})));
    expect(out, before, n);
    call_for(found, weir_unique, keys, now.stated, keys_out, WEIR_OP(same_blue));
    assert_int_equal(found, groups);
    expect(keys_out, firsts, groups);
}

static void check_selections(void) {
    size_t n = now.count;
    make_inputs();
    colour *parted = host_array(colour, n);
    colour *picked = host_array(colour, n);
    size_t blue = 0;
    size_t large = 0;
    for (size_t i = 0; i < n; i++) {
        parted[colours[i].blue ? blue : n - 1 - (i - blue)] = picked[large] = colours[i];
        blue += colours[i].blue;
        large += numbers[i] > 7;
    }
    colour *in = upload(colour, colours, n);
    colour *out = output(colour, n);
    size_t found = 0;
    call_for(found, weir_copy_if_stencil, in, upload(int, numbers, n), now.stated, out,
             WEIR_OP(above, 7));
    assert_int_equal(found, large);
    expect(out, picked, large);
    call_for(found, weir_partition, in, now.stated, in, WEIR_OP(is_blue));
    assert_int_equal(found, blue);
    expect(in, parted, n);
}

static void check_orders(void) {
    size_t n = now.count;
    make_inputs();
    size_t starts[257] = {};
    for (size_t i = 0; i < n; i++) {
        starts[colours[i].red + 1]++;
    }
    for (size_t red = 0; red < 256; red++) {
        starts[red + 1] += starts[red];
    }
    colour *sorted = host_array(colour, n);
    line *moved = host_array(line, n);
    size_t *places = host_array(size_t, n);
    uint8_t *reds = host_array(uint8_t, n);
    for (size_t i = 0; i < n; i++) {
        reds[i] = colours[i].red;
        places[i] = starts[reds[i]];
    }
    for (size_t i = 0; i < n; i++) {
        moved[starts[reds[i]]] = lines[i];
        sorted[starts[reds[i]]++] = colours[i];
    }
    colour *keys = upload(colour, colours, n);
    line *values = upload(line, lines, n);
    assert_ok(weir_sort_by_key(now.policy, keys, values, now.stated, WEIR_OP(darker)));
    expect(keys, sorted, n);
    expect(values, moved, n);
    colour *odd_values = upload(colour, colours, n);
    size_t *found = output(size_t, n);
    assert_ok(
        weir_lower_bound(now.policy, keys, n, odd_values, now.stated, found, WEIR_OP(darker)));
    expect(found, places, n);
    assert_ok(weir_sort_by_key(now.policy, upload(uint8_t, reds, n), odd_values, now.stated,
                               WEIR_ASCENDING));
    expect(odd_values, sorted, n);
}

static void check_large_structs(void) {
    size_t n = now.count;
    make_inputs();
    record *records = host_array(record, n);
    record *want = host_array(record, n);
    unsigned *backwards = host_array(unsigned, n);
    for (size_t i = 0; i < n; i++) {
        records[i] = (record){lines[i], {[0] = (int64_t)i, [14] = numbers[i]}};
        want[i] = i ? later_record(NULL, want[i - 1], records[i]) : records[0];
        backwards[i] = (unsigned)(n - 1 - i);
    }
    record *in = upload(record, records, n);
    record *out = output(record, n);
    assert_ok(weir_inclusive_scan(now.policy, in, now.stated, out, WEIR_OP(later_record)));
    expect(out, want, n);
    assert_ok(weir_gather(now.policy, in, upload(unsigned, backwards, n), now.stated, out));
    assert_ok(weir_reverse(now.policy, out, now.stated, out));
    expect(out, records, n);
    assert_ok(weir_sort(now.policy, in, now.stated, WEIR_OP(record_before)));
    const record *sorted = download(in, n);
    for (size_t i = 0; i < n; i++) {
        assert_memory_equal(&sorted[i], &records[sorted[i].rest[0]], sizeof(record));
        assert_true(i == 0 || record_before(NULL, sorted[i - 1], sorted[i]) ||
                    (!record_before(NULL, sorted[i], sorted[i - 1]) &&
                     sorted[i - 1].rest[0] < sorted[i].rest[0]));
    }
}

static int by_bits(const void *a, const void *b) {
    return memcmp(a, b, sizeof(float));
}

static void expect_in_any_order(const float *found, const float *expected, size_t count) {
    float *sides[2] = {host_array(float, count), host_array(float, count)};
    for (int i = 0; i < 2; i++) {
        qsort(memcpy(sides[i], i ? found : expected, count * sizeof *found), count, sizeof *found,
              by_bits);
    }
    assert_memory_equal(sides[0], sides[1], count * sizeof *found);
}

static void check_loose_orders(void) {
    size_t n = now.count;
    bool or_equal = below(2);
    uint64_t rarity = (uint64_t[]){3, 100, 10000}[below(3)];
    weir_op order = WEIR_OP(loosely_before, or_equal);
    float *keys = host_array(float, n);
    unsigned *places = host_array(unsigned, n);
    for (size_t i = 0; i < n; i++) {
        keys[i] = !or_equal && below(rarity) == 0 ? NAN : (float)below(or_equal ? rarity : 1 << 24);
        places[i] = (unsigned)i;
    }
    float *d_keys = upload(float, keys, n);
    unsigned *d_places = upload(unsigned, places, n);
    assert_ok(weir_sort_by_key(now.policy, d_keys, d_places, now.stated, order));
    const float *sorted = download(d_keys, n);
    places = download(d_places, n);
    bool *seen = host_array(bool, n);
    for (size_t i = 0; i < n; i++) {
        assert_true(places[i] < n && !seen[places[i]] && !by_bits(&sorted[i], &keys[places[i]]));
        seen[places[i]] = true;
    }
    if (n < 300000) {
        float *merged = output(float, n);
        d_keys = upload(float, keys, n);
        assert_ok(weir_merge(weir_bounded(now.policy, NULL), d_keys, n / 3, d_keys + (n / 3),
                             n - (n / 3), merged, order));
        expect_in_any_order(download(merged, n), keys, n);
        assert_ok(weir_sort(now.policy, d_keys, now.stated, order));
        expect_in_any_order(download(d_keys, n), keys, n);
    }
}

TEST(a_comparator_that_is_no_strict_order_loses_nothing) {
    for_each_trial(check_loose_orders, SIZE_MAX);
}

TEST(a_waiting_call_includes_writes_through_the_state) {
    enum { COUNT = 20000 };
    weir_policy policy = WEIR_DEFAULT_POLICY;
    weir_resource *pinned = NULL;
    int *marks = NULL;
    size_t *indices = NULL;
    assert_ok(weir_pinned_create(NULL, &pinned));
    assert_ok(weir_new(weir_exec_policy(NULL, pinned), &marks, COUNT));
    assert_ok(weir_new(policy, &indices, COUNT));
    assert_ok(weir_sequence(policy, indices, COUNT, 0, 1));
    for (int call = 1; call <= (rig_is_gpu ? 3000 : 3); call++) {
        weir_op op = WEIR_OP(mark, marks, call);
        size_t count = 0;
        assert_ok(call % 2 ? weir_for_each_index(policy, COUNT, op)
                           : weir_count_if(policy, indices, COUNT, op, &count));
        for (int i = COUNT - 1; i >= 0; i -= 97) {
            assert_int_equal(((volatile int *)marks)[i], call);
        }
    }
    assert_ok(weir_delete(policy, indices, COUNT));
    assert_ok(weir_delete(weir_exec_policy(NULL, pinned), marks, COUNT));
    weir_release(pinned);
}

TEST(designated_values_of_a_state_may_come_in_any_order) {
    weir_op ops[] = {WEIR_OP(within, 3, 7), WEIR_OP(within, .low = 3, .high = 7),
                     WEIR_OP(within, .high = 7, .low = 3)};
    int *d = NULL;
    assert_ok(weir_new(WEIR_DEFAULT_POLICY, &d, 10));
    assert_ok(weir_sequence(WEIR_DEFAULT_POLICY, d, 10, 0, 1));
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        size_t count = 0;
        assert_ok(weir_count_if(WEIR_DEFAULT_POLICY, d, 10, ops[i], &count));
        assert_int_equal(count, 4);
    }
    assert_ok(weir_delete(WEIR_DEFAULT_POLICY, d, 10));
}

TEST(transforms) {
    for_each_trial(check_maps, 300000);
}

TEST(reductions) {
    for_each_trial(check_reductions, SIZE_MAX);
}

TEST(scans_keep_their_order) {
    for_each_trial(check_scans, SIZE_MAX);
}

TEST(selections) {
    for_each_trial(check_selections, 600000);
}

TEST(comparators) {
    for_each_trial(check_orders, SIZE_MAX);
}

TEST(the_largest_structs) {
    for_each_trial(check_large_structs, 300000);
}

static void *count_large(void *result) {
    weir_policy policy = weir_exec_policy(rig_stream(), NULL);
    short *d = NULL;
    if (weir_new(policy, &d, 1000) == WEIR_OK && weir_sequence(policy, d, 1000, 0, 1) == WEIR_OK) {
        weir_count_if(policy, d, 1000, WEIR_OP(above, (int64_t)*(size_t *)result),
                      (size_t *)result);
    }
    weir_delete(policy, d, 1000);
    rig_stream_destroy(policy.stream);
    return NULL;
}

TEST(threads_share_an_operator_and_not_its_state) {
    pthread_t threads[4];
    size_t results[4];
    for (size_t i = 0; i < 4; i++) {
        results[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, count_large, &results[i]), 0);
    }
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(results[i], 999 - i);
    }
}

TEST(an_operator_that_does_not_fit_is_refused_with_the_cause) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    int *d = NULL;
    size_t count = 0;
    assert_ok(weir_new(policy, &d, 100));
    assert_fails(weir_count_if(policy, d, 9, WEIR_OP(is_blue), &count), WEIR_INVALID_ARGUMENT,
                 "is_blue is a struct of 3 bytes, where this call has a number of 4");
    assert_fails(weir_sort(policy, d, 9, WEIR_OP(above, 1)), WEIR_INVALID_ARGUMENT,
                 "second parameter");
    assert_fails(weir_transform(policy, d, 9, d, WEIR_OP(tally_into, NULL, 1)),
                 WEIR_INVALID_ARGUMENT, "is nothing");
    assert_fails(weir_sort(policy, d, 9, WEIR_PLUS), WEIR_INVALID_ARGUMENT, "WEIR_ASCENDING");
    assert_fails(weir_inclusive_scan(policy, d, 9, d, WEIR_MINUS), WEIR_INVALID_ARGUMENT,
                 "WEIR_PLUS");
    assert_fails(weir_sort(policy, (line *)d, 9, WEIR_ASCENDING), WEIR_INVALID_ARGUMENT,
                 "needs numbers");
    assert_fails(weir_transform2(policy, d, (float *)d, 9, d + 50, WEIR_PLUS),
                 WEIR_INVALID_ARGUMENT, "holds all its values");
    if (rig_is_gpu) {
        assert_fails(weir_transform(policy, d, 9, d, WEIR_OP(broken)), WEIR_INVALID_ARGUMENT,
                     "\"only_on_the_host\" is undefined");
    }
    assert_ok(weir_delete(policy, d, 100));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(transforms),
        RIG_TEST(reductions),
        RIG_TEST(scans_keep_their_order),
        RIG_TEST(selections),
        RIG_TEST(comparators),
        RIG_TEST(the_largest_structs),
        RIG_TEST(a_comparator_that_is_no_strict_order_loses_nothing),
        RIG_TEST(a_waiting_call_includes_writes_through_the_state),
        RIG_TEST(designated_values_of_a_state_may_come_in_any_order),
        RIG_TEST(threads_share_an_operator_and_not_its_state),
        RIG_TEST(an_operator_that_does_not_fit_is_refused_with_the_cause),
    };
    return RUN_ON_RIG(tests);
}
