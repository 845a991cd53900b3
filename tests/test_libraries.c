/* A library's freed block goes to no other stream or library before a wait for the whole device. */
#include "tests/stacks.h"

enum { TORCH = WEIR_LIBRARY_PYTORCH, CUPY = WEIR_LIBRARY_CUPY };

static void *allocate(weir_resource *r, weir_library library, size_t bytes, weir_stream stream) {
    void *ptr = NULL;
    assert_ok(library ? weir_library_alloc(r, library, bytes, 512, stream, &ptr)
                      : weir_alloc(r, bytes, stream, &ptr));
    return ptr;
}

static void release(weir_resource *r, weir_library library, void *ptr, weir_stream stream) {
    assert_ok(library ? weir_library_free(r, library, ptr, WEIR_SIZE_UNKNOWN, stream)
                      : weir_free(r, ptr, WEIR_SIZE_UNKNOWN, stream));
}

/* The reader is a stream that weir never hears of. */
static void read_late(void *ptr, size_t bytes, weir_stream leader, weir_stream reader) {
    rig_write(leader, ptr, bytes, 1);
    rig_follow(reader, leader);
    rig_delay(reader);
    rig_expect(reader, ptr, bytes, 1);
}

static void overwrite_a_new_block(weir_resource *r, weir_library library, size_t bytes,
                                  weir_stream stream) {
    void *ptr = allocate(r, library, bytes, stream);
    rig_write(stream, ptr, bytes, 2);
    assert_no_faults();
    release(r, library, ptr, stream);
}

TEST(an_unknown_reader_keeps_its_data_under_every_stack) {
    static const char *const texts[] = {"pool",
                                        "pool max_bytes=2MiB",
                                        "pool max_bytes=2MiB cuda",
                                        "pool max_bytes=2MiB managed",
                                        "statistics pool",
                                        "async",
                                        "guard pool"};
    /* Who allocates next, and whether on the block's own stream. */
    static const struct {
        weir_library library;
        int stream;
    } takers[] = {{TORCH, 1}, {CUPY, 1}, {CUPY, 0}, {0, 1}, {0, 0}};
    weir_stream s[3] = {rig_stream(), rig_stream(), rig_stream()};
    for (size_t i = 0; i < COUNT_OF(texts) * COUNT_OF(takers); i++) {
        weir_resource *r = stack_from(texts[i / COUNT_OF(takers)]);
        void *p = allocate(r, TORCH, 2 * MIB, s[0]);
        read_late(p, 2 * MIB, s[0], s[2]);
        release(r, TORCH, p, s[i % 2]);
        assert_ok(weir_stream_wait(s[0]));
        overwrite_a_new_block(r, takers[i % COUNT_OF(takers)].library, 2 * MIB,
                              s[takers[i % COUNT_OF(takers)].stream]);
        weir_release(r);
    }
    destroy_streams(s, 3);
}

/* Such a free asks the block's lane for a fence, which would not cover the reader. */
TEST(a_plain_free_among_a_librarys_blocks_frees_no_other) {
    weir_resource *pool = make_pool(0);
    weir_stream streams[] = {rig_stream(), rig_stream(), rig_stream()};
    void *read = NULL;
    void *small = NULL;
    assert_ok(weir_library_alloc(pool, WEIR_LIBRARY_CUPY, KIB, 512, streams[0], &small));
    assert_ok(weir_library_alloc(pool, WEIR_LIBRARY_CUPY, 16 * MIB, 512, streams[0], &read));
    read_late(read, 16 * MIB, streams[0], streams[1]);
    assert_ok(weir_library_free(pool, WEIR_LIBRARY_CUPY, read, 16 * MIB, streams[0]));
    for (int i = 0; i < 2; i++) {
        assert_ok(weir_library_free(pool, WEIR_LIBRARY_CUPY, small, KIB, streams[0]));
        assert_ok(weir_library_alloc(pool, WEIR_LIBRARY_CUPY, KIB, 512, streams[0], &small));
        assert_ok(weir_free_sync(pool, small, KIB));
        assert_ok(weir_library_alloc(pool, WEIR_LIBRARY_CUPY, KIB, 512, streams[0], &small));
    }
    assert_ok(weir_stream_wait(streams[0]));
    void *other = must_alloc(pool, 8 * MIB, streams[2]);
    rig_write(streams[2], other, 8 * MIB, 2);
    assert_no_faults();
    assert_ok(weir_free(pool, other, 8 * MIB, streams[2]));
    assert_ok(weir_library_free(pool, WEIR_LIBRARY_CUPY, small, KIB, streams[0]));
    assert_ok(weir_release(pool));
    destroy_streams(streams, COUNT_OF(streams));
}

TEST(its_own_stream_gets_a_block_back_at_once) {
    weir_resource *pool = make_pool(GIB);
    weir_stream s[2] = {rig_stream(), rig_stream()};
    void *p = allocate(pool, CUPY, 100 * MIB, s[0]);
    rig_stall(s[0]);
    for (int i = 0; i < 4; i++) {
        release(pool, CUPY, p, s[i % 2]);
        assert_ptr_equal(allocate(pool, CUPY, 100 * MIB, s[0]), p);
    }
    release(pool, CUPY, p, s[0]);
    assert_no_faults();
    destroy_streams(s, 2);
    weir_release(pool);
}

TEST(a_repeated_step_of_pytorchs_gets_the_same_addresses) {
    weir_resource *pool = make_pool(GIB);
    void *steps[2][8];
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        for (size_t i = 0; i < COUNT_OF(*steps); i++) {
            steps[step][i] = allocate(pool, TORCH, 512, NULL);
        }
        for (size_t i = 0; i < COUNT_OF(*steps); i++) {
            release(pool, TORCH, steps[step][i], NULL);
        }
    }
    assert_memory_equal(steps[0], steps[1], sizeof *steps);
    weir_release(pool);
}

TEST(a_recorded_stream_does_not_stand_for_the_others) {
    weir_resource *pool = make_pool(GIB);
    weir_stream s[3] = {rig_stream(), rig_stream(), rig_stream()};
    void *p = allocate(pool, TORCH, 2 * MIB, s[0]);
    read_late(p, 2 * MIB, s[0], s[2]);
    assert_ok(weir_record_stream(pool, p, s[1]));
    release(pool, TORCH, p, s[0]);
    assert_ok(weir_stream_wait(s[0]));
    assert_ok(weir_stream_wait(s[1]));
    overwrite_a_new_block(pool, TORCH, 2 * MIB, s[1]);
    destroy_streams(s, 3);
    weir_release(pool);
}

TEST(a_graphs_output_outlives_the_graph_for_its_reader) {
    for (int freed_inside = 0; freed_inside < 2; freed_inside++) {
        weir_resource *pool = make_pool(GIB);
        weir_stream s[3] = {rig_stream(), rig_stream(), rig_stream()};
        rig_capture_begin(s[0], RIG_GLOBAL);
        void *p = allocate(pool, TORCH, 2 * MIB, s[0]);
        if (freed_inside) {
            release(pool, TORCH, p, s[0]);
            assert_ptr_equal(allocate(pool, TORCH, 2 * MIB, s[0]), p);
            release(pool, TORCH, p, s[0]);
        }
        rig_graph_destroy(rig_capture_end(s[0]));
        rig_await_graph_ends();
        read_late(p, 2 * MIB, s[0], s[2]);
        release(pool, TORCH, freed_inside ? NULL : p, s[0]);
        assert_ok(weir_stream_wait(s[0]));
        overwrite_a_new_block(pool, TORCH, 2 * MIB, s[1]);
        destroy_streams(s, 3);
        weir_release(pool);
    }
}

TEST(a_new_block_is_idle_for_every_stream_in_a_full_pool) {
    weir_resource *pool = make_pool(2 * MIB);
    weir_stream s[3] = {rig_stream(), rig_stream(), rig_stream()};
    release(pool, TORCH, allocate(pool, TORCH, 1, s[1]), s[1]);
    void *p = allocate(pool, 0, 2 * MIB, s[0]);
    read_late(p, 2 * MIB, s[0], s[0]);
    release(pool, 0, p, s[0]);
    p = allocate(pool, TORCH, 2 * MIB, s[1]);
    rig_write(s[2], p, 2 * MIB, 2);
    assert_no_faults();
    release(pool, TORCH, p, s[1]);
    destroy_streams(s, 3);
    weir_release(pool);
}

TEST(libraries_that_take_turns_share_their_memory) {
    weir_resource *pool = make_pool(0);
    weir_stream s[2] = {rig_stream(), rig_stream()};
    for (weir_library turn = 0; turn < 6; turn++) {
        void *p = allocate(pool, 1 + (turn % 2), 512 * MIB, s[0]);
        if (turn == 4) {
            read_late(p, MIB, s[0], s[1]);
        } else {
            rig_write(s[0], p, MIB, 2);
        }
        release(pool, 1 + (turn % 2), p, s[0]);
    }
    overwrite_a_new_block(pool, 0, 512 * MIB, s[0]);
    assert_in_range(stats_of(pool).peak_held_bytes, 0, 600 * MIB);
    destroy_streams(s, 2);
    weir_release(pool);
}

TEST(one_librarys_survivors_do_not_make_the_pool_grow_for_another) {
    weir_resource *pool = make_pool(0);
    weir_stream stream = rig_stream();
    void *blocks[8];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_ok(
            weir_library_alloc(pool, WEIR_LIBRARY_PYTORCH, 128 * MIB, 512, stream, &blocks[i]));
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i += 2) {
        assert_ok(weir_library_free(pool, WEIR_LIBRARY_PYTORCH, blocks[i], 128 * MIB, stream));
    }
    assert_ok(weir_library_alloc(pool, WEIR_LIBRARY_CUPY, 256 * MIB, 512, stream, &blocks[0]));
    rig_write(stream, blocks[0], 256 * MIB, 1);
    assert_in_range(stats_of(pool).peak_held_bytes, GIB, GIB + (64 * MIB));
    assert_ok(weir_library_free(pool, WEIR_LIBRARY_CUPY, blocks[0], 256 * MIB, stream));
    for (size_t i = 1; i < COUNT_OF(blocks); i += 2) {
        assert_ok(weir_library_free(pool, WEIR_LIBRARY_PYTORCH, blocks[i], 128 * MIB, stream));
    }
    assert_ok(weir_release(pool));
    rig_stream_destroy(stream);
}

TEST(a_kernel_that_waits_for_the_host_makes_the_pool_grow_and_not_hang) {
    for (weir_library taker = TORCH; taker <= CUPY; taker++) {
        weir_resource *pool = make_pool(0);
        weir_stream s[3] = {rig_stream(), rig_stream(), rig_stream()};
        void *p = allocate(pool, TORCH, 128 * MIB, s[0]);
        rig_write(s[0], p, MIB, 1);
        rig_follow(s[2], s[0]);
        rig_stall(s[2]);
        rig_expect(s[2], p, MIB, 1);
        release(pool, TORCH, p, s[0]);
        void *q = allocate(pool, taker, 128 * MIB, s[1]);
        rig_write(s[1], q, MIB, 2);
        assert_ok(weir_stream_wait(s[1]));
        assert_ptr_not_equal(p, q);
        assert_no_faults();

        /* The wait that it gave up on has ended since. */
        rig_await_graph_ends();
        size_t held = stats_of(pool).held_bytes;
        release(pool, taker, allocate(pool, taker, 128 * MIB, s[1]), s[1]);
        assert_int_equal(stats_of(pool).held_bytes, held);
        release(pool, taker, q, s[1]);
        destroy_streams(s, 3);
        weir_release(pool);
    }
}

TEST(bad_numbers_are_refused) {
    void *ptr = NULL;
    assert_fails(weir_library_alloc(NULL, 0, 1, 1, NULL, &ptr), WEIR_INVALID_ARGUMENT, "not 0");
    assert_fails(weir_library_free(NULL, 255, NULL, 1, NULL), WEIR_INVALID_ARGUMENT, "not 255");
}

TEST(an_allowance_bounds_the_growth_and_counts_it) {
    enum { BLOCKS = 16 };
    weir_resource *pool = stack_from("statistics pool");
    void *other = allocate(pool, CUPY, 100 * MIB, NULL);
    size_t held = stats_of(pool).held_bytes;
    size_t left = 64 * MIB;
    void *blocks[BLOCKS];
    void *ptr = NULL;
    for (size_t i = 0; i < BLOCKS; i++) {
        assert_ok(weir_library_alloc_within(pool, TORCH, 4 * MIB, 512, NULL, &left, &blocks[i]));
        assert_int_equal(stats_of(pool).held_bytes - held, (64 * MIB) - left);
    }
    assert_int_equal(weir_library_alloc_within(pool, TORCH, MIB, 512, NULL, &left, &ptr),
                     WEIR_OUT_OF_MEMORY);
    /* The gaps fit it only once their pages have moved. */
    for (size_t i = 0; i < BLOCKS; i += 2) {
        release(pool, TORCH, blocks[i], NULL);
    }
    assert_ok(weir_library_alloc_within(pool, TORCH, 32 * MIB, 512, NULL, &left, &ptr));
    assert_int_equal(stats_of(pool).peak_held_bytes, held + (64 * MIB));
    assert_int_equal(left, 0);
    release(pool, TORCH, ptr, NULL);
    for (size_t i = 1; i < BLOCKS; i += 2) {
        release(pool, TORCH, blocks[i], NULL);
    }
    release(pool, CUPY, other, NULL);
    assert_fails(weir_library_alloc_within(pool, TORCH, 1, 1, NULL, &(size_t){SIZE_MAX}, &ptr),
                 WEIR_INVALID_ARGUMENT, "allowance");
    weir_release(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_unknown_reader_keeps_its_data_under_every_stack),
        RIG_TEST(a_plain_free_among_a_librarys_blocks_frees_no_other),
        RIG_TEST(its_own_stream_gets_a_block_back_at_once),
        RIG_TEST(a_repeated_step_of_pytorchs_gets_the_same_addresses),
        RIG_TEST(a_recorded_stream_does_not_stand_for_the_others),
        RIG_TEST(a_graphs_output_outlives_the_graph_for_its_reader),
        RIG_TEST(a_new_block_is_idle_for_every_stream_in_a_full_pool),
        RIG_TEST(libraries_that_take_turns_share_their_memory),
        RIG_TEST(one_librarys_survivors_do_not_make_the_pool_grow_for_another),
        RIG_TEST(a_kernel_that_waits_for_the_host_makes_the_pool_grow_and_not_hang),
        RIG_TEST(bad_numbers_are_refused),
        RIG_TEST(an_allowance_bounds_the_growth_and_counts_it),
    };
    return RUN_ON_RIG(tests);
}
