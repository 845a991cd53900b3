/* sequence, fill, copy and reduce against plain C loops, for every type and both policies. */
#include <math.h>

#include "tests/support.h"

/* Both sides of each switch between kernels, in bytes: a vector, a block, a tile, a full grid. */
static const size_t spans[] = {0,     1,     15,    16,    17,     1000,          16383,
                               16400, 32768, 65536, 65560, 300007, (17 * MIB) + 5};

enum { MARGIN = 32 };

#define ROOM (18 * MIB)

static weir_resource *pool;
static weir_stream stream;
static void *device, *host;

static weir_policy policy_number(size_t i) {
    return i % 2 ? weir_exec_policy_nosync(stream, pool) : weir_exec_policy(stream, pool);
}

static size_t span_count(void) {
    return COUNT_OF(spans) - !rig_is_gpu; /* The host has no grid to fill. */
}

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-signed-char-misuse)

/* Sums of these values are exact in every floating-point type that they are added in. */
#define CHECK_TYPE(name, T, W, random_value)                                                     \
    static void sequence_##name(weir_policy policy, size_t offset, size_t count) {               \
        T *d = (T *)device + offset;                                                             \
        T *h = host;                                                                             \
        assert_ok(weir_fill(policy, d, count + MARGIN, 1));                                      \
        assert_ok(weir_sequence(policy, d + 1, count, 1, -3));                                   \
        assert_ok(weir_copy(policy, d, count + MARGIN, h));                                      \
        assert_ok(weir_policy_wait(policy));                                                     \
        size_t wrong = h[0] != 1 || h[count + 1] != 1;                                           \
        for (size_t i = 0; i < count; i++) {                                                     \
            wrong += h[i + 1] != (WEIR_TYPE_OF(h) == WEIR_FLOAT ? (T)(1.0F + ((float)i * -3.0F)) \
                                                                : (T)(1 - (3 * (int64_t)i)));    \
        }                                                                                        \
        assert_int_equal(wrong, 0);                                                              \
    }                                                                                            \
                                                                                                 \
    static void reduce_##name(weir_policy policy, size_t offset, size_t count, uint64_t seed) {  \
        const T *d = (T *)device + offset;                                                       \
        T *h = host;                                                                             \
        W sum = 1;                                                                               \
        T least = 1;                                                                             \
        T most = 1;                                                                              \
        for (size_t i = 0; i < count; i++) {                                                     \
            uint64_t r = next_random(&seed);                                                     \
            h[i] = (T)(random_value);                                                            \
            sum = WEIR_TYPE_OF(&sum) == WEIR_DOUBLE ? sum + (W)h[i]                              \
                                                    : (W)((uint64_t)sum + (uint64_t)(W)h[i]);    \
            least = h[i] < least ? h[i] : least;                                                 \
            most = h[i] > most ? h[i] : most;                                                    \
        }                                                                                        \
        assert_ok(weir_copy(policy, h, count, (T *)device + offset));                            \
        W wide = 0;                                                                              \
        T own[2] = {0, 1};                                                                       \
        assert_ok(weir_reduce(policy, d, count, WEIR_PLUS, 1, &wide));                           \
        assert_ok(weir_reduce(policy, d, count, WEIR_PLUS, 1, own));                             \
        assert_true(wide == sum && own[0] == (T)sum && own[1] == 1);                             \
        assert_ok(weir_reduce(policy, d, count, WEIR_MIN, 1, own));                              \
        assert_ok(weir_reduce(policy, d, count, WEIR_MAX, 1, &wide));                            \
        assert_true(own[0] == least && wide == (W)most);                                         \
        T *result = (T *)((char *)device + ROOM) - 2;                                            \
        assert_ok(weir_set(policy, result, 1, &own[1]));                                         \
        assert_ok(weir_reduce_into(policy, d, count, WEIR_MAX, 1, result));                      \
        assert_ok(weir_get(policy, result, 0, &own[0]));                                         \
        assert_ok(weir_get(policy, result, 1, &own[1]));                                         \
        assert_true(own[0] == most && own[1] == 1);                                              \
    }                                                                                            \
                                                                                                 \
    static void every_call_on_##name(void **state) {                                             \
        (void)state;                                                                             \
        for (size_t i = 0; i < 4 * span_count(); i++) {                                          \
            size_t count = divide_up(spans[i / 4], sizeof(T));                                   \
            sequence_##name(policy_number(i), i / 2 % 2 * 3, count);                             \
            reduce_##name(policy_number(i), i / 2 % 2 * 3, count,                                \
                          setting("WEIR_TEST_SEED", 1) + i);                                     \
        }                                                                                        \
    }

#define EACH_TYPE(X)                                \
    X(booleans, bool, uint64_t, r % 2)              \
    X(chars, signed char, int64_t, r)               \
    X(bytes, uint8_t, uint64_t, r)                  \
    X(shorts, short, int64_t, r)                    \
    X(unsigned_shorts, unsigned short, uint64_t, r) \
    X(ints, int, int64_t, r)                        \
    X(unsigned_ints, unsigned, uint64_t, r)         \
    X(longs, long long, int64_t, r)                 \
    X(unsigned_longs, unsigned long, uint64_t, r)   \
    X(floats, float, double, (int)(r % 7) - 3)      \
    X(doubles, double, double, (double)(int32_t)r / 64)

EACH_TYPE(CHECK_TYPE)

// NOLINTEND(bugprone-macro-parentheses,bugprone-signed-char-misuse)

TEST(fill_takes_elements_of_any_size) {
    static const size_t sizes[] = {1, 2, 3, 8, 12, 16, 24, 100, 255, 256, 257, 5000};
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
        assert_ok(weir_fill_untyped(policy_number(i), d + 1, count, size, value));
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
    for (weir_op op = WEIR_PLUS; op <= WEIR_MAX; op++) {
        assert_ok(weir_reduce(policy, d, COUNT, op, 0, &result));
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

TEST(counts_beyond_32_bits_are_exact) {
    static const size_t counts[] = {(2 * GIB) - 1, (2 * GIB) + 1, (4 * GIB) + 1};
    if (!rig_is_gpu || device_free_bytes() < 5 * GIB) {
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
    assert_ok(weir_reduce_into(policy, d + MIB, MIB, WEIR_PLUS, 1, d));
    rig_open(gate);
    assert_ok(weir_get(policy, d, 0, &value));
    assert_int_equal(value, 6);
}

TEST(a_waiting_call_is_done_for_every_stream) {
    weir_stream other = rig_stream();
    for (int i = 0; i < 20; i++) {
        int64_t sum = 0;
        if (i == 0) {
            rig_leave_ajar(rig_stall(stream));
        }
        assert_ok(weir_fill(policy_number(0), (int *)device, 3 * MIB, i));
        assert_ok(
            weir_reduce(weir_exec_policy(other, pool), (int *)device, 3 * MIB, WEIR_PLUS, 0, &sum));
        assert_int_equal(sum, 3 * MIB * (size_t)i);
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
    assert_fails(
        weir_sequence_tagged(policy, WEIR_INT32, (char *)d + 1, 1, WEIR_SCALAR(0), WEIR_SCALAR(1)),
        WEIR_BAD_ALIGNMENT, "4-byte");
    assert_fails(weir_sequence_tagged(policy, WEIR_OTHER, d, 1, WEIR_SCALAR(0), WEIR_SCALAR(1)),
                 WEIR_INVALID_ARGUMENT, "tag");
    assert_fails(weir_reduce(policy, (uint8_t *)d, 1, WEIR_MIN, 300, &small), WEIR_INVALID_ARGUMENT,
                 "300, does not fit");
    assert_fails(weir_reduce(policy, d, 1, WEIR_PLUS, 0, (int *)NULL), WEIR_INVALID_ARGUMENT,
                 "NULL");
    assert_fails(weir_reduce(policy, d, 1, WEIR_PLUS, 0, d), WEIR_INVALID_ARGUMENT,
                 "must be on the host");
    assert_fails(weir_copy(policy, d, 10, d + 9), WEIR_INVALID_ARGUMENT, "overlap");
    assert_fails(weir_copy(policy, (int *)NULL, 10, d), WEIR_INVALID_ARGUMENT, "the input is NULL");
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

#define TYPE_TEST(name, T, W, random_value) RIG_TEST(every_call_on_##name),

int main(void) {
    if (!rig_start()) {
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest typed[] = {EACH_TYPE(TYPE_TEST)};
    const struct CMUnitTest tests[] = {
        RIG_TEST(fill_takes_elements_of_any_size),
        RIG_TEST(sums_are_kept_in_the_results_type),
        RIG_TEST(special_floats_have_one_answer),
        RIG_TEST(a_float_sum_has_the_same_bits_wherever_the_input_lies),
        RIG_TEST(counts_beyond_32_bits_are_exact),
        RIG_TEST(nosync_calls_return_while_the_stream_is_stalled),
        RIG_TEST(a_waiting_call_is_done_for_every_stream),
        RIG_TEST(bad_arguments_are_refused_with_the_cause),
    };
    pool = make_pool(0);
    stream = rig_stream();
    device = must_alloc(pool, ROOM, stream);
    host = malloc(ROOM);
    int failures =
        cmocka_run_group_tests(typed, NULL, NULL) + cmocka_run_group_tests(tests, NULL, NULL);
    free(host);
    return failures != 0;
}
