/* Device pointers, vectors, and the macros over them. */
#include "tests/support.h"

typedef struct point {
    double x, y;
    char name;
} point;

static_assert(sizeof(weir_dev_double) == sizeof(double), "a wrapper adds nothing");
static_assert(_Generic(weir_raw((const weir_dev_int *)0), const int *: 1), "const stays");
static_assert(_Generic(weir_device_cast((uint64_t *)0), weir_dev_uint64 *: 1), "names agree");

static int calls;

static void count_call(void) {
    calls++;
}

#define ONCE(x) (count_call(), x)

TEST(macros_evaluate_each_argument_once) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    weir_dev_short *d = NULL;
    short value = 0;
    int64_t sum = 0;
    assert_ok(weir_new(ONCE(policy), ONCE(&d), ONCE(4)));
    assert_ok(weir_fill(ONCE(policy), ONCE(d), ONCE(4), ONCE((short)2)));
    assert_ok(weir_sequence(ONCE(policy), ONCE(d), ONCE(2), ONCE(10), ONCE(1)));
    assert_ok(weir_copy(ONCE(policy), ONCE(d), ONCE(1), weir_raw(ONCE(d + 3))));
    assert_ok(weir_get(ONCE(policy), weir_device_cast(ONCE(d)), ONCE(1), ONCE(&value)));
    assert_ok(weir_set(ONCE(policy), ONCE(d), ONCE(0), ONCE(&value)));
    assert_ok(weir_reduce(ONCE(policy), ONCE(d), ONCE(4), ONCE(WEIR_PLUS), ONCE(0), ONCE(&sum)));
    assert_ok(weir_delete(ONCE(policy), ONCE(d), ONCE(4)));
    assert_int_equal(calls, 33);
    assert_int_equal(sum, 11 + 11 + 2 + 10);
}

TEST(structs_move_as_compound_literals) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    point *d = NULL;
    point back[3];
    assert_ok(weir_new(policy, &d, 3));
    assert_ok(weir_fill(policy, d, 3, (point){1, 2, 'a'}));
    assert_ok(weir_set(policy, d, 1, &(point){3, 4, 'b'}));
    assert_ok(weir_copy(policy, d, 3, back));
    assert_true(back[0].y == 2 && back[1].x == 3 && back[1].name == 'b' && back[2].name == 'a');
    assert_fails(weir_delete(policy, d, 4), WEIR_WRONG_SIZE, "");
    assert_ok(weir_delete(policy, d, 3));
}

TEST(a_vector_keeps_old_elements_and_fills_new_ones) {
    weir_resource *pool = make_pool(64 * MIB);
    weir_policy policy = weir_exec_policy(NULL, pool);
    WEIR_VECTOR(int) v = {};
    int host[8];
    assert_ok(weir_vector_resize(policy, &v, 4, &(int){7}));
    assert_ok(weir_vector_resize(policy, &v, 2, NULL));
    assert_ok(weir_vector_resize(policy, &v, 5, NULL));
    assert_ok(weir_vector_resize(WEIR_DEFAULT_POLICY, &v, 100000, &(int){-1}));
    assert_ptr_equal(v.state.resource, pool);
    assert_fails(weir_vector_resize(policy, &v, GIB, NULL), WEIR_OUT_OF_MEMORY, "");
    assert_fails(weir_vector_resize(policy, &v, SIZE_MAX / 2, NULL), WEIR_OVERFLOW, "");
    assert_int_equal(v.size, 100000);
    assert_ok(weir_copy(policy, v.data, 8, host));
    assert_memory_equal(host, ((int[]){7, 7, 0, 0, 0, -1, -1, -1}), sizeof host);

    assert_ok(weir_vector_resize(policy, &v, 0, NULL));
    assert_true(!v.data && stats_of(pool).live_bytes == 0);
    assert_ok(weir_vector_resize(policy, &v, 1, NULL));
    weir_release(pool);
    assert_ok(weir_vector_destroy(&v));
    assert_ok(weir_vector_destroy(&v));
    assert_true(!v.data && v.size == 0);
}

TEST(a_vector_grows_in_few_steps) {
    weir_resource *plain = make_cuda();
    WEIR_VECTOR(weir_dev_double) v = {};
    for (size_t size = 1; size <= 1000; size++) {
        assert_ok(weir_vector_resize(weir_exec_policy_nosync(NULL, plain), &v, size, &(double){1}));
    }
    double sum = 0;
    assert_ok(weir_reduce(WEIR_DEFAULT_POLICY, v.data, v.size, WEIR_PLUS, 0, &sum));
    assert_true(sum == 1000 && stats_of(plain).allocations < 25);
    assert_ok(weir_vector_destroy(&v));
    weir_release(plain);
}

TEST(a_vector_may_outlive_its_stream) {
    for (int i = 0; i < 2; i++) {
        weir_resource *r = make_pool(2 * MIB);
        if (i) {
            weir_resource *pool = r;
            assert_ok(forwarder_create(pool, &r));
            weir_release(pool);
        }
        weir_stream stream = rig_stream();
        weir_stream other = rig_stream();
        WEIR_VECTOR(char) v = {};
        assert_ok(weir_vector_resize(weir_exec_policy(stream, r), &v, 2 * MIB, NULL));
        rig_delay(stream);
        rig_write(stream, v.data, v.size, 1);
        rig_stream_destroy(stream);
        assert_ok(weir_vector_destroy(&v));
        void *q = must_alloc(r, 2 * MIB, other);
        rig_write(other, q, 2 * MIB, 2);
        assert_no_faults();
        rig_expect(other, q, 2 * MIB, 2);
        assert_ok(weir_free(r, q, 2 * MIB, other));
        rig_stream_destroy(other);
        weir_release(r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(macros_evaluate_each_argument_once),
        RIG_TEST(structs_move_as_compound_literals),
        RIG_TEST(a_vector_keeps_old_elements_and_fills_new_ones),
        RIG_TEST(a_vector_grows_in_few_steps),
        RIG_TEST(a_vector_may_outlive_its_stream),
    };
    return RUN_ON_RIG(tests);
}
