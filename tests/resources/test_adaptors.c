/* The smaller adaptors, a view of a CUDA pool, NVTX ranges and the stream pool. */
#include <sched.h>
#include <stdatomic.h>

#include "tests/stacks.h"

TEST(aligned_blocks_start_at_the_threshold) {
    weir_resource *r = stack_from("aligned alignment=64KiB threshold_bytes=1000 pool");
    void *first = must_alloc(r, 999, NULL);
    void *small = must_alloc(r, 999, NULL);
    assert_int_equal((char *)small - (char *)first, 1024);
    assert_ok(weir_realloc(r, &small, 999, 1000, NULL));
    assert_int_equal((uintptr_t)small % (64 * KIB), 0);
    assert_ok(weir_free(r, first, 999, NULL));
    assert_ok(weir_free(r, small, 1000, NULL));
    assert_ok(weir_release(r));
    assert_fails(weir_aligned_create(NULL, NULL, &r), WEIR_BAD_ALIGNMENT, "power of two");
}

typedef struct cache {
    weir_resource *resource;
    void *blocks[3];
    size_t count;
    uint64_t failures;
} cache;

static bool evict(void *state, size_t bytes, uint64_t failures) {
    cache *c = state;
    assert_true(bytes > MIB && strstr(weir_last_error(), "no room"));
    c->failures = failures;
    weir_fail(WEIR_IO_ERROR, "the callback's own failure");
    if (c->count == 0) {
        return false;
    }
    assert_ok(weir_free(c->resource, c->blocks[--c->count], MIB, NULL));
    return true;
}

TEST(a_callback_frees_into_its_own_stack_and_retries) {
    weir_resource *below = stack_from("thread_safe limiting max_bytes=4MiB pool");
    cache c = {};
    assert_fails(weir_failure_callback_create(below, NULL, &c.resource), WEIR_INVALID_ARGUMENT,
                 "callback");
    assert_ok(weir_failure_callback_create(below, &(weir_failure_callback_options){evict, &c},
                                           &c.resource));
    for (; c.count < COUNT_OF(c.blocks); c.count++) {
        c.blocks[c.count] = must_alloc(c.resource, MIB, NULL);
    }
    void *ptr = must_alloc(c.resource, 3 * MIB, NULL);
    assert_true(c.failures == 2 && c.count == 1);
    assert_fails(weir_realloc(c.resource, &ptr, 3 * MIB, 5 * MIB, NULL), WEIR_OUT_OF_MEMORY,
                 "the limit is 4194304");
    assert_int_equal(c.count, 0);
    assert_ok(weir_free(c.resource, ptr, 3 * MIB, NULL));
    assert_ok(weir_release(below));
    assert_ok(weir_release(c.resource));
}

TEST(a_fallback_returns_each_block_to_its_side) {
    weir_resource *first = make_pool(2 * MIB);
    weir_resource *second = stack_from("managed max_bytes=8MiB");
    weir_resource *r = NULL;
    assert_ok(weir_fallback_create(first, second, &r));
    void *near = must_alloc(r, 2 * MIB, NULL);
    void *far = must_alloc(r, MIB, NULL);
    assert_true(stats_of(first).live_bytes == 2 * MIB && stats_of(second).live_bytes == MIB);
    void *refused = NULL;
    assert_fails(weir_alloc(r, 8 * MIB, NULL, &refused), WEIR_OUT_OF_MEMORY,
                 "(max_bytes); and as the fallback, the managed resource has no room");
    assert_fails(weir_free(r, far, 5, NULL), WEIR_WRONG_SIZE, "");
    rig_write(NULL, near, 2 * MIB, 1);
    assert_ok(weir_realloc(r, &near, 2 * MIB, 3 * MIB, NULL));
    rig_expect(NULL, near, 2 * MIB, 1);
    assert_true(stats_of(first).live_bytes == 0 && stats_of(r).live_bytes == 4 * MIB);
    assert_ok(weir_release(first));
    assert_ok(weir_release(second));
    assert_ok(weir_release(r));
    assert_ok(weir_free(r, far, MIB, NULL));
    assert_ok(weir_free(r, near, WEIR_SIZE_UNKNOWN, NULL));
}

TEST(a_fallback_counts_a_shared_keeper_once) {
    weir_resource *pool = make_pool(GIB);
    weir_resource *budget = NULL;
    weir_resource *r = NULL;
    assert_ok(weir_limiting_create(pool, &(weir_limiting_options){100}, &budget));
    assert_ok(weir_fallback_create(budget, pool, &r));
    void *over = must_alloc(r, 1000, NULL);
    assert_int_equal(stats_of(r).live_bytes, 1000);
    assert_ok(weir_free(r, over, 1000, NULL));
    assert_fails(weir_alloc(budget, 101, NULL, &over), WEIR_OUT_OF_MEMORY, ": 0 are live");
    weir_release(budget);
    weir_release(pool);
    assert_ok(weir_release(r));
}

TEST(prefetch_moves_managed_memory_and_ignores_the_rest) {
    weir_resource *plain = stack_from("managed");
    weir_resource *r = NULL;
    assert_ok(weir_prefetch_create(plain, &r));
    void *ptr = must_alloc(plain, 2 * MIB, NULL);
    assert_false(rig_was_prefetched(ptr, 2 * MIB));
    assert_ok(weir_prefetch(ptr, 2 * MIB, 0, NULL));
    assert_no_faults();
    assert_true(rig_was_prefetched(ptr, 2 * MIB));
    void *ordered = must_alloc(r, 2 * MIB, NULL);
    assert_no_faults();
    assert_true(rig_was_prefetched(ordered, 2 * MIB));
    void *idle = NULL;
    assert_ok(weir_alloc_sync(r, 2 * MIB, &idle));
    assert_true(rig_was_prefetched(idle, 2 * MIB));
    assert_fails(weir_prefetch(NULL, 1, 0, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_ok(weir_free(plain, ptr, 2 * MIB, NULL));
    assert_ok(weir_free(r, ordered, 2 * MIB, NULL));
    assert_ok(weir_free_sync(r, idle, 2 * MIB));
    weir_release(plain);
    weir_release(r);
    r = stack_from("prefetch pool");
    assert_ok(weir_free(r, must_alloc(r, MIB, NULL), MIB, NULL));
    assert_ok(weir_release(r));
}

static atomic_int inside, meetings;

static weir_status linger(void *state, size_t keep_bytes) {
    (void)state, (void)keep_bytes;
    meetings += inside++ > 0;
    sched_yield();
    inside--;
    return WEIR_OK;
}

static weir_status allocate_lingering(void *state, size_t bytes, size_t alignment,
                                      weir_stream stream, void **ptr) {
    linger(state, 0);
    return weir_alloc_aligned(state, bytes, alignment, stream, ptr);
}

static weir_status free_lingering(void *state, void *ptr, size_t bytes, size_t alignment,
                                  weir_stream stream) {
    linger(state, 0);
    return weir_free_aligned(state, ptr, bytes, alignment, stream);
}

static void *use_and_trim(void *resource) {
    for (int i = 0; i < 100; i++) {
        assert_ok(weir_free(resource, must_alloc(resource, 1, NULL), 1, NULL));
        assert_ok(weir_trim(resource, 0));
    }
    return NULL;
}

TEST(thread_safe_lets_one_thread_in) {
    weir_resource *pool = make_pool(GIB);
    weir_resource *custom = NULL;
    weir_resource *r = NULL;
    assert_ok(weir_custom_create(
        &(weir_custom_table){allocate_lingering, free_lingering, NULL, linger, 0}, pool, &custom));
    assert_ok(weir_thread_safe_create(custom, &r));
    run_in_threads(4, use_and_trim, r);
    assert_int_equal(meetings, 0);
    assert_int_equal(stats_of(r).allocations, 400);
    weir_release(r);
    weir_release(custom);
    weir_release(pool);
}

TEST(a_view_shares_its_cuda_pool_and_leaves_it_standing) {
    weir_async_options options = {.cuda_pool = rig_cuda_pool()};
    weir_resource *one = NULL;
    weir_resource *other = NULL;
    assert_ok(weir_async_create(&options, &one));
    assert_ok(weir_async_create(&options, &other));
    void *ptr = must_alloc(one, 64 * MIB, NULL);
    assert_true(stats_of(other).held_bytes >= 64 * MIB && stats_of(other).live_bytes == 0);
    assert_ok(weir_free(one, ptr, 64 * MIB, NULL));
    assert_ok(weir_release(one));
    assert_ok(weir_free(other, must_alloc(other, MIB, NULL), MIB, NULL));
    assert_ok(weir_release(other));
}

TEST(ranges_open_and_close) {
    weir_resource *r = stack_from("nvtx pool max_bytes=2MiB");
    void *ptr = NULL;
    assert_fails(weir_nvtx_push(NULL), WEIR_INVALID_ARGUMENT, "name");
    assert_ok(weir_nvtx_push("step"));
    assert_fails(weir_alloc(r, GIB, NULL, &ptr), WEIR_OUT_OF_MEMORY, "");
    assert_ok(weir_free(r, must_alloc(r, 100, NULL), 100, NULL));
    assert_ok(weir_nvtx_pop());
    const char *ranges = rig_ranges();
    assert_true(!ranges ||
                strcmp(ranges, "step 0(allocate 1073741824()allocate 100()free 100())") == 0);
    assert_ok(weir_release(r));
}

TEST(a_stream_pool_takes_turns_and_waits_for_all) {
    weir_stream_pool *streams = NULL;
    assert_fails(weir_stream_pool_create(&(weir_stream_pool_options){.count = 2000}, &streams),
                 WEIR_INVALID_ARGUMENT, "at most 1024");
    assert_ok(weir_stream_pool_create(&(weir_stream_pool_options){.count = 3}, &streams));
    assert_int_equal(weir_stream_pool_count(streams), 3);
    weir_resource *r = make_cuda();
    char *ptr = must_alloc(r, 3 * KIB, NULL);
    for (size_t i = 0; i < 6; i++) {
        weir_stream stream = weir_stream_pool_next(streams);
        assert_true(stream == weir_stream_pool_at(streams, i % 3) &&
                    stream != weir_stream_pool_at(streams, i + 1));
        rig_delay(stream);
        rig_write(stream, ptr + (i % 3 * KIB), KIB, (uint8_t)i);
    }
    assert_ok(weir_stream_pool_wait(streams));
    rig_expect(NULL, ptr + (2 * KIB), KIB, 5);
    assert_ok(weir_stream_pool_destroy(streams));
    assert_ok(weir_free(r, ptr, 3 * KIB, NULL));
    assert_ok(weir_release(r));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(aligned_blocks_start_at_the_threshold),
        RIG_TEST(a_callback_frees_into_its_own_stack_and_retries),
        RIG_TEST(a_fallback_returns_each_block_to_its_side),
        RIG_TEST(a_fallback_counts_a_shared_keeper_once),
        RIG_TEST(prefetch_moves_managed_memory_and_ignores_the_rest),
        RIG_TEST(thread_safe_lets_one_thread_in),
        RIG_TEST(a_view_shares_its_cuda_pool_and_leaves_it_standing),
        RIG_TEST(ranges_open_and_close),
        RIG_TEST(a_stream_pool_takes_turns_and_waits_for_all),
    };
    return RUN_ON_RIG(tests);
}
