/* The pool hands no memory to a stream while another may still use it. */
#include "tests/per_thread.h"
#include "tests/stacks.h"

#define ROOM (16 * MIB)

/* Allocates a block, and frees it behind a stalled write. */
static void *free_behind_a_stall(weir_resource *pool, size_t bytes, weir_stream stream,
                                 rig_gate **gate) {
    void *p = must_alloc(pool, bytes, stream);
    *gate = rig_stall(stream);
    rig_write(stream, p, bytes, 1);
    assert_ok(weir_free(pool, p, bytes, stream));
    return p;
}

/* Writes a new block, lets all work end, and checks that the data is there. */
static void *assert_new_data_survives(weir_resource *pool, size_t bytes, weir_stream stream) {
    void *q = must_alloc(pool, bytes, stream);
    rig_write(stream, q, bytes, 2);
    assert_no_faults();
    rig_expect(stream, q, bytes, 2);
    assert_ok(weir_free(pool, q, bytes, stream));
    return q;
}

TEST(a_new_stream_with_an_old_handle_is_a_stranger) {
    for (int worn_in = 0; worn_in < 2; worn_in++) {
        weir_resource *pool = make_pool(GIB);
        weir_stream a = rig_stream();
        rig_gate *gate = NULL;
        if (worn_in) {
            wear_in(pool, a);
        }
        void *p = free_behind_a_stall(pool, 4 * KIB, a, &gate);
        rig_stream_destroy(a);
        weir_stream b = rig_stream();
        assert_true(rig_is_gpu || a == b);
        assert_ptr_not_equal(assert_new_data_survives(pool, 4 * KIB, b), p);
        rig_stream_destroy(b);
        weir_release(pool);
    }
}

TEST(what_a_dead_stream_left_unfenced_comes_back_after_a_device_wait) {
    weir_resource *pool = make_pool(ROOM);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    rig_gate *gate = NULL;
    wear_in(pool, a);
    free_behind_a_stall(pool, 4 * KIB, a, &gate);
    rig_stream_destroy(a);
    rig_leave_ajar(gate);
    assert_new_data_survives(pool, ROOM, b);
    rig_stream_destroy(b);
    weir_release(pool);
}

TEST(a_block_freed_on_its_origin_is_that_streams_alone_at_once) {
    for (int recorded = 0; recorded < 2; recorded++) {
        weir_resource *pool = make_pool(GIB);
        weir_stream streams[2] = {rig_stream(), rig_stream()};
        wear_in(pool, streams[1]);
        void *p = must_alloc(pool, ROOM, streams[0]);
        rig_stall(streams[0]);
        rig_write(streams[0], p, ROOM, 1);
        assert_ok(recorded ? weir_record_stream(pool, p, streams[1]) : WEIR_OK);
        assert_ok(weir_free_on_origin(pool, p, ROOM, streams[1]));
        assert_ok(weir_stream_wait(streams[1]));
        void *other = must_alloc(pool, ROOM, streams[1]);
        rig_write(streams[1], other, ROOM, 2);
        assert_ptr_equal(assert_new_data_survives(pool, ROOM, streams[0]), p);
        assert_ok(weir_free(pool, other, ROOM, streams[1]));
        destroy_streams(streams, 2);
        weir_release(pool);
    }
}

TEST(busy_memory_passes_on_behind_a_stream_wait) {
    weir_resource *pool = make_pool(ROOM);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    weir_stream c = rig_stream();
    rig_gate *gate = NULL;
    void *p = free_behind_a_stall(pool, ROOM, a, &gate);
    void *refused = NULL;
    assert_fails(weir_alloc(pool, 2 * ROOM, b, &refused), WEIR_OUT_OF_MEMORY, "max_bytes");
    /* B takes all of it and uses a little, so C gets it at second hand. The host never waits. */
    assert_ok(weir_free(pool, must_alloc(pool, 100, b), 100, b));
    assert_ptr_equal(assert_new_data_survives(pool, ROOM, c), p);
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    rig_stream_destroy(c);
    weir_release(pool);
}

TEST(what_is_left_of_busy_memory_stays_busy) {
    weir_resource *pool = make_pool(2 * MIB);
    weir_stream streams[3] = {rig_stream(), rig_stream(), rig_stream()};
    rig_gate *gate = NULL;
    free_behind_a_stall(pool, 2 * MIB, streams[0], &gate);
    void *first = must_alloc(pool, 100, streams[1]);
    assert_new_data_survives(pool, 100, streams[2]);
    assert_ok(weir_free(pool, first, 100, streams[1]));
    destroy_streams(streams, 3);
    weir_release(pool);
}

TEST(a_stalled_stream_has_passed_none_of_its_fences) {
    weir_resource *pool = make_pool(GIB);
    weir_stream streams[2] = {rig_stream(), rig_stream()};
    void *blocks[2] = {must_alloc(pool, 2 * MIB, streams[0]),
                       must_alloc(pool, 2 * MIB, streams[0])};
    rig_stall(streams[0]);
    for (int i = 0; i < 2; i++) {
        rig_write(streams[0], blocks[i], 2 * MIB, 1);
        assert_ok(weir_free(pool, blocks[i], 2 * MIB, streams[0]));
    }
    assert_ptr_not_equal(assert_new_data_survives(pool, 2 * MIB, streams[1]), blocks[0]);
    destroy_streams(streams, 2);
    weir_release(pool);
}

TEST(a_block_freed_on_another_stream_follows_that_one) {
    weir_resource *pool = make_pool(GIB);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    wear_in(pool, a);
    wear_in(pool, b);
    void *p = must_alloc(pool, MIB, a);
    rig_follow(b, a);
    rig_stall(b);
    rig_write(b, p, MIB, 1);
    assert_ok(weir_free(pool, p, MIB, b));
    assert_ptr_not_equal(assert_new_data_survives(pool, MIB, a), p);
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    weir_release(pool);
}

TEST(an_old_fence_frees_only_what_came_before_it) {
    weir_resource *pool = make_pool(GIB);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    void *early = must_alloc(pool, 2 * MIB, a);
    void *late = must_alloc(pool, 2 * MIB, a);
    assert_ok(weir_free(pool, early, 2 * MIB, a));
    assert_ok(weir_stream_wait(a));
    rig_stall(a);
    rig_write(a, late, 2 * MIB, 1);
    assert_ok(weir_free(pool, late, 2 * MIB, a));
    void *first = must_alloc(pool, 2 * MIB, b);
    assert_ptr_equal(first, early);
    assert_ptr_not_equal(assert_new_data_survives(pool, 2 * MIB, b), late);
    assert_ok(weir_free(pool, first, 2 * MIB, b));
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    weir_release(pool);
}

typedef struct leaver {
    weir_resource *pool;
    bool by_zero;
    void *block;
    weir_status status;
} leaver;

static void *free_and_exit(void *argument) {
    leaver *l = argument;
    weir_stream stream = WEIR_STREAM_PER_THREAD;
    l->status = l->by_zero ? per_thread_alloc(l->pool, MIB, &l->block)
                           : weir_alloc(l->pool, MIB, stream, &l->block);
    if (l->status == WEIR_OK) {
        rig_delay(stream);
        rig_write(stream, l->block, MIB, 1);
        l->status = l->by_zero ? per_thread_free(l->pool, l->block, MIB)
                               : weir_free(l->pool, l->block, MIB, stream);
    }
    return NULL;
}

TEST(each_thread_has_its_own_per_thread_stream) {
    for (int by_zero = 0; by_zero < 2; by_zero++) {
        leaver l = {.pool = make_pool(GIB), .by_zero = by_zero};
        assert_ptr_equal(per_thread_policy(l.pool).stream, WEIR_STREAM_PER_THREAD);
        run_in_thread(free_and_exit, &l);
        assert_ok(l.status);
        assert_new_data_survives(l.pool, MIB, WEIR_STREAM_PER_THREAD);
        weir_release(l.pool);
    }
}

static void *use_on_own_stream(void *argument) {
    leaver *l = argument;
    l->status = weir_record_stream(l->pool, l->block, WEIR_STREAM_PER_THREAD);
    rig_delay(WEIR_STREAM_PER_THREAD);
    rig_write(WEIR_STREAM_PER_THREAD, l->block, 2 * MIB, 1);
    return NULL;
}

TEST(another_threads_recorded_default_stream_is_not_ours) {
    leaver l = {.pool = make_pool(2 * MIB)};
    assert_ok(weir_alloc_sync(l.pool, 2 * MIB, &l.block));
    run_in_thread(use_on_own_stream, &l);
    assert_ok(l.status);
    assert_ok(weir_free(l.pool, l.block, 2 * MIB, WEIR_STREAM_PER_THREAD));
    assert_new_data_survives(l.pool, 2 * MIB, WEIR_STREAM_PER_THREAD);
    weir_release(l.pool);
}

TEST(a_full_pool_waits_for_a_sync_block) {
    weir_resource *pool = make_pool(ROOM);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    rig_gate *gate = NULL;
    rig_gate *unrelated = rig_stall(b);
    void *p = free_behind_a_stall(pool, ROOM, a, &gate);
    rig_leave_ajar(gate);
    void *q = NULL;
    assert_ok(weir_alloc_sync(pool, ROOM, &q)); /* It waits for A's fence, not for the device. */
    assert_ptr_equal(p, q);
    rig_open(unrelated);
    rig_write(b, q, ROOM, 2);
    assert_ok(weir_free(pool, q, ROOM, b));
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    weir_release(pool);
}

TEST(a_full_pool_waits_for_a_recorded_stream) {
    weir_resource *pool = make_pool(ROOM);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    void *p = must_alloc(pool, ROOM, a);
    rig_follow(b, a);
    assert_ok(weir_record_stream(pool, p, b));
    rig_delay(b);
    rig_write(b, p, ROOM, 1);
    assert_ok(weir_free(pool, p, ROOM, a));
    assert_new_data_survives(pool, ROOM, a);
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    weir_release(pool);
}

TEST(the_cpu_gets_pinned_memory_only_when_it_is_idle) {
    weir_resource *pool = stack_from("pool pinned");
    weir_stream a = rig_stream();
    void *p = must_alloc(pool, 4 * KIB, a);
    rig_host_write(p, 4 * KIB, 1);
    rig_stall(a);
    rig_expect(a, p, 4 * KIB, 1);
    assert_ok(weir_free(pool, p, 4 * KIB, a));
    void *q = must_alloc(pool, 4 * KIB, a);
    rig_host_write(q, 4 * KIB, 2);
    assert_no_faults();
    assert_ok(weir_free(pool, q, 4 * KIB, a));
    rig_stream_destroy(a);
    weir_release(pool);
}

TEST(with_room_streams_stay_independent) {
    weir_resource *pool = make_pool(GIB);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    rig_gate *gate = NULL;
    free_behind_a_stall(pool, ROOM, a, &gate);
    void *q = must_alloc(pool, ROOM, b);
    rig_write(b, q, ROOM, 2);
    assert_ok(weir_stream_wait(b));
    assert_ok(weir_free(pool, q, ROOM, b));
    assert_no_faults();
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    weir_release(pool);
}

TEST(trim_and_release_wait_for_slow_writes) {
    for (int i = 0; i < 8; i++) {
        weir_resource *pool = i & 1 ? pool_over(make_pool(GIB), GIB) : make_pool(GIB);
        weir_stream a = rig_stream();
        rig_gate *gate = NULL;
        if (i & 2) {
            wear_in(pool, a);
        }
        free_behind_a_stall(pool, MIB, a, &gate);
        rig_leave_ajar(gate);
        if (i & 4) {
            assert_ok(weir_trim(pool, 0));
            assert_int_equal(stats_of(pool).held_bytes, 0);
        }
        assert_ok(weir_release(pool));
        assert_no_faults();
        rig_stream_destroy(a);
    }
}

TEST(pages_move_only_when_they_are_idle) {
    weir_resource *pool = make_pool(ROOM);
    weir_stream a = rig_stream();
    void *blocks[4];
    for (int i = 0; i < 4; i++) {
        blocks[i] = must_alloc(pool, ROOM / 4, a);
    }
    rig_delay(a);
    for (int i = 0; i < 4; i += 2) {
        rig_write(a, blocks[i], ROOM / 4, 1);
        assert_ok(weir_free(pool, blocks[i], ROOM / 4, a));
    }
    assert_new_data_survives(pool, ROOM / 2, a);
    assert_ok(weir_free(pool, blocks[1], ROOM / 4, a));
    assert_ok(weir_free(pool, blocks[3], ROOM / 4, a));
    rig_stream_destroy(a);
    weir_release(pool);
}

TEST(moving_pages_passes_over_busy_ones_and_waits_for_no_other_stream) {
    static const size_t sizes[] = {2 * MIB, 2 * MIB, 4 * MIB, 2 * MIB, 4 * MIB, 2 * MIB};
    for (int busy = 0; busy < 2; busy++) {
        weir_resource *pool = make_pool(ROOM);
        weir_stream streams[2] = {rig_stream(), rig_stream()};
        weir_stream a = streams[0];
        void *blocks[COUNT_OF(sizes)];
        if (!busy) {
            /* A lane that is neither eager nor in credit leaves even large frees unfenced. */
            for (int i = 0; i < 6000; i++) {
                assert_ok(weir_free(pool, must_alloc(pool, ROOM, a), ROOM, a));
            }
        }
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            blocks[i] = must_alloc(pool, sizes[i], a);
        }
        for (size_t i = 2; i <= 4; i += 2) {
            assert_ok(busy ? weir_free_sync(pool, blocks[i], sizes[i])
                           : weir_free(pool, blocks[i], sizes[i], a));
        }
        rig_stall(streams[busy ? 0 : 1]);
        rig_write(a, blocks[0], sizes[0], 1);
        assert_ok(weir_free(pool, blocks[0], sizes[0], a));
        assert_new_data_survives(pool, 6 * MIB, a);
        for (size_t i = 1; i < COUNT_OF(sizes); i += 2) {
            assert_ok(weir_free(pool, blocks[i], sizes[i], a));
        }
        destroy_streams(streams, 2);
        weir_release(pool);
    }
}

TEST(a_retired_lane_keeps_its_busy_memory_from_reuse) {
    weir_resource *pool = make_pool(GIB);
    weir_stream a = rig_stream();
    rig_gate *gate = NULL;
    wear_in(pool, a);
    void *kept = must_alloc(pool, 100, a);
    void *p = free_behind_a_stall(pool, 4 * KIB, a, &gate);
    /* A stalled stream on a GPU holds up those that share its queue, so these launch nothing. */
    for (int i = 0; i < 200; i++) {
        weir_stream brief = rig_stream();
        void *q = must_alloc(pool, 4 * KIB, brief);
        assert_ptr_not_equal(q, p);
        assert_ok(weir_free(pool, q, 4 * KIB, brief));
        rig_stream_destroy(brief);
    }
    rig_leave_ajar(gate);
    assert_ok(weir_free(pool, kept, 100, a));
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 0);
    rig_stream_destroy(a);
    weir_release(pool);
}

TEST(pools_on_two_devices_leave_the_current_one_alone) {
    int devices = 0;
    assert_ok(weir_get_device_count(&devices));
    if (devices < 2) {
        skip();
    }
    for (int own = 0; own < 2; own++) {
        weir_resource *pool = NULL;
        rig_set_device(own);
        weir_stream native = rig_stream();
        rig_set_device(1 - own);
        weir_stream peer = rig_stream();
        assert_ok(weir_pool_create(
            NULL, &(weir_pool_options){.device = WEIR_DEVICE(own), .max_bytes = ROOM}, &pool));
        rig_gate *gate = NULL;
        wear_in(pool, peer);
        free_behind_a_stall(pool, 4 * KIB, peer, &gate);
        rig_leave_ajar(gate);
        assert_new_data_survives(pool, ROOM, native);
        assert_new_data_survives(pool, ROOM, NULL);
        assert_fails(weir_set_default_resource(pool), WEIR_INVALID_ARGUMENT, "device");
        assert_ok(weir_release(pool));
        assert_int_equal(rig_current_device(), 1 - own);
        rig_stream_destroy(native);
        rig_stream_destroy(peer);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_new_stream_with_an_old_handle_is_a_stranger),
        RIG_TEST(what_a_dead_stream_left_unfenced_comes_back_after_a_device_wait),
        RIG_TEST(a_block_freed_on_its_origin_is_that_streams_alone_at_once),
        RIG_TEST(busy_memory_passes_on_behind_a_stream_wait),
        RIG_TEST(what_is_left_of_busy_memory_stays_busy),
        RIG_TEST(a_stalled_stream_has_passed_none_of_its_fences),
        RIG_TEST(a_block_freed_on_another_stream_follows_that_one),
        RIG_TEST(an_old_fence_frees_only_what_came_before_it),
        RIG_TEST(each_thread_has_its_own_per_thread_stream),
        RIG_TEST(another_threads_recorded_default_stream_is_not_ours),
        RIG_TEST(a_full_pool_waits_for_a_sync_block),
        RIG_TEST(a_full_pool_waits_for_a_recorded_stream),
        RIG_TEST(the_cpu_gets_pinned_memory_only_when_it_is_idle),
        RIG_TEST(with_room_streams_stay_independent),
        RIG_TEST(trim_and_release_wait_for_slow_writes),
        RIG_TEST(pages_move_only_when_they_are_idle),
        RIG_TEST(moving_pages_passes_over_busy_ones_and_waits_for_no_other_stream),
        RIG_TEST(a_retired_lane_keeps_its_busy_memory_from_reuse),
        RIG_TEST(pools_on_two_devices_leave_the_current_one_alone),
    };
    return RUN_ON_RIG(tests);
}
