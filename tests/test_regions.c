/* Regions, and the walk over a pool. */
#include <stdio.h>

#include "tests/stacks.h"

static weir_resource *make_region(weir_resource *pool, const char *name, size_t max_bytes) {
    weir_resource *region = NULL;
    assert_ok(weir_region_create(pool, &(weir_region_options){name, max_bytes}, &region));
    return region;
}

TEST(a_region_has_its_own_figures_and_the_pool_has_all) {
    static const char *const texts[] = {"statistics pool", "statistics pool cuda",
                                        "statistics pool pinned"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        weir_resource *pool = stack_from(texts[i]);
        weir_resource *weights = make_region(pool, "weights", 0);
        void *outside = must_alloc(pool, 3 * MIB, NULL);
        void *inside = must_alloc(weights, 4 * MIB, NULL);
        assert_ok(weir_free(weights, must_alloc(weights, 2 * MIB, NULL), 2 * MIB, NULL));
        weir_stats own = stats_of(weights);
        assert_true(own.live_bytes == 4 * MIB && own.peak_live_bytes == 6 * MIB);
        assert_true(own.live_blocks == 1 && own.allocations == 2 && own.held_bytes == 6 * MIB);
        weir_stats all = stats_of(pool);
        assert_true(all.live_bytes == 7 * MIB && all.held_bytes == 10 * MIB);
        weir_counts counts;
        assert_ok(weir_statistics_get(pool, &counts));
        assert_int_equal(counts.live_bytes, 7 * MIB);

        assert_fails(weir_free(pool, inside, 4 * MIB, NULL), WEIR_FOREIGN_POINTER, "another layer");
        assert_fails(weir_free(weights, outside, 3 * MIB, NULL), WEIR_FOREIGN_POINTER, "another");
        assert_ok(weir_free(pool, outside, 3 * MIB, NULL));
        assert_ok(weir_trim(weights, 0));
        assert_ok(weir_reset_peaks(weights));
        assert_int_equal(stats_of(weights).peak_held_bytes, 4 * MIB);
        assert_true(stats_of(pool).held_bytes == 8 * MIB &&
                    stats_of(pool).peak_held_bytes == 10 * MIB);

        assert_ok(weir_release(weights)); /* Its block keeps it alive. */
        rig_delay(NULL);
        rig_write(NULL, inside, 4 * MIB, 1);
        assert_ok(weir_free(weights, inside, 4 * MIB, NULL));
        all = stats_of(pool);
        assert_true(all.held_bytes == 4 * MIB && all.allocations == 3 && all.live_blocks == 0);
        assert_ok(weir_pool_check(pool));
        assert_ok(weir_release(pool));
    }
}

TEST(a_regions_limit_binds_it_alone) {
    weir_resource *pool = make_pool(0);
    weir_resource *cache = make_region(pool, "cache", 200 * MIB);
    void *refused = NULL;
    void *blocks[] = {must_alloc(cache, 100 * MIB, NULL), must_alloc(cache, 2 * MIB, NULL)};
    assert_fails(weir_alloc(cache, 100 * MIB, NULL, &refused), WEIR_OUT_OF_MEMORY,
                 "the region \"cache\" has no room for 104857600 bytes");
    assert_ok(weir_free(pool, must_alloc(pool, 400 * MIB, NULL), 400 * MIB, NULL));
    assert_ok(weir_free(cache, blocks[0], 100 * MIB, NULL));
    blocks[0] = must_alloc(cache, 198 * MIB, NULL);
    assert_int_equal(stats_of(cache).peak_held_bytes, 200 * MIB);
    assert_ok(weir_free(cache, blocks[0], 198 * MIB, NULL));

    assert_fails(weir_pool_set_max_bytes(cache, GIB), WEIR_INVALID_ARGUMENT, "a region that");
    assert_ok(weir_pool_set_max_bytes(cache, 10 * MIB));
    assert_fails(weir_alloc(cache, 10 * MIB, NULL, &refused), WEIR_OUT_OF_MEMORY, "10485760 (max");
    assert_true(stats_of(pool).held_bytes >= 400 * MIB && stats_of(cache).held_bytes <= 10 * MIB);
    assert_ok(weir_pool_set_max_bytes(cache, 0));
    assert_ok(weir_free(cache, must_alloc(cache, 190 * MIB, NULL), 190 * MIB, NULL));
    assert_ok(weir_free(cache, blocks[1], 2 * MIB, NULL));
    weir_release(pool);
    weir_release(cache);
}

TEST(regions_take_turns_in_a_full_pool) {
    weir_resource *pool = make_pool(128 * MIB);
    weir_resource *all[] = {pool, make_region(pool, "a", 0), make_region(pool, "b", 0)};
    weir_stream streams[] = {rig_stream(), rig_stream()};
    for (size_t turn = 0; turn < 6; turn++) {
        void *ptr = must_alloc(all[turn % 3], 128 * MIB, streams[turn % 2]);
        rig_delay(streams[turn % 2]);
        rig_write(streams[turn % 2], ptr, 128 * MIB, 1);
        assert_ok(weir_free(all[turn % 3], ptr, 128 * MIB, streams[turn % 2]));
    }
    assert_int_equal(stats_of(pool).peak_held_bytes, 128 * MIB);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        weir_release(all[i]);
    }
    destroy_streams(streams, 2);
}

TEST(a_graph_keeps_a_released_regions_memory) {
    weir_resource *pool = make_pool(GIB);
    weir_resource *region = make_region(pool, NULL, 0);
    weir_stream stream = rig_stream();
    rig_capture_begin(stream, RIG_GLOBAL);
    void *ptr = must_alloc(region, 4 * MIB, stream);
    rig_write(stream, ptr, 4 * MIB, 1);
    assert_ok(weir_free(region, ptr, 4 * MIB, stream));
    rig_graph *graph = rig_capture_end(stream);
    assert_ok(weir_release(region));
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 4 * MIB);
    rig_launch(graph, stream);
    rig_graph_destroy(graph);
    assert_no_faults();
    rig_await_graph_ends();
    assert_ok(weir_trim(pool, 0));
    assert_int_equal(stats_of(pool).held_bytes, 0);
    rig_stream_destroy(stream);
    weir_release(pool);
}

TEST(bad_regions_are_refused) {
    weir_resource *pool = make_pool(0);
    weir_resource *plain = make_cuda();
    weir_resource *region = make_region(pool, "outer", 0);
    weir_resource *made = NULL;
    char name[WEIR_MAX_REGION_NAME + 2] = "";
    memset(name, 'x', sizeof name - 1);
    assert_fails(weir_region_create(plain, NULL, &made), WEIR_UNSUPPORTED, "only a pool");
    assert_fails(weir_region_create(region, NULL, &made), WEIR_INVALID_ARGUMENT, "in a region");
    assert_fails(weir_region_create(pool, &(weir_region_options){.name = name}, &made),
                 WEIR_INVALID_ARGUMENT, "at most 255");
    assert_fails(weir_region_create(pool, &(weir_region_options){.max_bytes = MIB}, &made),
                 WEIR_INVALID_ARGUMENT, "2 MiB");
    assert_fails(weir_region_create(pool, NULL, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_pool_walk(plain, NULL, NULL, NULL), WEIR_UNSUPPORTED, "only a pool");
    assert_null(made);
    weir_release(region);
    weir_release(plain);
    weir_release(pool);
}

typedef struct walk {
    weir_resource *pool;
    char names[64];
    size_t held_bytes, bytes[WEIR_BLOCK_IDLE + 1], requested_bytes, library_bytes;
    const char *end;
} walk;

static void on_region(void *state, const weir_region_info *region) {
    walk *w = state;
    size_t used = strlen(w->names);
    (void)snprintf(w->names + used, sizeof w->names - used, "[%s %zu]", region->name,
                   region->max_bytes / MIB);
    w->held_bytes += region->stats->held_bytes;
    w->end = NULL;
    assert_true(stats_of(w->pool).held_bytes >= w->held_bytes); /* It may call weir. */
}

static void on_block(void *state, const weir_block_info *block) {
    walk *w = state;
    assert_true((uintptr_t)block->ptr >= (uintptr_t)w->end);
    assert_true(block->state == WEIR_BLOCK_IDLE || block->stream_id != 0);
    w->end = (const char *)block->ptr + block->bytes;
    w->bytes[block->state] += block->bytes;
    w->requested_bytes += block->requested_bytes;
    w->library_bytes += block->library == WEIR_LIBRARY_CUPY ? block->requested_bytes : 0;
}

TEST(a_walk_accounts_for_every_byte) {
    weir_resource *pool = make_pool(GIB);
    weir_resource *region = make_region(pool, "weights", 100 * MIB);
    weir_stream s[2] = {rig_stream(), rig_stream()};
    void *array = NULL;
    assert_ok(weir_library_alloc(region, WEIR_LIBRARY_CUPY, 1000, 512, s[0], &array));
    void *blocks[] = {must_alloc(pool, 2 * MIB, s[0]), must_alloc(pool, 4 * MIB, s[0]),
                      must_alloc(pool, 6 * MIB, s[1])};
    rig_stall(s[1]);
    assert_ok(weir_free(pool, blocks[1], 4 * MIB, s[1]));
    assert_ok(weir_free(pool, blocks[2], 6 * MIB, s[1]));

    walk w = {.pool = pool};
    assert_ok(weir_pool_walk(pool, on_region, on_block, &w));
    assert_string_equal(w.names, "[ 0][weights 100]");
    assert_int_equal(w.requested_bytes, (2 * MIB) + 1000);
    assert_int_equal(w.library_bytes, 1000);
    assert_int_equal(w.bytes[WEIR_BLOCK_LIVE], (2 * MIB) + 1024);
    assert_int_equal(w.bytes[WEIR_BLOCK_PENDING], 4 * MIB);
    assert_int_equal(w.bytes[WEIR_BLOCK_BUSY], 6 * MIB);
    assert_int_equal(w.bytes[WEIR_BLOCK_IDLE], w.held_bytes - (12 * MIB) - 1024);
    assert_int_equal(w.held_bytes, stats_of(pool).held_bytes);

    w = (walk){.pool = pool};
    assert_ok(weir_pool_walk(region, on_region, NULL, &w));
    assert_string_equal(w.names, "[weights 100]");
    assert_no_faults();
    assert_ok(weir_free(pool, blocks[0], 2 * MIB, s[0]));
    assert_ok(weir_library_free(region, WEIR_LIBRARY_CUPY, array, 1000, s[0]));
    destroy_streams(s, 2);
    weir_release(region);
    weir_release(pool);
}

static bool is_pending(weir_resource *resource, const void *ptr) {
    bool pending = true;
    assert_ok(weir_pool_is_pending(resource, ptr, &pending));
    return pending;
}

TEST(a_recorded_block_is_pending_until_that_stream_has_finished) {
    weir_resource *pool = make_pool(GIB);
    weir_resource *region = make_region(pool, "weights", 0);
    weir_stream s[2] = {rig_stream(), rig_stream()};
    for (size_t bytes = 1000; bytes < GIB; bytes *= 80) {
        void *p = NULL;
        assert_ok(weir_library_alloc(region, WEIR_LIBRARY_PYTORCH, bytes, 512, s[0], &p));
        rig_stall(s[1]);
        assert_ok(weir_record_stream(region, p, s[1]));
        assert_false(is_pending(region, p));
        assert_ok(weir_library_free(region, WEIR_LIBRARY_PYTORCH, p, bytes, s[0]));
        assert_true(is_pending(region, p) && is_pending(pool, p));
        assert_no_faults();
        assert_false(is_pending(region, p));
        assert_ok(weir_pool_check(pool));
    }
    assert_false(is_pending(pool, NULL) || is_pending(pool, (void *)s));
    assert_fails(weir_pool_is_pending(pool, NULL, NULL), WEIR_INVALID_ARGUMENT, "answer");
    destroy_streams(s, 2);
    weir_release(region);
    weir_release(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_region_has_its_own_figures_and_the_pool_has_all),
        RIG_TEST(a_regions_limit_binds_it_alone),
        RIG_TEST(regions_take_turns_in_a_full_pool),
        RIG_TEST(a_graph_keeps_a_released_regions_memory),
        RIG_TEST(bad_regions_are_refused),
        RIG_TEST(a_walk_accounts_for_every_byte),
        RIG_TEST(a_recorded_block_is_pending_until_that_stream_has_finished),
    };
    return RUN_ON_RIG(tests);
}
