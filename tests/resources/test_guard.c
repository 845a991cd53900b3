/* The guard adaptor. */
#include <unistd.h>

#include "tests/stacks.h"

enum { BYTES = 100 };

static const char *const texts[] = {"guard pool", "guard pool pinned"};

static uint8_t byte_at(weir_policy policy, uint8_t *ptr) {
    uint8_t value = 0;
    assert_ok(weir_copy(policy, ptr, 1, &value));
    return value;
}

TEST(writes_outside_a_block_are_reported_once) {
    static const struct {
        ptrdiff_t from;
        size_t count;
        const char *words;
    } cases[] = {
        {BYTES, 1, "of 100 bytes was overrun: 1 byte outside it changed, from offset 100 to 100"},
        {-256, 2, "2 bytes outside it changed, from offset -256 to -255"},
        {-1, BYTES + 257, "257 bytes outside it changed, from offset -1 to 355"}};
    weir_stream stream = rig_stream();
    for (size_t i = 0; i < COUNT_OF(texts) * COUNT_OF(cases); i++) {
        weir_resource *r = stack_from(texts[i / COUNT_OF(cases)]);
        size_t c = i % COUNT_OF(cases);
        uint8_t *ptr = must_alloc(r, BYTES, stream);
        assert_ok(
            weir_fill(weir_exec_policy_nosync(stream, r), ptr + cases[c].from, cases[c].count, 1));
        assert_fails(weir_free(r, ptr, BYTES, stream), WEIR_OVERRUN, cases[c].words);
        assert_int_equal(stats_of(r).live_bytes, BYTES);
        assert_ok(weir_free_sync(r, ptr, BYTES));
        assert_ok(weir_release(r));
    }
    rig_stream_destroy(stream);
}

TEST(new_and_freed_blocks_are_poisoned) {
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        weir_resource *r = stack_from(texts[i]);
        weir_policy policy = weir_exec_policy(NULL, r);
        uint8_t *ptr = must_alloc(r, BYTES, NULL);
        assert_int_equal(byte_at(policy, ptr + BYTES - 1), WEIR_GUARD_NEW);
        assert_ok(weir_fill(policy, ptr, BYTES, 1));
        assert_ok(weir_free(r, ptr, BYTES, NULL));
        assert_int_equal(byte_at(policy, ptr + BYTES - 1), WEIR_GUARD_FREED);
        assert_ok(weir_release(r));
    }
}

TEST(a_finding_reaches_the_report) {
    weir_resource *below = stack_from("statistics pinned");
    weir_resource *r = NULL;
    assert_fails(weir_guard_create(below, &(weir_guard_options){.zone_bytes = MIB}, &r),
                 WEIR_INVALID_ARGUMENT, "zone_bytes");
    assert_ok(weir_guard_create(below, &(weir_guard_options){1000, scratch_path()}, &r));
    assert_ok(weir_release(below));
    char *ptr = must_alloc(r, BYTES, NULL);
    weir_counts counts;
    assert_ok(weir_statistics_get(r, &counts));
    assert_int_equal(counts.live_bytes, 1024 + BYTES + 1000);
    ptr[BYTES + 999] = 0;
    assert_fails(weir_free(r, ptr, BYTES, NULL), WEIR_OVERRUN, "1099");
    char *report = read_file(scratch_path());
    assert_int_equal(count_in(report, "from offset 1099 to 1099\n"), 1);
    free(report);
    unlink(scratch_path());
    assert_ok(weir_free(r, ptr, BYTES, NULL));
    assert_ok(weir_release(r));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(writes_outside_a_block_are_reported_once),
        RIG_TEST(new_and_freed_blocks_are_poisoned),
        RIG_TEST(a_finding_reaches_the_report),
    };
    return RUN_ON_RIG(tests);
}
