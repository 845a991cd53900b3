/* What every resource must do. */
#include <pthread.h>

#include "tests/stacks.h"

static void assert_same_stats(weir_stats a, weir_stats b) {
    assert_memory_equal(&a, &b, sizeof a);
}

TEST(random_blocks_keep_their_data) {
    enum { SLOTS = 40, STEPS = 300 };
    weir_resource *r = stack_of(state);
    weir_stream stream = rig_stream();
    struct {
        void *ptr;
        size_t bytes;
    } live[SLOTS] = {};
    size_t live_bytes = 0;
    size_t peak = 0;
    uint64_t seed = setting("WEIR_TEST_SEED", 7);
    for (int step = 0; step < STEPS + SLOTS; step++) {
        uint8_t i = (uint8_t)(step < STEPS ? next_random(&seed) % SLOTS : (uint64_t)step - STEPS);
        if (live[i].ptr) {
            rig_expect(stream, live[i].ptr, live[i].bytes, i);
            assert_ok(
                weir_free(r, live[i].ptr, step % 2 ? live[i].bytes : WEIR_SIZE_UNKNOWN, stream));
            live_bytes -= live[i].bytes;
            live[i].ptr = NULL;
        } else if (step < STEPS) {
            live[i].bytes = 1 + (next_random(&seed) % ((size_t)1 << (next_random(&seed) % 23)));
            live[i].ptr = must_alloc(r, live[i].bytes, stream);
            assert_int_equal((uintptr_t)live[i].ptr % 256, 0);
            rig_write(stream, live[i].ptr, live[i].bytes, i);
            live_bytes += live[i].bytes;
            peak = max_of(peak, live_bytes);
        }
        assert_int_equal(stats_of(r).live_bytes, live_bytes);
    }
    weir_stats stats = stats_of(r);
    assert_in_range(stats.peak_live_bytes, peak, peak + (stack_has(state, ADDS_PEAKS) ? MIB : 0));
    assert_int_equal(stats.live_blocks, 0);
    assert_true(stats.peak_held_bytes >= peak && stats.allocations > STEPS / 3);
    assert_ok(weir_stream_wait(stream));
    assert_ok(weir_trim(r, 0));
    assert_int_equal(stats_of(r).held_bytes, 0);
    assert_ok(weir_reset_peaks(r));
    assert_int_equal(stats_of(r).peak_live_bytes + stats_of(r).peak_held_bytes, 0);
    rig_stream_destroy(stream);
    assert_ok(weir_release(r));
}

TEST(a_free_on_the_origin_follows_a_stream_that_is_gone) {
    weir_resource *r = stack_of(state);
    for (int i = 0; i < 4; i++) {
        weir_stream origin = rig_stream();
        void *p = NULL;
        assert_ok(i == 3 ? weir_alloc_sync(r, MIB, &p) : weir_alloc(r, MIB, origin, &p));
        rig_delay(origin);
        rig_write(origin, p, MIB, 1);
        if (i > 0) {
            rig_stream_destroy(origin);
        }
        weir_stream current = i > 0 ? rig_stream() : origin;
        assert_ok(i == 2 ? weir_record_stream(r, p, current) : WEIR_OK);
        assert_ok(weir_free_on_origin(r, p, MIB, current));
        assert_ok(weir_stream_wait(current));
        p = must_alloc(r, MIB, current);
        rig_write(current, p, MIB, 2);
        assert_no_faults();
        rig_expect(current, p, MIB, 2);
        assert_ok(weir_free_on_origin(r, p, WEIR_SIZE_UNKNOWN, NULL));
        assert_fails(weir_free_on_origin(r, p, MIB, current), WEIR_DOUBLE_FREE, "already free");
        rig_stream_destroy(current);
    }
    assert_int_equal(stats_of(r).live_bytes, 0);
    assert_ok(weir_release(r));
}

/* Its owner has no work on it to wait for, but the owner before may have. */
TEST(a_block_that_was_never_used_may_be_freed_anywhere) {
    weir_stream s[2] = {rig_stream(), rig_stream()};
    for (int how = 0; how < 3; how++) {
        weir_resource *r = stack_of(state);
        void *p = must_alloc(r, 2 * MIB, s[0]);
        rig_delay(s[0]);
        rig_write(s[0], p, 2 * MIB, 1);
        assert_ok(weir_free(r, p, 2 * MIB, s[0]));
        assert_ok(weir_free(r, must_alloc(r, 1, s[1]), 1, s[1]));
        p = must_alloc(r, 2 * MIB, s[0]);
        assert_ok(how == 2 ? weir_record_stream(r, p, s[1]) : WEIR_OK);
        assert_ok(how == 1 ? weir_free(r, p, 2 * MIB, s[1]) : weir_free_sync(r, p, 2 * MIB));
        p = must_alloc(r, 2 * MIB, s[1]);
        rig_write(s[1], p, 2 * MIB, 2);
        assert_no_faults();
        rig_expect(s[1], p, 2 * MIB, 2);
        assert_ok(weir_free(r, p, 2 * MIB, s[1]));
        assert_ok(weir_release(r));
    }
    destroy_streams(s, 2);
}

typedef struct leftovers {
    weir_resource *resource;
    weir_stream stream;
    void *blocks[4];
    weir_status statuses[5];
} leftovers;

static void free_leftovers(void *argument) {
    leftovers *l = argument;
    l->statuses[0] = weir_free(l->resource, l->blocks[0], 1000, l->stream);
    l->statuses[1] = weir_free(l->resource, l->blocks[1], WEIR_SIZE_UNKNOWN, NULL);
    l->statuses[2] = weir_free_on_origin(l->resource, l->blocks[2], 1000, NULL);
    l->statuses[3] = weir_free_sync(l->resource, l->blocks[3], 1000);
    l->statuses[4] = weir_release(l->resource);
}

TEST(a_stream_callback_can_free) {
    weir_resource *r = stack_of(state);
    leftovers l = {weir_retain(r), rig_stream(), {}, {}};
    for (size_t i = 0; i < COUNT_OF(l.blocks); i++) {
        l.blocks[i] = must_alloc(r, 1000, l.stream);
        rig_write(l.stream, l.blocks[i], 1000, 1);
    }
    rig_callback(l.stream, free_leftovers, &l);
    for (size_t i = 0; i < COUNT_OF(l.statuses); i++) {
        assert_int_equal(l.statuses[i], WEIR_OK);
    }
    assert_int_equal(stats_of(r).live_bytes, 0);
    rig_stream_destroy(l.stream);
    assert_no_faults();
    assert_ok(weir_trim(r, 0));
    assert_int_equal(stats_of(r).held_bytes, 0);
    assert_ok(weir_release(r));
}

TEST(zero_bytes_and_null_do_nothing) {
    weir_resource *r = stack_of(state);
    void *ptr = r;
    assert_ok(weir_alloc(r, 0, NULL, &ptr));
    assert_null(ptr);
    assert_ok(weir_free(r, NULL, 0, NULL));
    assert_ok(weir_record_stream(r, NULL, NULL));
    assert_int_equal(stats_of(r).allocations, 0);
    assert_ok(weir_release(r));
}

TEST(any_alignment_follows_a_small_block) {
    weir_resource *r = stack_of(state);
    void *small = must_alloc(r, 10, NULL);
    for (size_t alignment = 1; alignment <= 16 * MIB; alignment *= 8) {
        void *ptr = NULL;
        void *idle = NULL;
        assert_ok(weir_alloc_aligned(r, 1000, alignment, NULL, &ptr));
        assert_ok(weir_alloc_aligned_sync(r, 1000, alignment, &idle));
        assert_int_equal(((uintptr_t)ptr | (uintptr_t)idle) % max_of(alignment, 256), 0);
        rig_write(NULL, ptr, 1000, 1);
        assert_ok(weir_free_aligned(r, ptr, 1000, alignment, NULL));
        assert_ok(weir_free_aligned_sync(r, idle, 1000, alignment));
    }
    assert_ok(weir_free(r, small, 10, NULL));
    assert_ok(weir_release(r));
}

TEST(bad_calls_say_why_and_change_nothing) {
    weir_resource *r = stack_of(state);
    weir_resource *other = make_pool(16 * MIB);
    char *ptr = must_alloc(r, 1000, NULL);
    void *freed = must_alloc(r, 1000, NULL);
    void *foreign = must_alloc(other, 1000, NULL);
    assert_ok(weir_free(r, freed, 1000, NULL));
    weir_stats before = stats_of(r);
    void *out = NULL;

    assert_fails(weir_alloc(r, 1, NULL, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_get_stats(r, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_realloc(r, NULL, 1, 2, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_alloc(r, SIZE_MAX - 3, NULL, &out), WEIR_OVERFLOW, "18446744073709551612");
    assert_fails(weir_alloc(r, (size_t)1 << 41, NULL, &out), WEIR_OUT_OF_MEMORY, "2199023255552");
    assert_fails(weir_alloc_aligned(r, PTRDIFF_MAX, MIB, NULL, &out), WEIR_OUT_OF_MEMORY,
                 "no room");
    assert_fails(weir_alloc_aligned(r, 1, 48, NULL, &out), WEIR_BAD_ALIGNMENT, "48");
    assert_fails(weir_alloc_aligned(r, 1, 0, NULL, &out), WEIR_BAD_ALIGNMENT, "power of two");
    assert_fails(weir_free_aligned(r, ptr, 1000, 3, NULL), WEIR_BAD_ALIGNMENT, "3");
    assert_fails(weir_free(r, freed, 1000, NULL), WEIR_DOUBLE_FREE, "already free");
    assert_fails(weir_free(r, foreign, 1000, NULL), WEIR_FOREIGN_POINTER, "not a live block");
    assert_fails(weir_free(r, ptr + 256, 744, NULL), WEIR_FOREIGN_POINTER, "");
    assert_fails(weir_free(r, ptr + 1, 1000, NULL), WEIR_FOREIGN_POINTER, "");
    assert_fails(weir_free_sync(r, (void *)&out, 8), WEIR_FOREIGN_POINTER, "");
    assert_fails(weir_record_stream(r, foreign, NULL), WEIR_FOREIGN_POINTER, "");
    assert_fails(weir_free(r, ptr, 1001, NULL), WEIR_WRONG_SIZE, "has 1000 bytes, not 1001");
    assert_fails(weir_free(r, ptr, 0, NULL), WEIR_WRONG_SIZE, "not 0");
    out = ptr;
    assert_fails(weir_realloc(r, &out, 999, 5000, NULL), WEIR_WRONG_SIZE, "999");
    assert_fails(weir_realloc(r, &out, 1000, (size_t)1 << 41, NULL), WEIR_OUT_OF_MEMORY, "");
    assert_ptr_equal(out, ptr);
    assert_same_stats(stats_of(r), before);

    assert_ok(weir_free(r, ptr, 1000, NULL));
    assert_ok(weir_free(other, foreign, 1000, NULL));
    assert_ok(weir_release(other));
    assert_ok(weir_release(r));
}

TEST(a_layer_refuses_its_upstreams_blocks) {
    weir_resource *r = stack_of(state);
    weir_resource *layer = tolerant_over(weir_retain(r));
    void *below = must_alloc(r, 100, NULL);
    void *above = must_alloc(layer, 100, NULL);
    assert_fails(weir_free(layer, below, 100, NULL), WEIR_FOREIGN_POINTER, "another layer");
    assert_fails(weir_free(r, above, 100, NULL), WEIR_FOREIGN_POINTER, "another layer");
    assert_ok(weir_free(r, below, 100, NULL));
    assert_ok(weir_free(layer, above, 100, NULL));
    assert_ok(weir_release(r));
    assert_ok(weir_release(layer));
}

TEST(realloc_keeps_the_contents) {
    static const size_t sizes[] = {1000, 1001, 300000, 20 * MIB, 70 * MIB, 5000, 100};
    weir_resource *r = stack_of(state);
    weir_stream stream = rig_stream();
    void *ptr = NULL;
    void *neighbours[COUNT_OF(sizes)];
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(weir_realloc(r, &ptr, bytes, sizes[i], stream));
        rig_expect(stream, ptr, min_of(bytes, sizes[i]), (uint8_t)i);
        bytes = sizes[i];
        rig_write(stream, ptr, bytes, (uint8_t)(i + 1));
        neighbours[i] = must_alloc(r, 4 * MIB, stream);
        assert_int_equal(stats_of(r).live_bytes, bytes + ((i + 1) * 4 * MIB));
    }
    assert_ok(weir_realloc(r, &ptr, bytes, 0, stream));
    assert_null(ptr);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(weir_free(r, neighbours[i], 4 * MIB, stream));
    }
    rig_stream_destroy(stream);
    assert_ok(weir_release(r));
}

TEST(a_sync_block_is_usable_at_once_behind_slow_work) {
    weir_resource *r = stack_of(state);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    void *p = must_alloc(r, 2 * MIB, a);
    rig_delay(a);
    rig_write(a, p, 2 * MIB, 1);
    assert_ok(weir_free(r, p, 2 * MIB, a));
    void *q = NULL;
    assert_ok(weir_alloc_sync(r, 2 * MIB, &q));
    rig_write(b, q, 2 * MIB, 2);
    assert_no_faults();
    rig_expect(b, q, 2 * MIB, 2);
    assert_ok(weir_stream_wait(b));
    assert_ok(weir_free_sync(r, q, 2 * MIB));
    rig_stream_destroy(a);
    rig_stream_destroy(b);
    assert_ok(weir_release(r));
}

TEST(a_recorded_stream_holds_the_block) {
    weir_resource *r = stack_of(state);
    weir_stream a = rig_stream();
    weir_stream b = rig_stream();
    void *p = must_alloc(r, MIB, a);
    rig_write(a, p, MIB, 1);
    rig_follow(b, a);
    assert_ok(weir_record_stream(r, p, b));
    assert_ok(weir_record_stream(r, p, b));
    rig_delay(b);
    rig_expect(b, p, MIB, 1);
    assert_ok(weir_free(r, p, MIB, a));
    rig_stream_destroy(b);
    void *q = must_alloc(r, MIB, a);
    rig_write(a, q, MIB, 2);
    assert_ok(weir_free(r, q, MIB, a));
    rig_stream_destroy(a);
    assert_ok(weir_release(r));
}

TEST(blocks_keep_a_released_stack_alive) {
    size_t free_before = device_free_bytes();
    weir_resource *r = stack_of(state);
    void *first = must_alloc(r, 64 * MIB, NULL);
    assert_ok(weir_release(r));
    void *second = must_alloc(r, 100, NULL);
    rig_write(NULL, first, 64 * MIB, 1);
    assert_ok(weir_free(r, first, 64 * MIB, NULL));
    rig_write(NULL, second, 100, 1);
    assert_ok(weir_free(r, second, 100, NULL));
    assert_no_faults();
    /* The card's count of free bytes does not recover when prefetched managed memory is freed. */
    if (!stack_has(state, MIGRATES)) {
        assert_in_range(excess(free_before, device_free_bytes()), 0, 16 * MIB);
    }
}

typedef struct worker {
    pthread_t thread;
    weir_resource *resource;
    void *last_block;
    uint8_t number;
    bool failed;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    weir_stream stream = rig_stream();
    for (size_t i = 1; i <= 50; i++) {
        void *ptr = NULL;
        w->failed |= weir_alloc(w->resource, i * 3000, stream, &ptr) != WEIR_OK;
        rig_write(stream, ptr, i * 3000, w->number);
        rig_expect(stream, ptr, i * 3000, w->number);
        w->failed |= weir_free(w->resource, ptr, i * 3000, stream) != WEIR_OK;
    }
    /* Whichever thread comes last destroys the stack. */
    w->failed |= weir_free(w->resource, w->last_block, 1, stream) != WEIR_OK;
    rig_stream_destroy(stream);
    return NULL;
}

TEST(threads_share_it_while_it_is_released) {
    weir_resource *r = stack_of(state);
    worker workers[4] = {};
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (worker){.resource = r, .number = (uint8_t)i};
        assert_ok(weir_alloc_sync(r, 1, &workers[i].last_block));
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    assert_ok(weir_release(r));
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(workers[i].thread, NULL);
        assert_false(workers[i].failed);
    }
}

TEST(a_capture_is_served_or_refused_intact) {
    weir_resource *r = stack_of(state);
    weir_stream stream = rig_stream();
    void *ptr = NULL;
    rig_capture_begin(stream, RIG_GLOBAL);
    weir_status status = weir_alloc(r, MIB, stream, &ptr);
    if (stack_has(state, CAPTURES)) {
        assert_ok(status);
        rig_write(stream, ptr, MIB, 1);
        assert_ok(weir_free(r, ptr, MIB, stream));
    } else {
        assert_fails(status, WEIR_CAPTURING, "capture");
    }
    rig_graph *graph = rig_capture_end(stream);
    rig_launch(graph, stream);
    rig_graph_destroy(graph);
    assert_no_faults();
    rig_await_graph_ends();
    rig_stream_destroy(stream);
    assert_ok(weir_release(r));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(random_blocks_keep_their_data),
        RIG_TEST(a_free_on_the_origin_follows_a_stream_that_is_gone),
        RIG_TEST(a_block_that_was_never_used_may_be_freed_anywhere),
        RIG_TEST(a_stream_callback_can_free),
        RIG_TEST(zero_bytes_and_null_do_nothing),
        RIG_TEST(any_alignment_follows_a_small_block),
        RIG_TEST(bad_calls_say_why_and_change_nothing),
        RIG_TEST(a_layer_refuses_its_upstreams_blocks),
        RIG_TEST(realloc_keeps_the_contents),
        RIG_TEST(a_sync_block_is_usable_at_once_behind_slow_work),
        RIG_TEST(a_recorded_stream_holds_the_block),
        RIG_TEST(blocks_keep_a_released_stack_alive),
        RIG_TEST(threads_share_it_while_it_is_released),
        RIG_TEST(a_capture_is_served_or_refused_intact),
    };
    return run_on_every_stack(tests, COUNT_OF(tests));
}
