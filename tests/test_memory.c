/* How much the pool holds, and when it says no. */
#include "tests/support.h"

static void check_every_second_block_makes_room(weir_resource *pool, size_t room) {
    size_t count = room / (4 * MIB);
    void **blocks = (void **)test_calloc(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++) {
        blocks[i] = must_alloc(pool, 4 * MIB, NULL);
        rig_write(NULL, blocks[i], 4 * MIB, (uint8_t)i);
    }
    for (size_t i = 0; i < count; i += 2) {
        assert_ok(weir_free(pool, blocks[i], 4 * MIB, NULL));
    }
    void *large = must_alloc(pool, room / 4, NULL);
    rig_write(NULL, large, room / 4, 0);
    assert_ok(weir_free(pool, large, room / 4, NULL));
    for (size_t i = 1; i < count; i += 2) {
        rig_expect(NULL, blocks[i], 4 * MIB, (uint8_t)i);
        assert_ok(weir_free(pool, blocks[i], 4 * MIB, NULL));
    }
    test_free((void *)blocks);
}

TEST(a_capped_pool_moves_its_free_pages) {
    weir_resource *pool = make_pool(GIB);
    check_every_second_block_makes_room(pool, GIB);
    assert_int_equal(stats_of(pool).peak_held_bytes, GIB);
    weir_release(pool);
}

TEST(a_full_card_moves_pages_and_then_says_no) {
    weir_resource *pool = make_pool(0);
    weir_resource *plain = make_cuda();
    size_t ballast_bytes = device_free_bytes() - (544 * MIB);
    void *ballast = must_alloc(plain, ballast_bytes, NULL);
    check_every_second_block_makes_room(pool, 512 * MIB);
    void *refused = NULL;
    assert_fails(weir_alloc(pool, GIB, NULL, &refused), WEIR_OUT_OF_MEMORY,
                 "what the device has left");
    assert_fails(weir_alloc(plain, GIB, NULL, &refused), WEIR_OUT_OF_MEMORY, "are free");
    assert_ok(weir_free(plain, ballast, ballast_bytes, NULL));
    assert_ok(weir_free(pool, must_alloc(pool, GIB, NULL), GIB, NULL));
    weir_release(plain);
    weir_release(pool);
}

TEST(trim_gives_memory_back_to_the_driver) {
    weir_resource *pool = make_pool(0);
    size_t before = device_free_bytes();
    size_t bytes = min_of(8 * GIB, before / 2);
    assert_ok(weir_free(pool, must_alloc(pool, bytes, NULL), bytes, NULL));
    assert_true(stats_of(pool).largest_free_bytes >= bytes);
    assert_ok(weir_trim(pool, bytes / 8));
    assert_in_range(stats_of(pool).held_bytes, (bytes / 8) - (32 * MIB), bytes / 8);
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 0);
    assert_true(device_free_bytes() + (8 * MIB) > before);
    weir_release(pool);
}

TEST(a_refusal_gives_its_numbers) {
    weir_resource *pool = make_pool(8 * MIB);
    void *block = must_alloc(pool, 5 * MIB, NULL);
    void *refused = NULL;
    assert_fails(weir_alloc(pool, 4 * MIB, NULL, &refused), WEIR_OUT_OF_MEMORY,
                 "no room for 4194304 bytes: 5242880 are live, 6291456 are held, the largest free "
                 "block has 1048576, and the limit is 8388608");
    assert_ok(weir_free(pool, block, 5 * MIB, NULL));
    weir_release(pool);
}

TEST(initial_and_max_bytes_hold_with_any_supply) {
    static const size_t limits[] = {100000, 6 * MIB, 9 * MIB};
    for (size_t i = 0; i < 2 * COUNT_OF(limits); i++) {
        weir_resource *upstream = i % 2 ? make_cuda() : NULL;
        weir_resource *pool = NULL;
        size_t limit = limits[i / 2];
        assert_ok(weir_pool_create(
            upstream, &(weir_pool_options){.initial_bytes = limit, .max_bytes = limit}, &pool));
        size_t held = stats_of(pool).held_bytes;
        assert_in_range(held, limit - (limit / 9), limit);
        void *all = must_alloc(pool, held, NULL);
        void *refused = NULL;
        assert_fails(weir_alloc(pool, 256, NULL, &refused), WEIR_OUT_OF_MEMORY, "max_bytes");
        assert_ok(weir_free(pool, all, held, NULL));
        assert_int_equal(stats_of(pool).peak_held_bytes, held);
        weir_release(upstream);
        weir_release(pool);
    }
}

TEST(bad_options_are_refused) {
    weir_resource *r = NULL;
    assert_fails(
        weir_pool_create(NULL, &(weir_pool_options){.initial_bytes = 2, .max_bytes = 1}, &r),
        WEIR_INVALID_ARGUMENT, "above max_bytes");
    assert_fails(weir_pool_create(NULL, &(weir_pool_options){.initial_bytes = SIZE_MAX}, &r),
                 WEIR_OVERFLOW, "");
    assert_fails(weir_pool_create(NULL, &(weir_pool_options){.initial_bytes = 900 * GIB}, &r),
                 WEIR_OUT_OF_MEMORY, "no room");
    assert_fails(weir_pool_create(NULL, &(weir_pool_options){.device = WEIR_DEVICE(99)}, &r),
                 WEIR_INVALID_ARGUMENT, "no device 99");
    assert_fails(weir_pool_create(NULL, NULL, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_custom_create(&(weir_custom_table){}, NULL, &r), WEIR_INVALID_ARGUMENT,
                 "allocate");
    assert_null(r);

    struct {
        weir_pool_options known;
        uint64_t newer;
    } future = {.newer = 1};
    assert_fails(weir_pool_create_sized(sizeof future, NULL, &future.known, &r),
                 WEIR_INVALID_ARGUMENT, "newer");
    future.newer = 0;
    assert_ok(weir_pool_create_sized(sizeof future, NULL, &future.known, &r));
    weir_release(r);
}

TEST(a_pool_returns_idle_chunks_to_a_full_upstream) {
    weir_resource *upstream = NULL;
    assert_ok(weir_cuda_create(&(weir_cuda_options){.max_bytes = 32 * MIB}, &upstream));
    weir_resource *pool = pool_over(upstream, 0);
    void *first = must_alloc(pool, 12 * MIB, NULL);
    void *second = must_alloc(pool, 12 * MIB, NULL);
    assert_ok(weir_free(pool, first, 12 * MIB, NULL));
    assert_ok(weir_free(pool, second, 12 * MIB, NULL));
    void *whole = must_alloc(pool, 32 * MIB, NULL);
    rig_write(NULL, whole, 32 * MIB, 1);
    assert_ok(weir_free(pool, whole, 32 * MIB, NULL));
    weir_release(pool);
}

TEST(no_block_spans_two_chunks) {
    weir_resource *inner = make_pool(GIB);
    weir_resource *pool = pool_over(weir_retain(inner), 0);
    char *first = must_alloc(pool, 2 * MIB, NULL);
    char *second = must_alloc(pool, 2 * MIB, NULL);
    assert_ptr_equal(first + (2 * MIB), second);
    assert_ok(weir_free(pool, first, 2 * MIB, NULL));
    assert_ok(weir_free(pool, second, 2 * MIB, NULL));
    assert_int_equal(stats_of(pool).largest_free_bytes, 2 * MIB);
    weir_release(pool);
    assert_int_equal(stats_of(inner).live_bytes, 0);
    weir_release(inner);
}

TEST(realloc_does_not_hold_a_buffer_twice) {
    weir_resource *pool = make_pool(256 * MIB);
    weir_stream stream = rig_stream();
    void *before = must_alloc(pool, 3000, stream);
    void *ptr = must_alloc(pool, 100 * MIB, stream);
    void *first_place = ptr;
    assert_ok(weir_realloc(pool, &ptr, 100 * MIB, 150 * MIB, stream));
    assert_ptr_equal(ptr, first_place);

    void *behind = must_alloc(pool, 3 * MIB, stream);
    rig_write(stream, before, 3000, 2);
    rig_write(stream, behind, 3 * MIB, 3);
    rig_gate *gate = rig_stall(stream);
    rig_write(stream, ptr, 150 * MIB, 1);
    assert_ok(weir_realloc(pool, &ptr, 150 * MIB, 240 * MIB, stream));
    assert_ptr_not_equal(ptr, first_place);
    weir_stream other = rig_stream();
    void *elsewhere[4];
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++) {
        elsewhere[i] = must_alloc(pool, MIB, other);
        rig_write(other, elsewhere[i], MIB, 5);
    }
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++) {
        assert_ok(weir_free(pool, elsewhere[i], MIB, other));
    }
    rig_stream_destroy(other);
    rig_open(gate);
    rig_expect(stream, ptr, 150 * MIB, 1);
    rig_write(stream, ptr, 240 * MIB, 4);
    rig_expect(stream, before, 3000, 2);
    rig_expect(stream, behind, 3 * MIB, 3);

    assert_ok(weir_free(pool, before, 3000, stream));
    assert_ok(weir_free(pool, behind, 3 * MIB, stream));
    assert_ok(weir_free(pool, ptr, 240 * MIB, stream));
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 0);
    rig_stream_destroy(stream);
    weir_release(pool);
}

TEST(streams_that_take_turns_share_their_memory) {
    weir_resource *pool = make_pool(4 * GIB);
    weir_stream streams[4];
    for (int turn = 0; turn < 100; turn++) {
        weir_stream stream = turn < 4 ? streams[turn] = rig_stream() : streams[turn % 4];
        void *blocks[16];
        for (int i = 0; i < 16; i++) {
            blocks[i] = must_alloc(pool, 16 * MIB, stream);
        }
        for (int i = 0; i < 16; i++) {
            assert_ok(weir_free(pool, blocks[i], 16 * MIB, stream));
        }
        assert_ok(weir_stream_wait(stream));
    }
    assert_in_range(stats_of(pool).peak_held_bytes, 256 * MIB, 384 * MIB);
    assert_int_equal(stats_of(pool).peak_live_bytes, 256 * MIB);
    for (int i = 0; i < 4; i++) {
        rig_stream_destroy(streams[i]);
    }
    weir_release(pool);
}

TEST(a_limit_can_be_lowered_and_brought_back) {
    weir_resource *pool = tolerant_over(make_pool(64 * MIB));
    void *p = must_alloc(pool, 40 * MIB, NULL);
    void *refused = NULL;
    assert_ok(weir_free(pool, must_alloc(pool, 20 * MIB, NULL), 20 * MIB, NULL));
    assert_fails(weir_pool_set_max_bytes(pool, GIB), WEIR_INVALID_ARGUMENT, "67108864");
    assert_ok(weir_pool_set_max_bytes(pool, 16 * MIB));
    assert_int_equal(stats_of(pool).held_bytes, 40 * MIB);
    assert_fails(weir_alloc(pool, 1, NULL, &refused), WEIR_OUT_OF_MEMORY, "16777216 (max_bytes)");
    assert_ok(weir_free(pool, p, 40 * MIB, NULL));
    assert_fails(weir_alloc(pool, 20 * MIB, NULL, &refused), WEIR_OUT_OF_MEMORY, "max_bytes");
    assert_ok(weir_stream_wait(NULL));
    assert_ok(weir_free(pool, must_alloc(pool, 16 * MIB, NULL), 16 * MIB, NULL));
    assert_int_equal(stats_of(pool).held_bytes, 16 * MIB);
    assert_ok(weir_pool_set_max_bytes(pool, 0));
    assert_ok(weir_free(pool, must_alloc(pool, 64 * MIB, NULL), 64 * MIB, NULL));
    weir_release(pool);
    weir_resource *cuda = make_cuda();
    assert_fails(weir_pool_set_max_bytes(cuda, 1), WEIR_UNSUPPORTED, "only a pool");
    weir_release(cuda);
}

/* Each stream is still busy when the host turns to the next, as in any inference server. */
TEST(streams_that_lag_behind_the_host_share_what_is_idle) {
    enum { STREAMS = 4, VISITS = 200, LAYERS = 40 };
    const size_t largest = 16 * MIB;
    weir_resource *pool = make_pool(0);
    weir_stream streams[STREAMS] = {rig_stream(), rig_stream(), rig_stream(), rig_stream()};
    rig_gate *earlier = NULL;
    uint64_t seed = 3;
    for (int visit = 0; visit < VISITS; visit++) {
        weir_stream stream = streams[visit % STREAMS];
        rig_gate *gate = rig_stall(stream);
        size_t bytes = largest / 8 * (1 + (next_random(&seed) % 8));
        void *input = must_alloc(pool, bytes, stream);
        for (int layer = 0; layer < LAYERS; layer++) {
            void *output = must_alloc(pool, bytes, stream);
            rig_write(stream, output, bytes, 1);
            assert_ok(weir_free(pool, input, bytes, stream));
            input = output;
        }
        assert_ok(weir_free(pool, input, bytes, stream));
        if (earlier) {
            rig_open(earlier);
            assert_ok(weir_stream_wait(streams[(visit - 1) % STREAMS]));
        }
        earlier = gate;
    }
    /* Two streams are busy at a time, each with two blocks. */
    assert_in_range(stats_of(pool).peak_held_bytes, 1, 6 * largest);
    assert_no_faults();
    destroy_streams(streams, STREAMS);
    weir_release(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_capped_pool_moves_its_free_pages),
        RIG_TEST(a_full_card_moves_pages_and_then_says_no),
        RIG_TEST(trim_gives_memory_back_to_the_driver),
        RIG_TEST(a_refusal_gives_its_numbers),
        RIG_TEST(initial_and_max_bytes_hold_with_any_supply),
        RIG_TEST(bad_options_are_refused),
        RIG_TEST(a_pool_returns_idle_chunks_to_a_full_upstream),
        RIG_TEST(no_block_spans_two_chunks),
        RIG_TEST(realloc_does_not_hold_a_buffer_twice),
        RIG_TEST(streams_that_take_turns_share_their_memory),
        RIG_TEST(a_limit_can_be_lowered_and_brought_back),
        RIG_TEST(streams_that_lag_behind_the_host_share_what_is_idle),
    };
    return RUN_ON_RIG(tests);
}
