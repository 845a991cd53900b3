/* Graph capture: the pool serves it, and keeps a graph's memory for as long as the graph lives. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/support.h"

static void end_graph(rig_graph *graph) {
    rig_graph_destroy(graph);
    assert_no_faults();
    rig_await_graph_ends();
}

typedef struct bystander {
    weir_resource *pool;
    weir_stream stream;
    atomic_bool stop, failed;
    atomic_int rounds;
} bystander;

/* Grows the pool, and makes it wait for the whole device. */
static void *use_the_pool(void *argument) {
    bystander *b = argument;
    while (!b->stop) {
        void *ptr = NULL;
        if (weir_alloc(b->pool, 100, b->stream, &ptr) != WEIR_OK ||
            weir_free(b->pool, ptr, 100, b->stream) != WEIR_OK ||
            weir_trim(b->pool, 0) != WEIR_OK) {
            b->failed = true;
        }
        b->rounds++;
    }
    return NULL;
}

TEST(a_capture_grows_the_pool_in_every_mode_beside_another_thread) {
    enum { COUNT = 1 << 21 };
    for (int i = 0; i < 6; i++) {
        weir_resource *pool = i < 3 ? make_pool(GIB) : pool_over(make_cuda(), GIB);
        weir_stream stream = rig_stream();
        weir_policy policy = weir_exec_policy_nosync(stream, pool);
        bystander other = {.pool = pool, .stream = rig_stream()};
        int64_t *total = NULL;
        assert_ok(weir_new(policy, &total, 1));
        wear_in(pool, other.stream);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, use_the_pool, &other), 0);

        rig_capture_begin(stream, (rig_capture_mode)(i % 3));
        int *numbers = NULL;
        assert_ok(weir_new(policy, &numbers, COUNT));
        assert_ok(weir_sequence(policy, numbers, COUNT, 1, 1));
        assert_ok(weir_reduce_into(policy, numbers, COUNT, WEIR_PLUS, 0, total));
        assert_ok(weir_delete(policy, numbers, COUNT));
        for (int seen = other.rounds; other.rounds < seen + 3;) {
            sched_yield();
        }
        rig_graph *graph = rig_capture_end(stream);
        other.stop = true;
        pthread_join(thread, NULL);
        assert_false(other.failed);

        int64_t sum = 0;
        rig_launch(graph, stream);
        rig_launch(graph, stream);
        assert_ok(weir_get(policy, total, 0, &sum));
        assert_int_equal(sum, (int64_t)COUNT * (COUNT + 1) / 2);
        assert_ok(weir_delete(policy, total, 1));
        end_graph(graph);
        rig_stream_destroy(stream);
        rig_stream_destroy(other.stream);
        weir_release(pool);
    }
}

/* Where the block is allocated and freed: 1 is inside the capture. */
static void check_graph_keeps_its_block(bool allocated_inside, bool freed_inside) {
    weir_resource *pool = make_pool(4 * MIB);
    weir_stream stream = rig_stream();
    void *p = allocated_inside ? NULL : must_alloc(pool, 2 * MIB, stream);
    rig_capture_begin(stream, RIG_GLOBAL);
    p = p ? p : must_alloc(pool, 2 * MIB, stream);
    rig_write(stream, p, 2 * MIB, 1);
    if (freed_inside) {
        assert_ok(weir_free(pool, p, 2 * MIB, stream));
    } else if (!allocated_inside) {
        assert_ok(weir_record_stream(pool, p, stream));
    }
    rig_graph *graph = rig_capture_end(stream);
    if (!freed_inside) {
        assert_ok(weir_free(pool, p, 2 * MIB, stream));
    }

    void *q = must_alloc(pool, 2 * MIB, stream);
    void *refused = NULL;
    assert_fails(weir_alloc(pool, 2 * MIB, stream, &refused), WEIR_OUT_OF_MEMORY, "");
    rig_write(stream, q, 2 * MIB, 2);
    rig_launch(graph, stream);
    rig_expect(stream, q, 2 * MIB, 2);
    assert_ok(weir_free(pool, q, 2 * MIB, stream));

    end_graph(graph);
    assert_ok(weir_free(pool, must_alloc(pool, 4 * MIB, stream), 4 * MIB, stream));
    rig_stream_destroy(stream);
    weir_release(pool);
}

TEST(a_graphs_blocks_are_its_own_until_it_is_destroyed) {
    for (int i = 0; i < 4; i++) {
        check_graph_keeps_its_block(i & 1, i & 2);
    }
}

TEST(a_capture_reuses_its_own_frees) {
    weir_resource *pool = make_pool(2 * MIB);
    weir_stream stream = rig_stream();
    rig_capture_begin(stream, RIG_GLOBAL);
    for (uint8_t i = 0; i < 10; i++) {
        void *p = must_alloc(pool, 2 * MIB, stream);
        rig_write(stream, p, 2 * MIB, i);
        assert_ok(weir_free(pool, p, 2 * MIB, stream));
    }
    end_graph(rig_capture_end(stream));
    rig_stream_destroy(stream);
    weir_release(pool);
}

TEST(a_capture_takes_no_memory_that_its_stream_still_uses) {
    weir_resource *pool = make_pool(GIB);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    void *p = must_alloc(pool, 2 * MIB, a);
    rig_delay(a);
    rig_write(a, p, 2 * MIB, 1);
    assert_ok(weir_free(pool, p, 2 * MIB, a));
    rig_capture_begin(a, RIG_GLOBAL);
    void *q = must_alloc(pool, 2 * MIB, a);
    rig_write(a, q, 2 * MIB, 2);
    rig_graph *graph = rig_capture_end(a);
    rig_launch(graph, b);
    assert_no_faults();
    rig_expect(b, q, 2 * MIB, 2);
    assert_ok(weir_free(pool, q, 2 * MIB, b));
    end_graph(graph);
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    weir_release(pool);
}

TEST(a_block_freed_in_a_capture_outlasts_earlier_work) {
    weir_resource *pool = make_pool(2 * MIB);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    void *p = must_alloc(pool, 2 * MIB, a);
    rig_delay(a);
    rig_write(a, p, 2 * MIB, 1);
    rig_capture_begin(a, RIG_GLOBAL);
    assert_ok(weir_free(pool, p, 2 * MIB, a));
    rig_graph_destroy(rig_capture_end(a));
    rig_await_graph_ends();
    void *q = must_alloc(pool, 2 * MIB, b);
    rig_write(b, q, 2 * MIB, 2);
    assert_no_faults();
    rig_expect(b, q, 2 * MIB, 2);
    assert_ok(weir_free(pool, q, 2 * MIB, b));
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    weir_release(pool);
}

TEST(branches_get_distinct_blocks_that_outlive_the_pools_handle) {
    size_t free_before = device_free_bytes();
    weir_resource *pool = make_pool(GIB);
    weir_stream streams[2] = {rig_stream(), rig_stream()};
    void *blocks[2];
    rig_capture_begin(streams[0], RIG_GLOBAL);
    rig_follow(streams[1], streams[0]);
    for (uint8_t i = 0; i < 2; i++) {
        blocks[i] = must_alloc(pool, 64 * MIB, streams[i]);
        rig_write(streams[i], blocks[i], 64 * MIB, i);
        rig_expect(streams[i], blocks[i], 64 * MIB, i);
        assert_ok(weir_free(pool, blocks[i], 64 * MIB, streams[i]));
    }
    rig_follow(streams[0], streams[1]);
    rig_graph *graph = rig_capture_end(streams[0]);
    assert_ptr_not_equal(blocks[0], blocks[1]);
    assert_ok(weir_release(pool));
    rig_launch(graph, streams[0]);
    end_graph(graph);

    weir_release(make_pool(2 * MIB));
    assert_true(device_free_bytes() + (32 * MIB) > free_before);
    rig_stream_destroy(streams[0]);
    rig_stream_destroy(streams[1]);
}

TEST(a_branch_with_a_dead_branchs_handle_is_a_stranger) {
    enum { BRANCHES = 4 };
    weir_resource *pool = make_pool(GIB);
    weir_stream streams[2] = {rig_stream(), rig_stream()};
    weir_stream branches[BRANCHES];
    void *blocks[BRANCHES];
    rig_capture_begin(streams[0], RIG_GLOBAL);
    rig_follow(streams[1], streams[0]); /* It stays at the fork. */
    for (int i = 0; i < BRANCHES; i++) {
        weir_stream branch = branches[i] = rig_stream();
        rig_follow(branch, streams[1]);
        for (int turn = 0; turn < 2; turn++) {
            void *p = must_alloc(pool, MIB, branch);
            assert_true(turn == 0 || p == blocks[i]);
            blocks[i] = p;
            rig_write(branch, p, MIB, (uint8_t)i);
            rig_expect(branch, p, MIB, (uint8_t)i);
            assert_ok(weir_free(pool, p, MIB, branch));
        }
        rig_follow(streams[0], branch);
        rig_stream_destroy(branch);
        assert_true(rig_is_gpu || branch == branches[0]);
        assert_true(i == 0 || blocks[i] != blocks[i - 1]);
    }
    rig_follow(streams[0], streams[1]);
    rig_graph *graph = rig_capture_end(streams[0]);
    rig_launch(graph, streams[0]);
    end_graph(graph);
    destroy_streams(streams, 2);
    weir_release(pool);
}

TEST(a_free_on_the_origin_does_not_take_a_new_branch_for_it) {
    weir_resource *pool = make_pool(GIB);
    weir_stream streams[2] = {rig_stream(), rig_stream()};
    void *p = NULL;
    rig_capture_begin(streams[0], RIG_GLOBAL);
    rig_follow(streams[1], streams[0]);
    for (uint8_t i = 0; i < 2; i++) {
        weir_stream branch = rig_stream();
        rig_follow(branch, streams[1]);
        assert_ok(weir_free_on_origin(pool, p, MIB, branch));
        p = must_alloc(pool, MIB, branch);
        rig_write(branch, p, MIB, i);
        rig_expect(branch, p, MIB, i);
        rig_follow(streams[0], branch);
        rig_stream_destroy(branch);
    }
    assert_ok(weir_free(pool, p, MIB, streams[0]));
    rig_follow(streams[0], streams[1]);
    rig_graph *graph = rig_capture_end(streams[0]);
    rig_launch(graph, streams[0]);
    end_graph(graph);
    destroy_streams(streams, 2);
    weir_release(pool);
}

TEST(each_stream_that_was_recorded_in_a_capture_holds_the_block) {
    weir_resource *pool = make_pool(GIB);
    weir_stream s[3] = {rig_stream(), rig_stream(), rig_stream()};
    void *p = must_alloc(pool, 2 * MIB, s[2]);
    rig_capture_begin(s[0], RIG_GLOBAL);
    rig_follow(s[1], s[0]);
    assert_ok(weir_record_stream(pool, p, s[0]));
    assert_ok(weir_record_stream(pool, p, s[1]));
    rig_follow(s[0], s[1]);
    end_graph(rig_capture_end(s[0]));
    rig_delay(s[1]);
    rig_write(s[1], p, 2 * MIB, 1);
    assert_ok(weir_free(pool, p, 2 * MIB, s[2]));
    assert_ok(weir_stream_wait(s[2]));
    p = must_alloc(pool, 2 * MIB, s[2]);
    rig_write(s[2], p, 2 * MIB, 2);
    assert_no_faults();
    rig_expect(s[2], p, 2 * MIB, 2);
    assert_ok(weir_free(pool, p, 2 * MIB, s[2]));
    destroy_streams(s, 3);
    weir_release(pool);
}

TEST(calls_that_must_wait_refuse_and_leave_the_capture_intact) {
    weir_resource *pool = make_pool(GIB);
    weir_resource *plain = make_cuda();
    weir_stream stream = rig_stream();
    weir_policy nosync = weir_exec_policy_nosync(stream, pool);
    int *d = NULL;
    int value = 0;
    void *block = must_alloc(plain, 100, stream);
    assert_ok(weir_new(nosync, &d, 10));
    rig_capture_begin(stream, RIG_GLOBAL);
    assert_fails(weir_sequence(weir_exec_policy(stream, pool), d, 10, 0, 1), WEIR_CAPTURING,
                 "no-sync");
    assert_fails(weir_reduce(nosync, d, 10, WEIR_PLUS, 0, &value), WEIR_CAPTURING, "_into");
    assert_fails(weir_get(nosync, d, 0, &value), WEIR_CAPTURING, "waits");
    assert_fails(weir_copy(nosync, &value, 1, d), WEIR_CAPTURING, "pinned");
    assert_fails(weir_policy_wait(nosync), WEIR_CAPTURING, "capture");
    assert_fails(weir_free(plain, block, 100, stream), WEIR_CAPTURING, "a pool can");
    assert_ok(weir_set(nosync, d, 3, &(int){42}));
    rig_graph *graph = rig_capture_end(stream);
    rig_launch(graph, stream);
    assert_ok(weir_get(nosync, d, 3, &value));
    assert_int_equal(value, 42);
    end_graph(graph);
    assert_ok(weir_free(plain, block, 100, stream));
    assert_ok(weir_delete(nosync, d, 10));
    rig_stream_destroy(stream);
    weir_release(plain);
    weir_release(pool);
}

TEST(the_legacy_stream_is_served_while_a_blocking_stream_captures) {
    weir_resource *pool = make_pool(4 * MIB);
    weir_stream stream = rig_blocking_stream();
    weir_stream other = rig_stream();
    void *p = must_alloc(pool, 2 * MIB, NULL);
    rig_delay(NULL);
    rig_write(NULL, p, 2 * MIB, 1);
    rig_capture_begin(stream, RIG_GLOBAL);
    assert_ok(weir_free(pool, p, 2 * MIB, NULL));
    assert_ok(weir_free(pool, must_alloc(pool, 100, NULL), 100, NULL));
    void *q = must_alloc(pool, 4 * MIB, other);
    rig_graph *graph = rig_capture_end(stream);
    rig_write(other, q, 4 * MIB, 2);
    end_graph(graph);
    rig_expect(other, q, 4 * MIB, 2);
    assert_ok(weir_free(pool, q, 4 * MIB, other));
    rig_stream_destroy(stream);
    rig_stream_destroy(other);
    weir_release(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_capture_grows_the_pool_in_every_mode_beside_another_thread),
        RIG_TEST(a_graphs_blocks_are_its_own_until_it_is_destroyed),
        RIG_TEST(a_capture_reuses_its_own_frees),
        RIG_TEST(a_capture_takes_no_memory_that_its_stream_still_uses),
        RIG_TEST(a_block_freed_in_a_capture_outlasts_earlier_work),
        RIG_TEST(branches_get_distinct_blocks_that_outlive_the_pools_handle),
        RIG_TEST(a_branch_with_a_dead_branchs_handle_is_a_stranger),
        RIG_TEST(a_free_on_the_origin_does_not_take_a_new_branch_for_it),
        RIG_TEST(each_stream_that_was_recorded_in_a_capture_holds_the_block),
        RIG_TEST(calls_that_must_wait_refuse_and_leave_the_capture_intact),
        RIG_TEST(the_legacy_stream_is_served_while_a_blocking_stream_captures),
    };
    return RUN_ON_RIG(tests);
}
