/* The limiting and statistics adaptors. */
#include <sched.h>
#include <stdatomic.h>

#include "tests/stacks.h"

enum { THREADS = 70, BLOCK = 1000, ROOM = 10 };

static void assert_counts(weir_resource *r, bool pops, weir_counts expected) {
    weir_counts counts;
    assert_ok(pops ? weir_statistics_pop(r, &counts) : weir_statistics_get(r, &counts));
    assert_memory_equal(&counts, &expected, sizeof counts);
}

TEST(the_limit_is_exact_through_resizes_and_bad_frees) {
    weir_resource *r = stack_from("limiting max_bytes=3000 pool");
    void *ptr = must_alloc(r, 1000, NULL);
    void *refused = NULL;
    assert_fails(weir_alloc(r, 2001, NULL, &refused), WEIR_OUT_OF_MEMORY,
                 "no room for 2001 bytes: 1000 are live, and the limit is 3000");
    assert_fails(weir_realloc(r, &ptr, 1000, 3001, NULL), WEIR_OUT_OF_MEMORY, "limit is 3000");
    assert_ok(weir_realloc(r, &ptr, WEIR_SIZE_UNKNOWN, 3000, NULL));
    assert_fails(weir_free(r, ptr, 2000, NULL), WEIR_WRONG_SIZE, "");
    assert_fails(weir_alloc(r, 1, NULL, &refused), WEIR_OUT_OF_MEMORY, "3000 are live");
    assert_ok(weir_realloc(r, &ptr, 3000, 10, NULL));
    assert_ok(weir_free(r, must_alloc(r, 2990, NULL), WEIR_SIZE_UNKNOWN, NULL));
    assert_fails(weir_alloc(r, 2991, NULL, &refused), WEIR_OUT_OF_MEMORY, "10 are live");
    assert_ok(weir_free(r, ptr, 10, NULL));
    assert_ok(weir_release(r));
    assert_fails(weir_limiting_create(NULL, NULL, &r), WEIR_INVALID_ARGUMENT, "max_bytes");
}

static void *_Atomic handed_over[2 * ROOM];
static _Atomic uint64_t seeds, served;

/* Each block is freed by whichever thread next comes to its slot. */
static void *trade_blocks(void *resource) {
    uint64_t seed = ++seeds;
    weir_statistics_get(resource, &(weir_counts){}); /* So many at once must share shards. */
    while (seeds < THREADS) {
        sched_yield();
    }
    for (int i = 0; i < 300; i++) {
        void *ptr = NULL;
        served += weir_alloc(resource, BLOCK, NULL, &ptr) == WEIR_OK;
        weir_free(resource,
                  atomic_exchange(&handed_over[next_random(&seed) % COUNT_OF(handed_over)], ptr),
                  BLOCK, NULL);
    }
    return NULL;
}

TEST(threads_reach_the_limit_and_never_pass_it) {
    weir_resource *r = stack_from("limiting max_bytes=10000 statistics pool");
    run_in_threads(THREADS, trade_blocks, r);
    for (size_t i = 0; i < COUNT_OF(handed_over); i++) {
        assert_ok(weir_free(r, handed_over[i], BLOCK, NULL));
    }
    assert_counts(r, false,
                  (weir_counts){0, (uint64_t)ROOM * BLOCK, served * BLOCK, 0, ROOM, served});
    assert_ok(weir_free(r, must_alloc(r, 10000, NULL), 10000, NULL));
    assert_ok(weir_release(r));
}

static void *one_pair(void *resource) {
    weir_stream stream = rig_stream();
    assert_ok(weir_free(resource, must_alloc(resource, BLOCK, stream), BLOCK, stream));
    rig_stream_destroy(stream);
    return NULL;
}

TEST(the_peak_is_exact_across_threads_and_streams) {
    weir_resource *r = stack_from("statistics pool");
    one_pair(r);
    run_in_thread(one_pair, r);
    one_pair(r);
    assert_counts(r, false, (weir_counts){0, BLOCK, 3000, 0, 1, 3});
    assert_ok(weir_reset_peaks(r));
    assert_counts(r, false, (weir_counts){0, 0, 3000, 0, 0, 3});
    assert_ok(weir_release(r));
}

TEST(scopes_nest_and_add_up) {
    weir_resource *r = stack_from("nvtx statistics pool");
    void *before = must_alloc(r, 5000, NULL);
    void *kept = NULL;
    assert_ok(weir_statistics_push(r, "query"));
    for (int i = 0; i < 2; i++) {
        assert_ok(weir_statistics_push(r, "join"));
        one_pair(r);
        assert_counts(r, true, (weir_counts){0, 1000, 1000, 0, 1, 1});
    }
    assert_ok(weir_statistics_push(r, "sort"));
    assert_ok(weir_free(r, before, 5000, NULL));
    kept = must_alloc(r, 100, NULL);
    assert_ok(weir_realloc(r, &kept, 100, 300, NULL));
    assert_ok(weir_realloc(r, &kept, 300, 200, NULL));
    assert_counts(r, false, (weir_counts){-4800, 0, 300, 0, 0, 1});

    char *report = report_of(weir_statistics_report, r);
    assert_string_equal(
        report,
        " entries      peak bytes      live bytes       total bytes  allocations  scope\n"
        "       1            6000             200              7300            4  (all)\n"
        "       1            1000           -4800              2300            3    query\n"
        "       2            1000               0              2000            2      join\n"
        "       1               0           -4800               300            1      sort\n");
    free(report);

    assert_ok(weir_statistics_pop(r, NULL));
    assert_counts(r, true, (weir_counts){-4800, 1000, 2300, 0, 1, 3});
    assert_fails(weir_statistics_pop(r, NULL), WEIR_INVALID_ARGUMENT, "no statistics scope");
    assert_counts(r, false, (weir_counts){200, 6000, 7300, 1, 2, 4});
    assert_ok(weir_free(r, kept, 200, NULL));
    assert_ok(weir_release(r));
}

TEST(statistics_refuse_bad_calls) {
    weir_resource *r = make_cuda();
    assert_fails(weir_statistics_push(r, "a"), WEIR_INVALID_ARGUMENT, "no statistics adaptor");
    assert_fails(weir_statistics_push(r, NULL), WEIR_INVALID_ARGUMENT, "name");
    assert_fails(weir_statistics_get(r, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_statistics_report(r, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_ok(weir_release(r));
    assert_fails(weir_release(stack_from("statistics report_path=/dev/full cuda")), WEIR_IO_ERROR,
                 "No space left");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_limit_is_exact_through_resizes_and_bad_frees),
        RIG_TEST(threads_reach_the_limit_and_never_pass_it),
        RIG_TEST(the_peak_is_exact_across_threads_and_streams),
        RIG_TEST(scopes_nest_and_add_up),
        RIG_TEST(statistics_refuse_bad_calls),
    };
    return RUN_ON_RIG(tests);
}
