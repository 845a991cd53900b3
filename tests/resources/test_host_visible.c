/* Memory that the CPU writes: it must never get a block that queued work still uses. */
#include <pthread.h>

#include "src/clock.h"
#include "tests/stacks.h"

#define BLOCK (4 * KIB)

/* Fills a block from the CPU, queues a read of it, and frees it on that stream. */
static void send(weir_resource *r, size_t bytes, weir_stream allocates, weir_stream reads,
                 uint8_t value) {
    void *ptr = must_alloc(r, bytes, allocates);
    rig_host_write(ptr, bytes, value);
    rig_expect(reads, ptr, bytes, value);
    assert_ok(weir_free(r, ptr, bytes, reads));
}

TEST(a_stalled_stream_keeps_its_blocks_and_then_reuses_them) {
    weir_resource *r = stack_from("pool initial_bytes=8MiB pinned");
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    wear_in(r, a);
    rig_stall(a);
    for (int i = 0; i < 400; i++) {
        send(r, BLOCK, i % 5 ? a : b, a, (uint8_t)i);
    }
    assert_no_faults();
    for (int i = 0; i < 100; i++) {
        send(r, 256 * KIB, a, a, (uint8_t)i);
        assert_ok(weir_stream_wait(a));
    }
    assert_int_equal(stats_of(r).peak_held_bytes, 8 * MIB);
    destroy_streams((weir_stream[]){a, b}, 2);
    assert_ok(weir_release(r));
}

TEST(a_full_pool_waits_for_its_resting_blocks) {
    static const char *const texts[] = {"pool max_bytes=2MiB initial_bytes=2MiB pinned",
                                        "pool max_bytes=2MiB initial_bytes=2MiB managed"};
    for (size_t i = 0; i < 2 * COUNT_OF(texts); i++) {
        weir_resource *r = stack_from(texts[i / 2]);
        weir_stream a = rig_stream();
        wear_in(r, a);
        send(r, 2 * MIB, a, a, 1);
        assert_no_faults();
        void *ptr = must_alloc(r, 2 * MIB, a);
        rig_host_write(ptr, BLOCK, 1);
        rig_delay(a);
        rig_expect(a, ptr, BLOCK, 1);
        assert_ok(weir_free(r, ptr, 2 * MIB, a));
        if (i % 2) {
            rig_stream_destroy(a);
            a = rig_stream();
        }
        send(r, 2 * MIB, a, a, 2);
        assert_no_faults();
        rig_stream_destroy(a);
        assert_ok(weir_release(r));
    }
}

static void *open_soon(void *gate) {
    sleep_ns(300 * MILLISECOND_NS);
    rig_open(gate);
    return NULL;
}

TEST(a_host_that_runs_ahead_of_its_stream_does_not_fill_the_machine) {
    weir_resource *r = stack_from("pool pinned");
    weir_stream a = rig_stream();
    pthread_t opener;
    assert_int_equal(pthread_create(&opener, NULL, open_soon, rig_stall(a)), 0);
    for (int i = 0; i < 64; i++) {
        void *ptr = must_alloc(r, 64 * MIB, a);
        rig_host_write(ptr, BLOCK, (uint8_t)i);
        rig_expect(a, ptr, BLOCK, (uint8_t)i);
        assert_ok(weir_free(r, ptr, 64 * MIB, a));
    }
    assert_int_equal(pthread_join(opener, NULL), 0);
    assert_in_range(stats_of(r).peak_held_bytes, 64 * MIB, 2 * GIB);
    rig_stream_destroy(a);
    assert_ok(weir_release(r));
}

TEST(a_shrunk_block_keeps_its_tail_from_the_cpu) {
    weir_resource *r = stack_from("pool initial_bytes=2MiB pinned");
    weir_stream a = rig_stream();
    void *ptr = must_alloc(r, 2 * BLOCK, a);
    rig_host_write((char *)ptr + BLOCK, BLOCK, 1);
    rig_delay(a);
    rig_expect(a, (char *)ptr + BLOCK, BLOCK, 1);
    assert_ok(weir_realloc(r, &ptr, 2 * BLOCK, BLOCK, a));
    send(r, BLOCK, a, a, 2);
    assert_ok(weir_free(r, ptr, BLOCK, a));
    rig_stream_destroy(a);
    assert_ok(weir_release(r));
}

TEST(a_graph_never_gets_one_block_twice) {
    weir_resource *r = stack_from("pool pinned");
    weir_stream a = rig_stream();
    rig_capture_begin(a, RIG_GLOBAL);
    send(r, BLOCK, a, a, 1);
    send(r, BLOCK, a, a, 2);
    rig_graph *graph = rig_capture_end(a);
    rig_launch(graph, a);
    rig_graph_destroy(graph);
    assert_no_faults();
    rig_await_graph_ends();
    rig_stream_destroy(a);
    assert_ok(weir_release(r));
}

TEST(a_retired_lane_keeps_its_resting_blocks_from_the_cpu) {
    weir_resource *r = stack_from("pool initial_bytes=2MiB max_bytes=2MiB pinned");
    weir_stream a = rig_stream();
    wear_in(r, a);
    assert_no_faults();
    void *ptr = must_alloc(r, BLOCK, a);
    rig_host_write(ptr, BLOCK, 1);
    rig_delay(a);
    rig_expect(a, ptr, BLOCK, 1);
    assert_ok(weir_free(r, ptr, BLOCK, a));
    rig_stream_destroy(a);
    for (int i = 0; i < 150; i++) {
        weir_stream b = rig_stream();
        send(r, 256, b, b, 2);
        assert_ok(weir_stream_wait(b));
        rig_stream_destroy(b);
    }
    send(r, 2 * MIB, NULL, NULL, 3);
    assert_ok(weir_release(r));
}

TEST(system_memory_needs_a_device_that_reaches_it) {
    weir_resource *r = NULL;
    if (!rig_reach_pageable(false)) {
        assert_fails(weir_system_create(NULL, &r), WEIR_UNSUPPORTED, "use pinned or managed");
    }
    if (rig_reach_pageable(true)) {
        assert_ok(weir_system_create(NULL, &r));
        rig_delay(NULL);
        send(r, BLOCK, NULL, NULL, 1);
        send(r, BLOCK, NULL, NULL, 2);
        assert_ok(weir_release(r));
    }
}

TEST(a_vector_whose_stream_is_gone_frees_safely) {
    static const char *const texts[] = {"pinned", "pool max_bytes=2MiB pinned"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        weir_resource *r = stack_from(texts[i]);
        weir_stream a = rig_stream();
        WEIR_VECTOR(uint8_t) v = {};
        assert_ok(weir_vector_resize(weir_exec_policy(a, r), &v, 2 * MIB, NULL));
        rig_delay(a);
        rig_write(a, v.data, 2 * MIB, 1);
        rig_stream_destroy(a);
        assert_ok(weir_vector_destroy(&v));
        send(r, 2 * MIB, NULL, NULL, 2);
        assert_ok(weir_release(r));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_stalled_stream_keeps_its_blocks_and_then_reuses_them),
        RIG_TEST(a_full_pool_waits_for_its_resting_blocks),
        RIG_TEST(a_host_that_runs_ahead_of_its_stream_does_not_fill_the_machine),
        RIG_TEST(a_shrunk_block_keeps_its_tail_from_the_cpu),
        RIG_TEST(a_graph_never_gets_one_block_twice),
        RIG_TEST(a_retired_lane_keeps_its_resting_blocks_from_the_cpu),
        RIG_TEST(system_memory_needs_a_device_that_reaches_it),
        RIG_TEST(a_vector_whose_stream_is_gone_frees_safely),
    };
    return RUN_ON_RIG(tests);
}
