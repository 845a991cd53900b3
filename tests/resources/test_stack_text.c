/* The stack text: its mistakes, its meaning, and random texts. */
#include <stdio.h>
#include <unistd.h>

#include "tests/stacks.h"

TEST(a_mistake_names_its_word_and_column) {
    static const char *const cases[][2] = {
        {" , ", "is empty"},
        {"statistics pol",
         "\"pol\" at column 12 of the stack text is no layer; the layers are pool,"},
        {"pool max_byte=1", "\"max_byte=1\" at column 6 of the stack text is no option of pool, "
                            "which has initial_bytes, max_bytes,"},
        {"nvtx a=1 pool", "which has none"},
        {"pool max_bytes = 1", "\"max_bytes\" at column 6 of the stack text needs a value"},
        {"max_bytes=1 pool", "column 1 of the stack text is an option"},
        {"pool max_bytes=1 max_bytes=2",
         "column 18 of the stack text sets max_bytes a second time"},
        {"pool max_bytes=8GB",
         "\"max_bytes=8GB\" at column 6 of the stack text needs a whole size"},
        {"pool max_bytes=1.5G", "needs a whole size"},
        {"pool max_bytes=-1", "needs a whole size"},
        {"pool max_bytes=0", "needs a whole size"},
        {"pool max_bytes=", "needs a whole size"},
        {"pool max_bytes=8388608TiB", "needs a whole size"},
        {"pool max_bytes=99999999999999999999", "needs a whole size"},
        {"pool no_peer_access=2", "needs 0 or 1"},
        {"logging path= pool", "needs a path"},
        {"nvtx logging pool", "\"logging\" at column 6 of the stack text needs the option path="},
        {"pool statistics", "\"statistics\" at column 6 of the stack text needs a resource after"},
        {"cuda pool", "\"pool\" at column 6 of the stack text cannot be under cuda"},
        {"pool else cuda", "\"else\" at column 6 of the stack text belongs between"},
        {"nvtx fallback pool", "\"fallback\" at column 6 of the stack text needs two stacks"},
        {"fallback pool else", "\"else\" at column 15 of the stack text needs a second stack"},
        {"fallback else pool", "\"fallback\" at column 1 of the stack text needs a resource"},
        {"pool pool pool pool pool pool pool pool pool pool pool pool pool pool pool pool cuda",
         "\"cuda\" at column 81 of the stack text is one layer too many"},
    };
    weir_resource *r = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(weir_stack_check(cases[i][0]), WEIR_INVALID_ARGUMENT, cases[i][1]);
        assert_fails(weir_stack_create(cases[i][0], NULL, &r), WEIR_INVALID_ARGUMENT, cases[i][1]);
    }
    static char long_text[5000];
    memset(long_text, ' ', sizeof long_text - 1);
    assert_fails(weir_stack_check(long_text), WEIR_INVALID_ARGUMENT, "the limit is 4096");
    assert_fails(weir_stack_check(NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_stack_create("pool", NULL, NULL), WEIR_INVALID_ARGUMENT, "NULL");
    assert_fails(weir_stack_create("nvtx aligned alignment=48 pool", NULL, &r), WEIR_BAD_ALIGNMENT,
                 "\"aligned\" at column 6 of the stack text: the alignment 48");
    assert_null(r);
}

static void assert_holds_exactly(const char *text, size_t max_bytes, size_t bytes) {
    weir_resource *r = NULL;
    assert_ok(weir_stack_create(text, &(weir_stack_options){.max_bytes = max_bytes}, &r));
    void *ptr = NULL;
    assert_fails(weir_alloc(r, bytes + 1, NULL, &ptr), WEIR_OUT_OF_MEMORY, "no room");
    assert_ok(weir_free(r, must_alloc(r, bytes, NULL), bytes, NULL));
    assert_ok(weir_release(r));
}

TEST(sizes_and_limits_reach_their_layers) {
    assert_holds_exactly("cuda max_bytes=1000", 0, 1000);
    assert_holds_exactly("cuda,max_bytes=3k", 0, 3 * KIB);
    assert_holds_exactly("\tasync max_bytes=2GiB\n", 0, 2 * GIB);
    assert_holds_exactly("statistics pool", 8 * MIB, 8 * MIB);
    assert_holds_exactly("pool pinned max_bytes=4M", 8 * MIB, 4 * MIB);
    assert_holds_exactly("pool managed max_bytes=16M", 8 * MIB, 8 * MIB);
    assert_holds_exactly("fallback cuda else cuda max_bytes=2M", MIB, 2 * MIB);
    assert_holds_exactly("fallback fallback cuda else cuda max_bytes=3M else cuda max_bytes=2M",
                         MIB, 3 * MIB);
}

TEST(each_device_has_its_own_default_and_log) {
    setenv("WEIR_RESOURCE", "limiting max_bytes=100 cuda", 1);
    setenv("WEIR_LOG_FILE", scratch_path(), 1);
    rig_set_device(1);
    void *ptr = NULL;
    assert_fails(weir_alloc(NULL, 101, NULL, &ptr), WEIR_OUT_OF_MEMORY, "the limit is 100");
    assert_ok(weir_logging_flush(NULL));
    rig_set_device(0);
    weir_resource *second = NULL;
    assert_ok(weir_get_device_default_resource(WEIR_DEVICE(1), &second));
    assert_fails(weir_set_default_resource(second), WEIR_INVALID_ARGUMENT, "of device 1");
    char path[128];
    (void)snprintf(path, sizeof path, "%s.dev1", scratch_path());
    char *log = read_file(path);
    assert_int_equal(count_in(log, "allocate failure,(nil),101,0\n"), 1);
    free(log);
    unlink(path);
}

/* A text with a path gets no noise, so that it makes no files. */
static void random_text(uint64_t *seed, char *text, size_t capacity) {
    static const char *const words[] = {"pool",
                                        "pool",
                                        "pool",
                                        "cuda",
                                        "async",
                                        "pinned",
                                        "managed",
                                        "fallback",
                                        "else",
                                        "else",
                                        "fallback pool else",
                                        "statistics",
                                        "tracking call_stacks=1",
                                        "guard",
                                        "prefetch",
                                        "nvtx",
                                        "thread_safe",
                                        "shutdown_tolerant",
                                        "logging path=/dev/null",
                                        "limiting max_bytes=1M",
                                        "aligned alignment=4k",
                                        "max_bytes=64MiB",
                                        "initial_bytes=2m",
                                        "zone_bytes=7",
                                        "alignment=3",
                                        "=",
                                        "max_bytes=18446744073709551615"};
    size_t used = 0;
    *text = 0;
    for (uint64_t count = next_random(seed) % (next_random(seed) % 8 ? 6 : 24); count > 0;
         count--) {
        used += (size_t)snprintf(text + used, capacity - used, "%s%c",
                                 words[next_random(seed) % COUNT_OF(words)],
                                 " ,\t"[next_random(seed) % 3]);
    }
    for (uint64_t noise = next_random(seed) % 8; used && noise > 5 && !strstr(text, "path=");
         noise--) {
        text[next_random(seed) % used] = (char)next_random(seed);
    }
}

static bool use_once(const char *text) {
    weir_resource *r = NULL;
    if (weir_stack_create(text, NULL, &r) != WEIR_OK) {
        assert_non_null(strstr(weir_last_error(), "of the stack text: "));
        return false;
    }
    void *ptr = NULL;
    weir_status status = weir_alloc(r, 1000, NULL, &ptr);
    assert_true(status == WEIR_OK || status == WEIR_OUT_OF_MEMORY);
    assert_ok(weir_release(r));
    if (ptr) {
        rig_write(NULL, ptr, 1000, 1);
        assert_ok(weir_free(r, ptr, 1000, NULL));
    }
    return ptr != NULL;
}

TEST(random_texts_work_or_point_at_a_word) {
    uint64_t seed = setting("WEIR_TEST_SEED", 1);
    uint64_t texts = setting("WEIR_TEST_TEXTS", 20000);
    print_message("seed %llu\n", (unsigned long long)seed);
    size_t objects = rig_driver_objects();
    size_t used = 0;
    for (uint64_t i = 0; i < texts; i++) {
        char text[1024];
        random_text(&seed, text, sizeof text);
        if (weir_stack_check(text) == WEIR_OK) {
            used += use_once(text);
        } else if (!strstr(weir_last_error(), "is empty")) {
            const char *column = strstr(weir_last_error(), "\" at column ");
            assert_non_null(column);
            size_t at = strtoul(column + strlen("\" at column "), NULL, 10) - 1;
            assert_memory_equal(text + at, weir_last_error() + 1,
                                (size_t)(column - weir_last_error() - 1));
        }
    }
    assert_in_range(used, texts / 50, texts / 2);
    assert_int_equal(rig_driver_objects(), objects);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_mistake_names_its_word_and_column),
        RIG_TEST(sizes_and_limits_reach_their_layers),
        RIG_TEST(each_device_has_its_own_default_and_log),
        RIG_TEST(random_texts_work_or_point_at_a_word),
    };
    return RUN_ON_RIG(tests);
}
