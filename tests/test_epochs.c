/*
 * Memory stays busy through each way that it can take inside the pool. The checking driver sees the
 * race whenever a new owner's write is not ordered behind the old one's.
 */
#include "tests/stacks.h"

typedef struct scene {
    weir_resource *pool;
    weir_stream a, b, c;
} scene;

static scene begin(const char *text) {
    return (scene){stack_from(text), rig_stream(), rig_stream(), rig_stream()};
}

/* The last stream writes a new block, while all earlier work is still running. */
static void end_with_a_write(scene s, size_t bytes, weir_stream stream) {
    void *ptr = must_alloc(s.pool, bytes, stream);
    rig_write(stream, ptr, bytes, 9);
    assert_no_faults();
    assert_ok(weir_free(s.pool, ptr, bytes, stream));
    assert_ok(weir_pool_check(s.pool));
    destroy_streams((weir_stream[]){s.a, s.b, s.c}, 3);
    weir_release(s.pool);
}

static void write_and_free(scene s, size_t bytes, weir_stream stream) {
    void *ptr = must_alloc(s.pool, bytes, stream);
    rig_write(stream, ptr, bytes, 1);
    assert_ok(weir_free(s.pool, ptr, bytes, stream));
}

/* Frees until the lane is no longer eager, and has no credit left for a fence. */
static void tire_out(scene s, size_t bytes, weir_stream stream) {
    for (int i = 0; i < 6000; i++) {
        write_and_free(s, bytes, stream);
    }
    for (size_t fences = rig_fences(), i = 0; fences == rig_fences() && i < 100; i++) {
        write_and_free(s, bytes, stream);
    }
}

TEST(a_retired_lanes_live_block_remembers_the_work_before_it) {
    scene s = begin("pool");
    tire_out(s, 2 * MIB, s.a);
    assert_no_faults();
    rig_delay(s.a);
    write_and_free(s, 2 * MIB, s.a);
    void *unused = must_alloc(s.pool, 2 * MIB, s.a);
    for (int i = 0; i < 200; i++) {
        weir_stream brief = rig_stream();
        assert_ok(weir_free(s.pool, must_alloc(s.pool, 1, brief), 1, brief));
        rig_stream_destroy(brief);
    }
    assert_ok(weir_free_sync(s.pool, unused, 2 * MIB));
    end_with_a_write(s, 2 * MIB, s.b);
}

TEST(a_stream_wait_takes_only_what_its_fence_covers) {
    scene s = begin("pool max_bytes=2MiB");
    rig_delay(s.a);
    tire_out(s, 2 * MIB, s.a);
    write_and_free(s, 2 * MIB, s.a);
    end_with_a_write(s, 2 * MIB, s.b);
}

TEST(what_a_small_tier_borrows_stays_busy) {
    scene s = begin("pool max_bytes=2MiB");
    rig_delay(s.a);
    write_and_free(s, 2 * MIB, s.a);
    assert_ok(weir_free_sync(s.pool, must_alloc(s.pool, 100, s.a), 100));
    end_with_a_write(s, 100, s.b);
}

TEST(what_growth_builds_on_stays_busy) {
    for (size_t bytes = 128; bytes <= 2 * MIB; bytes *= 16384) {
        scene s = begin("pool max_bytes=16MiB");
        rig_delay(s.a);
        write_and_free(s, bytes, s.a);
        assert_ok(weir_free_sync(s.pool, must_alloc(s.pool, 4 * MIB, s.a), 4 * MIB));
        end_with_a_write(s, 4 * MIB, s.b);
    }
}

TEST(one_recorded_stream_does_not_get_what_another_still_uses) {
    scene s = begin("pool");
    void *ptr = NULL;
    assert_ok(weir_alloc_sync(s.pool, 2 * MIB, &ptr));
    rig_stall(s.b);
    rig_stall(s.c);
    rig_write(s.c, ptr, 2 * MIB, 1);
    assert_ok(weir_record_stream(s.pool, ptr, s.b));
    assert_ok(weir_record_stream(s.pool, ptr, s.c));
    assert_ok(weir_free_sync(s.pool, ptr, 2 * MIB));
    end_with_a_write(s, 2 * MIB, s.b);
}

TEST(the_freeing_stream_gets_a_block_only_behind_its_earlier_work) {
    scene s = begin("pool");
    rig_stall(s.a);
    write_and_free(s, 2 * MIB, s.a);
    void *unused = must_alloc(s.pool, 2 * MIB, s.a);
    rig_stall(s.b);
    assert_ok(weir_free(s.pool, unused, 2 * MIB, s.b));
    end_with_a_write(s, 2 * MIB, s.b);
}

TEST(the_freeing_stream_gets_a_block_that_came_idle_at_once) {
    scene s = begin("pool");
    void *ptr = must_alloc(s.pool, 2 * MIB, s.a);
    rig_stall(s.b);
    rig_write(s.b, ptr, 2 * MIB, 1);
    assert_ok(weir_free(s.pool, ptr, 2 * MIB, s.b));
    assert_ptr_equal(must_alloc(s.pool, 2 * MIB, s.b), ptr);
    assert_ok(weir_free_sync(s.pool, ptr, 2 * MIB));
    end_with_a_write(s, 2 * MIB, s.c);
}

TEST(a_free_on_the_origin_ignores_an_open_lane_of_the_current_stream) {
    scene s = begin("pool");
    write_and_free(s, 1, s.a);
    void *ptr = must_alloc(s.pool, 2 * MIB, s.a);
    write_and_free(s, 1, s.b);
    write_and_free(s, 1, s.a);
    rig_stall(s.a);
    rig_write(s.a, ptr, 2 * MIB, 1);
    assert_ok(weir_free_on_origin(s.pool, ptr, 2 * MIB, s.b));
    end_with_a_write(s, 2 * MIB, s.c);
}

TEST(a_pinned_block_is_pending_after_a_slow_free_too) {
    scene s = begin("pool pinned");
    void *ptr = must_alloc(s.pool, 2 * MIB, s.a);
    rig_stall(s.a);
    rig_write(s.a, ptr, 2 * MIB, 1);
    stats_of(s.pool); /* This closes the lane. */
    assert_ok(weir_free(s.pool, ptr, 2 * MIB, s.a));
    ptr = must_alloc(s.pool, 2 * MIB, s.a);
    rig_host_write(ptr, 2 * MIB, 2);
    assert_ok(weir_free(s.pool, ptr, 2 * MIB, s.a));
    end_with_a_write(s, 2 * MIB, s.b);
}

TEST(the_ends_that_a_moved_block_leaves_stay_busy) {
    scene s = begin("pool max_bytes=1GiB");
    void *before = must_alloc(s.pool, MIB, s.a);
    void *ptr = must_alloc(s.pool, 20 * MIB, s.a);
    void *behind = must_alloc(s.pool, 3 * MIB, s.a);
    rig_delay(s.a);
    rig_write(s.a, ptr, 20 * MIB, 1);
    assert_ok(weir_realloc(s.pool, &ptr, 20 * MIB, 41 * MIB, s.a));
    assert_ok(weir_free_sync(s.pool, before, MIB));
    assert_ok(weir_free_sync(s.pool, behind, 3 * MIB));
    assert_ok(weir_free(s.pool, ptr, 41 * MIB, s.a));
    end_with_a_write(s, 2 * MIB, s.b);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_retired_lanes_live_block_remembers_the_work_before_it),
        RIG_TEST(a_stream_wait_takes_only_what_its_fence_covers),
        RIG_TEST(what_a_small_tier_borrows_stays_busy),
        RIG_TEST(what_growth_builds_on_stays_busy),
        RIG_TEST(one_recorded_stream_does_not_get_what_another_still_uses),
        RIG_TEST(the_freeing_stream_gets_a_block_only_behind_its_earlier_work),
        RIG_TEST(the_freeing_stream_gets_a_block_that_came_idle_at_once),
        RIG_TEST(a_free_on_the_origin_ignores_an_open_lane_of_the_current_stream),
        RIG_TEST(a_pinned_block_is_pending_after_a_slow_free_too),
        RIG_TEST(the_ends_that_a_moved_block_leaves_stay_busy),
    };
    return RUN_ON_RIG(tests);
}
