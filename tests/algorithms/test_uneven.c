/* The algorithms whose work follows the shape of their data, against plain loops. */
#include "tests/algorithms/operators.h"
#include "tests/algorithms/trial.h"

WEIR_STRUCT(moments, double count, sum, squares;)
WEIR_OPERATOR(add_moments, moments, (moments a, moments b), (),
              return (moments){a.count + b.count, a.sum + b.sum, a.squares + b.squares};)
WEIR_OPERATOR(add_records, record, (record a, record b), (), a.key.shift += b.key.shift;
              a.rest[14] += b.rest[14]; return a;)
WEIR_OPERATOR(scattered, int, (size_t i), (size_t groups;), return (int)(i * i % state->groups);)

enum { SHAPES = 9, FALLING = SHAPES - 1 };

static size_t segment_length(int shape, size_t segment, size_t count) {
    size_t lengths[] = {
        count, (count / 4) + 1,    segment == 3 ? count * 9 / 10 : 5, 1,        below(70),
        1024,  count >> below(24), below(50) ? 0 : below(300),        below(40)};
    return lengths[shape];
}

/* Returns how many segments there are. Some offsets lie past the end. */
static size_t make_offsets(int shape, size_t *offsets) {
    size_t segments = 0;
    offsets[0] = below(2) ? 0 : below(now.count + 1) / 4;
    for (size_t past = below(3); segments < now.count && (offsets[segments] < now.count || past--);
         segments++) {
        offsets[segments + 1] = offsets[segments] + segment_length(shape, segments, now.count);
    }
    if (shape == FALLING) {
        offsets[below(segments + 1)] = below(now.count + 1);
    }
    return segments;
}

static void check_segments_of(int shape) {
    size_t n = now.count;
    weir_policy policy = weir_bounded(now.policy, NULL);
    size_t *offsets = host_array(size_t, n + 1);
    size_t segments = make_offsets(shape, offsets);
    uint8_t *bytes = host_array(uint8_t, n);
    moments *values = host_array(moments, n);
    for (size_t i = 0; i < n; i++) {
        bytes[i] = (uint8_t)below(256);
        values[i] = (moments){1, bytes[i], bytes[i] * bytes[i]};
    }
    unsigned *sums = host_array(unsigned, segments);
    moments *totals = host_array(moments, segments);
    for (size_t s = 0; s < segments; s++) {
        totals[s] = (moments){0, 7, 0};
        for (size_t i = offsets[s]; i < min_of(offsets[s + 1], n); i++) {
            totals[s] = add_moments(NULL, totals[s], values[i]);
        }
        sums[s] = (unsigned)totals[s].sum;
    }
    size_t *d_offsets = upload(size_t, offsets, segments + 1);
    unsigned *d_sums = output(unsigned, segments);
    moments *d_totals = output(moments, segments);
    assert_ok(weir_segmented_reduce(policy, upload(uint8_t, bytes, n), n, d_offsets, segments,
                                    d_sums, WEIR_PLUS, 7));
    expect(d_sums, sums, segments);
    assert_ok(weir_segmented_reduce(policy, upload(moments, values, n), n, d_offsets, segments,
                                    d_totals, WEIR_OP(add_moments), ((moments){0, 7, 0})));
    expect(d_totals, totals, segments);
}

static void check_segments(void) {
    for (int shape = 0; shape < SHAPES; shape++) {
        if (now.count < 100000 || below(3) == 0) {
            check_segments_of(shape);
        }
    }
}

static void check_groups_of(size_t groups) {
    size_t n = now.count;
    uint64_t shape = below(4);
    int *keys = host_array(int, n);
    float *floats = host_array(float, n);
    short *shorts = host_array(short, n);
    moments *values = host_array(moments, n);
    moments *totals = host_array(moments, groups);
    float *sums = host_array(float, groups);
    int *least = host_array(int, groups);
    for (size_t i = 0; i < n; i++) {
        size_t shapes[] = {below(groups + 2), (groups >> below(20)) + below(2), groups,
                           i * (groups + 2) / n};
        int key = keys[i] = (int)shapes[shape] - 1;
        shorts[i] = (short)below(1 << 16);
        floats[i] = (float)below(4);
        values[i] = (moments){1, floats[i], shorts[i]};
        if (key >= 0 && (size_t)key < groups) {
            totals[key] = add_moments(NULL, totals[key], values[i]);
            sums[key] += floats[i];
            least[key] = shorts[i] < least[key] ? shorts[i] : least[key];
        }
    }
    int *d_keys = upload(int, keys, n);
    moments *d_totals = output(moments, groups);
    float *d_sums = output(float, groups);
    int *d_least = output(int, groups);
    assert_ok(weir_reduce_by_group(now.policy, d_keys, upload(float, floats, n), now.stated, d_sums,
                                   groups, WEIR_PLUS, 0));
    expect(d_sums, sums, groups);
    assert_ok(weir_reduce_by_group(now.policy, d_keys, upload(short, shorts, n), now.stated,
                                   d_least, groups, WEIR_MIN, 0));
    expect(d_least, least, groups);
    assert_ok(weir_reduce_by_group(now.policy, d_keys, upload(moments, values, n), now.stated,
                                   d_totals, groups, WEIR_OP(add_moments), ((moments){0, 0, 0})));
    expect(d_totals, totals, groups);
}

static void check_groups(void) {
    static const size_t groups[] = {1, 6, 29, 30, 147, 235, 236, 1177, 1178, 5000, 100000};
    for (int turn = 0; turn < (now.count < 100000 ? 4 : 2); turn++) {
        check_groups_of(groups[below(COUNT_OF(groups))]);
    }
}

static void check_largest_structs(void) {
    size_t n = now.count;
    size_t groups = below(2) ? 3 : 300;
    int8_t *keys = host_array(int8_t, n);
    record *records = host_array(record, n);
    record *totals = host_array(record, groups);
    record all = {};
    for (size_t i = 0; i < n; i++) {
        keys[i] = (int8_t)below(256);
        records[i] = (record){{0, (uint32_t)below(9)}, {[14] = (int64_t)i}};
        all = add_records(NULL, all, records[i]);
        if (keys[i] >= 0 && (size_t)keys[i] < groups) {
            totals[keys[i]] = add_records(NULL, totals[keys[i]], records[i]);
        }
    }
    record *in = upload(record, records, n);
    record *out = output(record, groups);
    assert_ok(weir_reduce_by_group(now.policy, upload(int8_t, keys, n), in, now.stated, out, groups,
                                   WEIR_OP(add_records), ((record){})));
    expect(out, totals, groups);
    out = output(record, 1);
    assert_ok(weir_segmented_reduce(weir_bounded(now.policy, NULL), in, n,
                                    upload(size_t, ((size_t[]){0, n}), 2), 1, out,
                                    WEIR_OP(add_records), ((record){})));
    expect(out, &all, 1);
}

static void check_top_by_comparator(void) {
    size_t n = now.count;
    size_t k = (size_t[]){1, 7, 300, n + 1}[below(4)];
    colour *colours = host_array(colour, n);
    for (size_t i = 0; i < n; i++) {
        colours[i] = (colour){(uint8_t)(below(200) + below(56)), (uint8_t)i, (uint8_t)(i >> 8)};
    }
    colour *best = host_array(colour, n);
    size_t *places = host_array(size_t, n);
    size_t found = 0;
    for (int red = 0; found < min_of(k, n); red++) {
        for (size_t i = 0; i < n && found < k; i++) {
            best[found] = colours[i];
            places[found] = i;
            found += colours[i].red == red;
        }
    }
    colour *out = output(colour, found);
    size_t *indices = output(size_t, found);
    assert_ok(weir_top_k(now.policy, upload(colour, colours, n), now.stated, k, out, indices,
                         WEIR_OP(darker)));
    expect(out, best, found);
    expect(indices, places, found);
}

/* Each set of bytes that differ is another plan of passes. */
static void check_sort_of_some_bytes(void) {
    size_t n = now.count;
    uint64_t mask = 0;
    for (int bytes = (int)below(4); bytes > 0; bytes--) {
        mask |= (1 + below(255)) << (8 * below(8));
    }
    uint64_t common = next_random(&now.seed);
    int64_t *keys = host_array(int64_t, n);
    for (size_t i = 0; i < n; i++) {
        keys[i] = (int64_t)(common ^ (next_random(&now.seed) & mask));
    }
    keys[below(2) || !n ? n : below(n)] ^= INT64_C(1) << below(63);
    bool descending = below(2);
    int64_t *d_keys = upload(int64_t, keys, n);
    unsigned *d_from = output(unsigned, n);
    assert_ok(weir_sequence(now.policy, d_from, now.stated, 0, 1));
    assert_ok(weir_sort_by_key(now.policy, d_keys, d_from, now.stated,
                               descending ? WEIR_DESCENDING : WEIR_ASCENDING));
    const int64_t *sorted = download(d_keys, n);
    const unsigned *from = download(d_from, n);
    for (size_t i = 0; i < n; i++) {
        assert_true(from[i] < n && sorted[i] == keys[from[i]]);
        assert_true(i == 0 ||
                    (sorted[i - 1] == sorted[i] ? from[i - 1] < from[i]
                                                : (sorted[i - 1] > sorted[i]) == descending));
    }
}

TEST(segments_of_any_lengths) {
    for_each_trial(check_segments, SIZE_MAX);
}

TEST(totals_by_unsorted_keys) {
    for_each_trial(check_groups, SIZE_MAX);
}

TEST(the_largest_structs) {
    for_each_trial(check_largest_structs, 300000);
}

TEST(top_k_by_a_comparator) {
    for_each_trial(check_top_by_comparator, 600000);
}

TEST(sorts_that_skip_bytes) {
    for (int turn = 0; turn < (rig_is_gpu ? 3 : 1); turn++) {
        for_each_trial(check_sort_of_some_bytes, SIZE_MAX);
    }
}

/* One running float would stop at 2^24, and the GPU's atomic add drops subnormal numbers. */
TEST(float_totals_keep_their_digits_and_those_of_few_groups_repeat) {
    enum { MANY = 5000, FEW = 1177 };
    size_t count = rig_is_gpu ? 40000000 : 4000;
    weir_policy policy = WEIR_DEFAULT_POLICY;
    int *keys = NULL;
    float *values = NULL;
    assert_ok(weir_new(policy, &keys, count));
    assert_ok(weir_new(policy, &values, count + MANY));
    float *totals = values + count;
    float found[2][FEW];
    assert_ok(weir_fill(policy, keys, count, 1));
    for (int i = 0; i < 4; i++) {
        float each = i % 2 ? 1 : 0x1p-149F;
        assert_ok(weir_fill(policy, values, count, each));
        assert_ok(weir_reduce_by_group(policy, keys, values, count, totals, i / 2 ? MANY : FEW,
                                       WEIR_PLUS, 0));
        assert_ok(weir_get(policy, totals, 1, found[0]));
        assert_true(found[0][0] == each * (float)count);
    }
    assert_ok(weir_tabulate(policy, keys, count, WEIR_OP(scattered, FEW)));
    assert_ok(weir_sequence(policy, values, count, 0.1, 0.37));
    for (int i = 0; i < 5; i++) {
        assert_ok(weir_reduce_by_group(policy, keys, values, count, totals, FEW, WEIR_PLUS, 0));
        assert_ok(weir_copy(policy, totals, FEW, found[i > 0]));
        assert_memory_equal(found[0], found[i > 0], sizeof found[0]);
    }
    assert_fails(weir_reduce_by_group(policy, values, values, 9, totals, 3, WEIR_PLUS, 0),
                 WEIR_INVALID_ARGUMENT, "must hold integers");
    assert_fails(weir_reduce_by_group(policy, keys, values, 9, totals, 2 * GIB, WEIR_PLUS, 0),
                 WEIR_INVALID_ARGUMENT, "2147483647 groups");
    assert_ok(weir_delete(policy, keys, count));
    assert_ok(weir_delete(policy, values, count + MANY));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(segments_of_any_lengths),
        RIG_TEST(totals_by_unsorted_keys),
        RIG_TEST(the_largest_structs),
        RIG_TEST(top_k_by_a_comparator),
        RIG_TEST(sorts_that_skip_bytes),
        RIG_TEST(float_totals_keep_their_digits_and_those_of_few_groups_repeat),
    };
    return RUN_ON_RIG(tests);
}
