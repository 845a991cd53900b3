/* The pool stays tight in programs that are not shaped like the traces. */
#include "tests/support.h"

/* Keeps a result after each buffer, frees the buffers, and gives what a trim leaves held. */
static size_t held_for_survivors(weir_resource *pool, size_t count, size_t buffer, size_t result) {
    void **blocks = (void **)test_calloc(2 * count, sizeof *blocks);
    for (size_t i = 0; i < 2 * count; i++) {
        blocks[i] = must_alloc(pool, i % 2 ? result : buffer, NULL);
        rig_write(NULL, blocks[i], 256, (uint8_t)i);
    }
    for (size_t i = 0; i < 2 * count; i += 2) {
        assert_ok(weir_free(pool, blocks[i], buffer, NULL));
    }
    assert_ok(weir_trim(pool, 0));
    assert_ok(weir_pool_check(pool));
    size_t held = stats_of(pool).held_bytes;
    for (size_t i = 1; i < 2 * count; i += 2) {
        rig_expect(NULL, blocks[i], 256, (uint8_t)i);
        assert_ok(weir_free(pool, blocks[i], result, NULL));
    }
    test_free((void *)blocks);
    return held;
}

typedef enum history { FRESH, ONE_HUGE_BLOCK, PREFILLED, LARGE_BLOCKS, HISTORIES } history;

/* A pool whose first 4 GiB have this past. */
static weir_resource *pool_after(history past) {
    weir_resource *pool = NULL;
    assert_ok(weir_pool_create(
        NULL, &(weir_pool_options){.initial_bytes = past == PREFILLED ? 4 * GIB : 0}, &pool));
    void *blocks[32];
    size_t count = past == LARGE_BLOCKS ? COUNT_OF(blocks) : past == ONE_HUGE_BLOCK;
    for (size_t i = 0; i < count; i++) {
        blocks[i] = must_alloc(pool, 4 * GIB / count, NULL);
    }
    for (size_t i = 0; i < count; i++) {
        assert_ok(weir_free(pool, blocks[i], 4 * GIB / count, NULL));
    }
    assert_ok(weir_stream_wait(NULL));
    return pool;
}

TEST(small_survivors_pin_little) {
    static const size_t shapes[][3] = {
        {100, 48 * MIB, 512}, {100, 40 * MIB, 700 * KIB}, {500, 900 * KIB, 512}, {4, GIB, 4}};
    for (size_t i = 0; i < HISTORIES * COUNT_OF(shapes); i++) {
        const size_t *shape = shapes[i / HISTORIES];
        weir_resource *pool = pool_after((history)(i % HISTORIES));
        size_t live = shape[0] * shape[2];
        assert_in_range(held_for_survivors(pool, shape[0], shape[1], shape[2]), live,
                        live + (live / 10) + (64 * MIB));
        weir_release(pool);
    }
}

/* PyTorch's expandable segments put the blocks in a row, and map 20 MiB at a time. */
static size_t held_by_expandable_segments(size_t count, size_t buffer, size_t result) {
    const size_t page = 20 * MIB;
    size_t held = 0;
    for (size_t end = buffer + result; count-- > 0; end += buffer + result) {
        held += round_up(end, page) - ((end - result) / page * page);
    }
    return held;
}

TEST(larger_survivors_pin_no_more_than_in_expandable_segments) {
    static const size_t shapes[][3] = {{50, 70 * MIB, 2 * MIB},
                                       {5, 700 * MIB, 5 * MIB},
                                       {60, 40 * MIB, 10 * MIB},
                                       {30, 100 * MIB, 4 * MIB},
                                       {12, 256 * MIB, 16 * MIB}};
    for (size_t i = 0; i < HISTORIES * COUNT_OF(shapes); i++) {
        const size_t *shape = shapes[i / HISTORIES];
        weir_resource *pool = pool_after((history)(i % HISTORIES));
        assert_in_range(held_for_survivors(pool, shape[0], shape[1], shape[2]), 1,
                        held_by_expandable_segments(shape[0], shape[1], shape[2]));
        weir_release(pool);
    }
}

TEST(a_pool_of_a_fixed_size_can_be_filled_to_the_last_byte) {
    weir_resource *upstreams[] = {NULL, make_cuda()};
    for (size_t i = 0; i < COUNT_OF(upstreams); i++) {
        weir_resource *pool = NULL;
        assert_ok(weir_pool_create(
            upstreams[i], &(weir_pool_options){.initial_bytes = GIB, .max_bytes = GIB}, &pool));
        void *medium = must_alloc(pool, 5 * MIB, NULL);
        assert_ok(weir_free(pool, must_alloc(pool, GIB - (5 * MIB), NULL), GIB - (5 * MIB), NULL));
        assert_ok(weir_free(pool, medium, 5 * MIB, NULL));
        weir_release(pool);
        weir_release(upstreams[i]);
    }
}

TEST(a_block_that_is_shrunk_to_a_scalar_pins_nothing_large) {
    weir_resource *pool = make_pool(0);
    void *blocks[20];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = must_alloc(pool, 48 * MIB, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_ok(weir_realloc(pool, &blocks[i], 48 * MIB, 8, NULL));
    }
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 2 * MIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_ok(weir_free(pool, blocks[i], 8, NULL));
    }
    weir_release(pool);
}

TEST(a_busy_stream_cuts_up_its_huge_block_and_does_not_grow) {
    weir_resource *pool = make_pool(0);
    weir_stream stream = rig_stream();
    void *huge = must_alloc(pool, 2 * GIB, stream);
    void *blocks[40];
    rig_stall(stream);
    rig_write(stream, huge, MIB, 1);
    assert_ok(weir_free(pool, huge, 2 * GIB, stream));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = must_alloc(pool, 48 * MIB, stream);
    }
    assert_in_range(stats_of(pool).peak_held_bytes, 0, (2 * GIB) + (64 * MIB));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_ok(weir_free(pool, blocks[i], 48 * MIB, stream));
    }
    assert_no_faults();
    rig_stream_destroy(stream);
    weir_release(pool);
}

/* A stream that lags takes only what it lacks, and any other takes whole ranges. */
TEST(survivors_in_a_busy_huge_block_lie_together) {
    enum { COUNT = 60 };
    for (int lags = 0; lags < 2; lags++) {
        weir_resource *pool = make_pool(0);
        weir_stream s[2] = {rig_stream(), rig_stream()};
        void *blocks[2 * COUNT];
        size_t result = lags ? 8 * MIB : 2 * MIB;
        if (lags) {
            rig_stall(s[1]);
            assert_ok(weir_free(pool, must_alloc(pool, 2 * MIB, s[1]), 2 * MIB, s[1]));
            assert_ok(weir_free(pool, must_alloc(pool, 2 * MIB, s[0]), 2 * MIB, s[0]));
        }
        void *huge = must_alloc(pool, 8 * GIB, s[0]);
        rig_stall(s[0]);
        assert_ok(weir_free(pool, huge, 8 * GIB, s[0]));
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            blocks[i] = must_alloc(pool, i % 2 ? result : 128 * MIB, s[0]);
        }
        for (size_t i = 0; i < COUNT_OF(blocks); i += 2) {
            assert_ok(weir_free(pool, blocks[i], 128 * MIB, s[0]));
        }
        assert_no_faults();
        assert_ok(weir_trim(pool, 0));
        assert_in_range(stats_of(pool).held_bytes, 1,
                        held_by_expandable_segments(COUNT, 128 * MIB, result));
        for (size_t i = 1; i < COUNT_OF(blocks); i += 2) {
            assert_ok(weir_free(pool, blocks[i], result, s[0]));
        }
        destroy_streams(s, 2);
        weir_release(pool);
    }
}

typedef struct job {
    weir_resource *pool;
    weir_stream stream;
    int steps;
    size_t block_count;
    void **kept; /* A result that outlives the job, or NULL. */
    weir_status status;
} job;

#define JOB_BYTES (256 * MIB)

static void *run_job(void *argument) {
    job *j = argument;
    void *blocks[32];
    size_t bytes = JOB_BYTES / j->block_count;
    for (int step = 0; step < j->steps; step++) {
        for (size_t i = 0; i < j->block_count; i++) {
            j->status |= weir_alloc(j->pool, bytes, j->stream, &blocks[i]);
        }
        if (j->kept && step == 0) {
            j->status |= weir_alloc(j->pool, 1000, j->stream, j->kept);
        }
        for (size_t i = 0; i < j->block_count; i++) {
            j->status |= weir_free(j->pool, blocks[i], bytes, j->stream);
        }
    }
    j->status |= weir_stream_wait(j->stream);
    return NULL;
}

typedef enum job_place { NEW_STREAMS, NEW_THREADS, STREAM_POOL, PLACES } job_place;

static void check_jobs_in_turn(job_place place, int steps, size_t block_count, bool keeps) {
    enum { JOBS = 32, POOLED = 16 };
    weir_resource *pool = make_pool(0);
    weir_stream pooled[POOLED];
    void *kept[JOBS] = {};
    for (int i = 0; i < POOLED; i++) {
        pooled[i] = rig_stream();
    }
    for (int i = 0; i < JOBS; i++) {
        job j = {pool, pooled[i % POOLED], steps, block_count, keeps ? &kept[i] : NULL, WEIR_OK};
        if (place == NEW_THREADS) {
            j.stream = WEIR_STREAM_PER_THREAD;
            run_in_thread(run_job, &j);
        } else if (place == NEW_STREAMS) {
            j.stream = rig_stream();
            run_job(&j);
            rig_stream_destroy(j.stream);
        } else {
            run_job(&j);
        }
        assert_ok(j.status);
    }
    assert_in_range(stats_of(pool).peak_held_bytes, JOB_BYTES, 2 * (JOB_BYTES + (keeps * MIB)));
    for (int i = 0; i < JOBS; i++) {
        assert_ok(weir_free_sync(pool, kept[i], 1000));
    }
    destroy_streams(pooled, POOLED);
    weir_release(pool);
}

TEST(jobs_in_turn_hold_at_most_two_jobs_memory) {
    for (job_place place = NEW_STREAMS; place < PLACES; place++) {
        for (int keeps = 0; keeps < 2; keeps++) {
            check_jobs_in_turn(place, 1000, 1, keeps);
            check_jobs_in_turn(place, rig_is_gpu ? 20 : 6000, 1, keeps);
            check_jobs_in_turn(place, 30, 32, keeps);
        }
    }
}

/* The consumer's stream is always one batch behind. */
TEST(a_pipeline_holds_only_what_is_in_flight) {
    weir_resource *pool = make_pool(0);
    weir_stream s[2] = {rig_stream(), rig_stream()};
    for (int batch = 0; batch < 40; batch++) {
        rig_gate *gate = rig_stall(s[1]);
        for (int i = 0; i < 20; i++) {
            assert_ok(weir_free(pool, must_alloc(pool, 2 * MIB, s[0]), 2 * MIB, s[1]));
        }
        rig_open(gate);
        assert_ok(weir_stream_wait(s[1]));
    }
    assert_in_range(stats_of(pool).peak_held_bytes, 0, 64 * MIB);
    destroy_streams(s, 2);
    weir_release(pool);
}

/* Leaves the card full of the pool's idle memory. */
static void fill_the_card(weir_resource *pool) {
    enum { MOST = 4096 };
    static void *blocks[MOST];
    size_t count = 0;
    for (size_t bytes = 64 * GIB; bytes >= MIB; bytes /= 2) {
        while (count < MOST && weir_alloc(pool, bytes, NULL, &blocks[count]) == WEIR_OK) {
            count++;
        }
    }
    while (count > 0) {
        assert_ok(weir_free(pool, blocks[--count], WEIR_SIZE_UNKNOWN, NULL));
    }
    assert_in_range(device_free_bytes(), 0, 64 * MIB);
}

TEST(idle_memory_goes_to_whoever_in_weir_lacks_it) {
    weir_resource *pool = make_pool(0);
    weir_resource *others[] = {make_pool(0), make_cuda(), pool_over(make_cuda(), 0)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        fill_the_card(pool);
        void *ptr = must_alloc(others[i], GIB, NULL);
        rig_write(NULL, ptr, MIB, 1);
        assert_ok(weir_free(others[i], ptr, GIB, NULL));
        assert_true(stats_of(pool).held_bytes > 16 * GIB);
        weir_release(others[i]);
    }

    fill_the_card(pool);
    weir_policy policy = weir_exec_policy(NULL, pool);
    int *numbers = NULL;
    int64_t sum = 0;
    assert_ok(weir_new(policy, &numbers, 100000));
    assert_ok(weir_sequence(policy, numbers, 100000, 1, 1));
    assert_ok(weir_sort(policy, numbers, 100000, WEIR_DESCENDING));
    assert_ok(weir_reduce(policy, numbers, 100, WEIR_PLUS, 0, &sum));
    assert_int_equal(sum, 9995050);
    assert_ok(weir_delete(policy, numbers, 100000));
    weir_stream_pool *streams = NULL;
    assert_ok(weir_stream_pool_create(&(weir_stream_pool_options){.count = 200}, &streams));
    assert_ok(weir_stream_pool_destroy(streams));
    weir_release(pool);
}

TEST(a_limit_of_one_pool_takes_nothing_from_another) {
    weir_resource *pools[] = {make_pool(0), make_pool(8 * MIB)};
    void *refused = NULL;
    assert_ok(weir_free(pools[0], must_alloc(pools[0], GIB, NULL), GIB, NULL));
    assert_fails(weir_alloc(pools[1], 9 * MIB, NULL, &refused), WEIR_OUT_OF_MEMORY, "max_bytes");
    assert_int_equal(stats_of(pools[0]).held_bytes, GIB);
    weir_release(pools[0]);
    weir_release(pools[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(idle_memory_goes_to_whoever_in_weir_lacks_it),
        RIG_TEST(a_limit_of_one_pool_takes_nothing_from_another),
        RIG_TEST(small_survivors_pin_little),
        RIG_TEST(larger_survivors_pin_no_more_than_in_expandable_segments),
        RIG_TEST(a_pool_of_a_fixed_size_can_be_filled_to_the_last_byte),
        RIG_TEST(a_block_that_is_shrunk_to_a_scalar_pins_nothing_large),
        RIG_TEST(a_busy_stream_cuts_up_its_huge_block_and_does_not_grow),
        RIG_TEST(survivors_in_a_busy_huge_block_lie_together),
        RIG_TEST(jobs_in_turn_hold_at_most_two_jobs_memory),
        RIG_TEST(a_pipeline_holds_only_what_is_in_flight),
    };
    return RUN_ON_RIG(tests);
}
