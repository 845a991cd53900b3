/* The tracking adaptor. */
#include <stdio.h>

#include "tests/stacks.h"

typedef struct census {
    weir_resource *frees_through;
    size_t blocks, bytes;
    weir_tracked_block last;
} census;

static void count_block(void *state, const weir_tracked_block *block) {
    census *c = state;
    c->blocks++;
    c->bytes += block->bytes;
    c->last = *block;
    if (c->frees_through) {
        assert_ok(weir_free(c->frees_through, block->ptr, block->bytes, NULL));
    }
}

static census take_census(weir_resource *r, bool frees) {
    census c = {.frees_through = frees ? r : NULL};
    assert_ok(weir_tracking_visit(r, count_block, &c));
    return c;
}

static void *allocate_untagged(void *resource) {
    must_alloc(resource, 7, NULL);
    return NULL;
}

TEST(the_report_groups_leaks_by_tag) {
    weir_resource *r = stack_from("statistics tracking pool");
    char tag[] = "loader";
    assert_ok(weir_tracking_set_tag(tag));
    tag[0] = 'x';
    void *ptr = must_alloc(r, 100, NULL);
    assert_fails(weir_free(r, ptr, 99, NULL), WEIR_WRONG_SIZE, "");
    assert_ok(weir_tracking_set_tag("cache"));
    assert_ok(weir_realloc(r, &ptr, 100, 5000, NULL));
    must_alloc(r, 300, NULL);
    must_alloc(r, 400, NULL);
    run_in_thread(allocate_untagged, r);
    assert_string_equal(weir_tracking_tag(), "cache");
    assert_ok(weir_tracking_set_tag(NULL));

    char start[256];
    (void)snprintf(start, sizeof start,
                   "weir: 5707 bytes in 4 blocks not freed\n  5000 bytes in 1 block, such as %p: "
                   "loader\n  700 bytes in 2 blocks, such as 0x",
                   ptr);
    char *report = report_of(weir_tracking_report, r);
    assert_memory_equal(report, start, strlen(start));
    assert_int_equal(
        count_in(report, ": cache\n  7 bytes in 1 block") + count_in(report, ": (no tag)\n"), 2);
    free(report);
    assert_int_equal(take_census(r, true).bytes, 5707);
    assert_int_equal(take_census(r, false).blocks, 0);
    assert_ok(weir_release(r));
}

__attribute__((noinline)) static void *allocate_here(weir_resource *r, weir_stream stream,
                                                     void **caller) {
    void *ptr = must_alloc(r, 10, stream);
    *caller = __builtin_return_address(0);
    return ptr;
}

TEST(a_call_stack_reaches_the_caller) {
    weir_resource *r = stack_from("tracking call_stacks=1 cuda");
    weir_stream stream = rig_stream();
    void *caller = NULL;
    void *ptr = allocate_here(r, stream, &caller);
    char *report = report_of(weir_tracking_report, r);
    weir_tracked_block block = take_census(r, true).last;
    assert_true(block.ptr == ptr && block.stream == stream);
    size_t matches = 0;
    for (size_t i = 0; i < block.frame_count; i++) {
        matches += block.frames[i] == caller;
    }
    assert_int_equal(matches, 1);
    assert_int_equal(count_in(report, "\n      "), block.frame_count);
    free(report);
    rig_stream_destroy(stream);
    assert_ok(weir_release(r));
}

TEST(many_random_blocks_are_all_known) {
    enum { SLOTS = 3000 };
    static void *live[SLOTS];
    weir_resource *r = stack_from("tracking pool");
    uint64_t seed = setting("WEIR_TEST_SEED", 3);
    for (int step = 1; step <= 20 * SLOTS; step++) {
        size_t i = next_random(&seed) % SLOTS;
        assert_ok(weir_realloc(r, &live[i], WEIR_SIZE_UNKNOWN, live[i] ? 0 : i + 1, NULL));
        if (step % SLOTS == 0) {
            assert_int_equal(take_census(r, false).bytes, stats_of(r).live_bytes);
        }
    }
    assert_true(take_census(r, true).blocks > SLOTS / 3);
    assert_fails(weir_tracking_visit(r, NULL, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_ok(weir_release(r));
    assert_fails(weir_tracking_report(NULL, stderr), WEIR_INVALID_ARGUMENT, "no tracking adaptor");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_report_groups_leaks_by_tag),
        RIG_TEST(a_call_stack_reaches_the_caller),
        RIG_TEST(many_random_blocks_are_all_known),
    };
    return RUN_ON_RIG(tests);
}
