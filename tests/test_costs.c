/* What the pool spends, counted by the checking driver: host memory, fences and sanitizer calls. */
#include "tests/stacks.h"

TEST(a_live_block_takes_under_128_bytes_of_host_memory) {
    enum { COUNT = 1000000 };
    weir_resource *pool = make_pool(GIB);
    size_t before = rig_host_bytes();
    char *first = must_alloc(pool, 256, NULL);
    for (size_t i = 1; i < COUNT; i++) {
        assert_ptr_equal(must_alloc(pool, 256, NULL), first + (256 * i));
    }
    size_t each = (rig_host_bytes() - before) / COUNT;
    print_message("%zu bytes a block\n", each);
    assert_in_range(each, 1, 127);
    for (size_t i = 0; i < COUNT; i++) {
        assert_ok(weir_free(pool, first + (256 * i), 256, NULL));
    }
    weir_release(pool);
}

static void run_brief_streams(weir_resource *pool, int streams, int frees) {
    for (int i = 0; i < streams; i++) {
        weir_stream stream = rig_stream();
        for (int j = 0; j < frees; j++) {
            void *ptr = must_alloc(pool, 300 * KIB, stream);
            rig_write(stream, ptr, 300 * KIB, 1);
            assert_ok(weir_free(pool, ptr, 300 * KIB, stream));
        }
        rig_stream_destroy(stream);
    }
}

TEST(short_lived_streams_leave_everything_level) {
    for (int frees = 3; frees <= 300; frees *= 100) {
        weir_resource *pool = make_pool(8 * GIB);
        run_brief_streams(pool, 600, frees);
        size_t host_bytes = rig_host_bytes();
        size_t objects = rig_driver_objects();
        size_t held = stats_of(pool).held_bytes;
        run_brief_streams(pool, 1200, frees);
        assert_in_range(rig_host_bytes(), 0, host_bytes + MIB);
        assert_in_range(rig_driver_objects(), 0, objects + 32);
        assert_int_equal(stats_of(pool).held_bytes, held);
        weir_release(pool);
    }
}

TEST(many_lasting_streams_keep_their_lanes) {
    enum { STREAMS = 200, ROUNDS = 600 };
    weir_resource *pool = make_pool(8 * GIB);
    weir_stream streams[STREAMS];
    size_t fences = 0;
    for (int i = 0; i < STREAMS * ROUNDS; i++) {
        weir_stream stream = i < STREAMS ? streams[i] = rig_stream() : streams[i % STREAMS];
        fences = i == STREAMS * ROUNDS / 2 ? rig_fences() : fences;
        assert_ok(weir_free(pool, must_alloc(pool, 1000, stream), 1000, stream));
    }
    assert_in_range(rig_fences() - fences, 0, STREAMS * ROUNDS / 10);
    for (int i = 0; i < STREAMS; i++) {
        rig_stream_destroy(streams[i]);
    }
    weir_release(pool);
}

TEST(pairs_of_any_size_rarely_fence) {
    for (size_t bytes = 64; bytes <= GIB; bytes *= 64) {
        weir_resource *pool = make_pool(8 * GIB);
        size_t before = rig_fences();
        for (int i = 0; i < 10000; i++) {
            assert_ok(weir_free(pool, must_alloc(pool, bytes, NULL), bytes, NULL));
        }
        assert_in_range(rig_fences() - before, 1, 700);
        weir_release(pool);
    }
}

TEST(vectors_on_dead_streams_do_not_fill_the_card) {
    weir_resource *pool = make_pool(64 * MIB);
    for (int i = 0; i < 40; i++) {
        WEIR_VECTOR(char) v = {};
        weir_stream stream = rig_stream();
        assert_ok(weir_vector_resize(weir_exec_policy_nosync(stream, pool), &v, 2 * MIB, NULL));
        rig_write(stream, v.data, v.size, 1);
        rig_stream_destroy(stream);
        assert_ok(weir_vector_destroy(&v));
    }
    assert_in_range(stats_of(pool).peak_held_bytes, 0, 24 * MIB);
    weir_release(pool);
}

TEST(the_sanitizer_sees_overruns_and_use_after_free) {
    rig_sanitize(true);
    weir_resource *pool = make_pool(GIB);
    weir_stream stream = rig_stream();
    for (size_t bytes = 100; bytes <= 256; bytes += 156) {
        char *ptr = must_alloc(pool, bytes, stream);
        char *next = must_alloc(pool, bytes, stream);
        rig_write(stream, ptr, bytes, 1);
        assert_no_faults();
        rig_write(stream, ptr + bytes, 1, 1);
        assert_non_null(strstr(rig_finish(), "outside a block"));
        assert_ok(weir_free(pool, ptr, bytes, stream));
        rig_write(stream, ptr, 1, 1);
        assert_non_null(strstr(rig_finish(), "outside a block"));
        assert_ok(weir_free(pool, next, bytes, stream));
    }

    rig_capture_begin(stream, RIG_GLOBAL);
    void *captured = must_alloc(pool, 100, stream);
    rig_write(stream, captured, 100, 1);
    assert_ok(weir_free(pool, captured, 100, stream));
    rig_graph *graph = rig_capture_end(stream);
    rig_launch(graph, stream);
    rig_graph_destroy(graph);
    rig_stream_destroy(stream);
    weir_release(pool);
    rig_sanitize(false);
}

TEST(no_peer_access_keeps_other_devices_out) {
    weir_resource *pool = NULL;
    assert_ok(
        weir_pool_create(NULL, &(weir_pool_options){.max_bytes = GIB, .no_peer_access = 1}, &pool));
    void *ptr = must_alloc(pool, 100, NULL);
    rig_set_device(1);
    rig_write(NULL, ptr, 100, 1);
    rig_set_device(0);
    assert_non_null(strstr(rig_finish(), "illegal access"));
    assert_ok(weir_free(pool, ptr, 100, NULL));
    weir_release(pool);
}

TEST(streams_that_are_first_used_late_leave_nothing_behind) {
    weir_resource *pool = make_pool(GIB);
    size_t early_objects = 0;
    for (int round = 0; round < 60; round++) {
        weir_stream late = rig_stream();
        for (int i = 0; i <= 150; i++) {
            weir_stream stream = i < 150 ? rig_stream() : late;
            assert_ok(weir_free(pool, must_alloc(pool, 100, stream), 100, stream));
            rig_stream_destroy(stream);
        }
        assert_no_faults();
        early_objects = round == 5 ? rig_driver_objects() : early_objects;
    }
    assert_in_range(rig_driver_objects(), 1, early_objects + 16);
    weir_release(pool);
}

TEST(libraries_that_keep_taking_each_others_memory_stop_waiting) {
    weir_resource *pool = make_pool(0);
    size_t before = rig_device_waits();
    for (weir_library turn = 0; turn < 2000; turn++) {
        void *ptr = NULL;
        assert_ok(weir_library_alloc(pool, 1 + (turn % 2), 64 * MIB, 1, NULL, &ptr));
        assert_ok(weir_library_free(pool, 1 + (turn % 2), ptr, 64 * MIB, NULL));
    }
    assert_in_range(rig_device_waits() - before, 1, 20);
    assert_in_range(stats_of(pool).held_bytes, 0, 200 * MIB);
    weir_release(pool);
}

TEST(blocks_that_always_pass_to_a_consumer_soon_need_no_event) {
    weir_resource *pool = make_pool(GIB);
    weir_stream s[2] = {rig_stream(), rig_stream()};
    wear_in(pool, s[0]);
    wear_in(pool, s[1]);
    size_t before = rig_fences();
    for (int i = 0; i < 5000; i++) {
        assert_ok(weir_free(pool, must_alloc(pool, 256, s[0]), 256, s[1]));
    }
    assert_in_range(rig_fences() - before, 0, 200);
    destroy_streams(s, 2);
    weir_release(pool);
}

TEST(a_pool_frees_after_a_kernels_fault) {
    weir_resource *pool = make_pool(GIB);
    weir_stream stream = rig_stream();
    void *blocks[] = {must_alloc(pool, 1, stream), must_alloc(pool, 1, stream)};
    assert_ok(weir_record_stream(pool, blocks[1], NULL));
    rig_break_device(true);
    weir_status statuses[] = {weir_free(pool, blocks[0], 1, stream),
                              weir_free_on_origin(pool, blocks[1], 1, NULL)};
    rig_break_device(false);
    assert_true(statuses[0] == WEIR_OK && statuses[1] == WEIR_OK);
    assert_int_equal(stats_of(pool).live_blocks, 0);
    rig_stream_destroy(stream);
    weir_release(pool);
}

TEST(small_pinned_blocks_share_their_queries) {
    enum { PAIRS = 20000 };
    static const char *const texts[] = {"pool pinned", "pool initial_bytes=64MiB pinned"};
    for (size_t i = 0; i < 2 * COUNT_OF(texts); i++) {
        weir_resource *pool = stack_from(texts[i / 2]);
        weir_stream stream = rig_stream();
        size_t bytes = i % 2 ? 64 * KIB : 4 * KIB;
        size_t before = rig_queries();
        for (int pair = 0; pair < PAIRS; pair++) {
            assert_ok(weir_free(pool, must_alloc(pool, bytes, stream), bytes, stream));
        }
        assert_in_range(rig_queries() - before, 1, PAIRS / 10);
        rig_stream_destroy(stream);
        weir_release(pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_live_block_takes_under_128_bytes_of_host_memory),
        RIG_TEST(short_lived_streams_leave_everything_level),
        RIG_TEST(many_lasting_streams_keep_their_lanes),
        RIG_TEST(pairs_of_any_size_rarely_fence),
        RIG_TEST(small_pinned_blocks_share_their_queries),
        RIG_TEST(vectors_on_dead_streams_do_not_fill_the_card),
        RIG_TEST(the_sanitizer_sees_overruns_and_use_after_free),
        RIG_TEST(no_peer_access_keeps_other_devices_out),
        RIG_TEST(streams_that_are_first_used_late_leave_nothing_behind),
        RIG_TEST(libraries_that_keep_taking_each_others_memory_stop_waiting),
        RIG_TEST(blocks_that_always_pass_to_a_consumer_soon_need_no_event),
        RIG_TEST(a_pool_frees_after_a_kernels_fault),
    };
    return RUN_ON_RIG(tests);
}
