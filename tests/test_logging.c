/* The logging adaptor. */
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/stacks.h"
#include "tools/script.h"

static void assert_log_matches(const char *pattern) {
    char *log = read_file(scratch_path());
    regex_t expression;
    assert_int_equal(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB), 0);
    if (regexec(&expression, log, 0, NULL, 0) != 0) {
        fail_msg("%s\ndoes not match\n%s", log, pattern);
    }
    regfree(&expression);
    free(log);
}

static size_t lines_in_log(void) {
    char *log = read_file(scratch_path());
    size_t lines = count_in(log, "\n");
    free(log);
    return lines;
}

TEST(lines_have_rmms_format) {
    weir_resource *r = logger_over(make_pool(GIB), scratch_path());
    weir_stream stream = rig_stream();
    void *ptr = must_alloc(r, 1024, NULL);
    void *refused = NULL;
    assert_fails(weir_alloc(r, 99999999999, stream, &refused), WEIR_OUT_OF_MEMORY, "no room");
    assert_fails(weir_free(r, ptr, 5, NULL), WEIR_WRONG_SIZE, "");
    void *same = ptr;
    assert_ok(weir_realloc(r, &same, 1024, 2000, NULL));
    assert_ok(weir_free(r, same, WEIR_SIZE_UNKNOWN, stream));
    assert_ok(weir_release(r));

    char start[64];
    char pattern[1024];
    (void)snprintf(start, sizeof start, "%d,[0-2][0-9]:[0-5][0-9]:[0-6][0-9]\\.[0-9]{6}",
                   (int)gettid());
    (void)snprintf(pattern, sizeof pattern,
                   "^Thread,Time,Action,Pointer,Size,Stream\n%s,allocate,%p,1024,0\n%s,allocate "
                   "failure,\\(nil\\),99999999999,%p\n%s,free,%p,1024,0\n%s,allocate,%p,2000,0\n%s,"
                   "free,%p,2000,%p\n$",
                   start, ptr, start, (void *)stream, start, ptr, start, same, start, same,
                   (void *)stream);
    assert_log_matches(pattern);
    rig_stream_destroy(stream);
}

TEST(sizes_of_every_length_are_written_as_printf_would) {
    weir_resource *r = logger_over(stack_from("limiting max_bytes=1 cuda"), scratch_path());
    static size_t sizes[5000];
    uint64_t seed = 5;
    size_t power = 1;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        power *= i < 36 && i % 2 == 0 ? 10 : 1;
        sizes[i] = i < 36 ? power - (i % 2) : 2 + (next_random(&seed) >> (2 + (i % 62)));
        assert_fails(weir_alloc(r, sizes[i], NULL, &(void *){NULL}), WEIR_OUT_OF_MEMORY, "");
    }
    assert_ok(weir_release(r));
    char *log = read_file(scratch_path());
    const char *at = log;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char end[64];
        size_t length = (size_t)snprintf(end, sizeof end, "),%zu,0\n", sizes[i]);
        at = strchr(at + 1, ')');
        assert_memory_equal(at, end, length);
    }
    free(log);
}

TEST(a_growing_log_is_whole_and_a_flush_cuts_its_spaces_off) {
    for (uint64_t each = 0; each < 2; each++) {
        weir_resource *r = NULL;
        assert_ok(weir_logging_create(
            NULL, &(weir_logging_options){.path = scratch_path(), .flush_each_line = each}, &r));
        r = tolerant_over(r);
        for (size_t pairs = 1; pairs <= 200; pairs++) {
            assert_ok(weir_free(r, must_alloc(r, 1, NULL), 1, NULL));
            assert_int_equal(lines_in_log(), 1 + (2 * pairs));
            if (pairs % 70 == 0) {
                assert_log_matches(each ? "^[^ ]*,1,0\n$" : "^[^ ]*,1,0 *\n$");
                assert_ok(weir_logging_flush(r));
                assert_log_matches("^[^ ]*,1,0\n$");
            }
        }
        assert_ok(weir_release(r));
    }
}

enum { THREADS = 4, PAIRS = 3000 };

static void *make_pairs(void *resource) {
    for (int i = 0; i < PAIRS; i++) {
        void *ptr = NULL;
        weir_alloc(resource, 1000, NULL, &ptr);
        weir_free(resource, ptr, 1000, NULL);
    }
    return NULL;
}

/* The threads share a stream, so they get each other's blocks the moment those are freed. */
TEST(threads_leave_a_log_that_replays) {
    weir_resource *r = logger_over(make_pool(GIB), scratch_path());
    run_in_threads(THREADS, make_pairs, r);
    assert_ok(weir_release(r));
    script s;
    problem why = {""};
    script_load(&s, scratch_path(), &why);
    assert_string_equal(why.text, "");
    assert_int_equal(s.count, 2 * THREADS * PAIRS);
    assert_int_equal(s.summary.threads, THREADS);
    assert_int_equal(s.summary.live_bytes, 0);
    script_destroy(&s);
}

/* A resource with one block. Its free lets another thread run before it returns. */
static struct {
    weir_resource *top;
    bool refuses, reused;
    alignas(256) char block[256];
} slow;

static weir_status slow_allocate(void *state, size_t bytes, size_t alignment, weir_stream stream,
                                 void **ptr) {
    (void)state, (void)bytes, (void)alignment, (void)stream;
    *ptr = slow.block;
    return WEIR_OK;
}

static void *reuse_and_flush(void *unused) {
    if (slow.reused) {
        must_alloc(slow.top, 2, NULL);
    }
    assert_ok(weir_logging_flush(slow.top));
    return unused;
}

static weir_status slow_free(void *state, void *ptr, size_t bytes, size_t alignment,
                             weir_stream stream) {
    (void)state, (void)ptr, (void)bytes, (void)alignment, (void)stream;
    run_in_thread(reuse_and_flush, NULL);
    return slow.refuses ? weir_fail(WEIR_DRIVER_ERROR, "refused") : WEIR_OK;
}

TEST(a_free_under_way_is_logged_once_and_before_its_reuse) {
    weir_resource *custom = NULL;
    assert_ok(weir_custom_create(&(weir_custom_table){.allocate = slow_allocate, .free = slow_free},
                                 NULL, &custom));
    slow.top = logger_over(custom, scratch_path());
    slow.refuses = true;
    assert_fails(weir_free(slow.top, must_alloc(slow.top, 1, NULL), 1, NULL), WEIR_DRIVER_ERROR,
                 "");
    slow.refuses = false;
    slow.reused = true;
    assert_ok(weir_free(slow.top, slow.block, 1, NULL));
    slow.reused = false;
    assert_ok(weir_free(slow.top, slow.block, 2, NULL));
    assert_ok(weir_release(slow.top));
    assert_log_matches("^[^\n]*\n[^\n]*,allocate,[^\n]*,1,0\n[^\n]*,free,[^\n]*,1,0\n[^\n]*,"
                       "allocate,[^\n]*,2,0\n[^\n]*,free,[^\n]*,2,0\n$");
}

TEST(an_unwritable_log_is_refused) {
    weir_resource *r = NULL;
    assert_fails(weir_logging_create(NULL, NULL, &r), WEIR_INVALID_ARGUMENT, "path");
    assert_fails(
        weir_logging_create(NULL, &(weir_logging_options){.path = "/no/such/folder/log.csv"}, &r),
        WEIR_IO_ERROR, "/no/such/folder/log.csv cannot be created: No such file");
    assert_fails(weir_logging_create(NULL, &(weir_logging_options){.path = "/dev/full"}, &r),
                 WEIR_IO_ERROR, "No space left");
    assert_null(r);
}

static void limit_files_to(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

TEST(a_disk_that_fills_loses_lines_and_stops_no_call) {
    enum { PAIRS_ON_A_FULL_DISK = 500 };
    weir_resource *r = logger_over(make_pool(GIB), scratch_path());
    void *kept = must_alloc(r, 1, NULL);
    size_t failures = 0;
    limit_files_to(10000);
    (void)signal(SIGXFSZ, SIG_IGN); /* The message may go to a file too. */
    for (int i = 0; i < PAIRS_ON_A_FULL_DISK; i++) {
        void *ptr = NULL;
        failures += weir_alloc(r, 2, NULL, &ptr) != WEIR_OK;
        failures += weir_free(r, ptr, 2, NULL) != WEIR_OK;
    }
    limit_files_to(RLIM_INFINITY);
    assert_int_equal(failures, 0);
    assert_ok(weir_free(r, kept, 1, NULL));
    assert_int_equal(stats_of(r).live_blocks, 0);
    assert_log_matches(
        "^Thread[^\n]*\n([0-9:.,]*,[a-z]*,0x[0-9a-f]*,[12],0\n)*[^\n]*free[^\n]*,1,0\n$");

    char lost[64];
    (void)snprintf(lost, sizeof lost, "has lost %zu lines",
                   3 + ((size_t)2 * PAIRS_ON_A_FULL_DISK) - lines_in_log());
    assert_fails(weir_logging_flush(r), WEIR_IO_ERROR, lost);
    assert_fails(weir_release(r), WEIR_IO_ERROR, "File too large");
    unlink(scratch_path());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(lines_have_rmms_format),
        RIG_TEST(sizes_of_every_length_are_written_as_printf_would),
        RIG_TEST(a_growing_log_is_whole_and_a_flush_cuts_its_spaces_off),
        RIG_TEST(threads_leave_a_log_that_replays),
        RIG_TEST(a_free_under_way_is_logged_once_and_before_its_reuse),
        RIG_TEST(an_unwritable_log_is_refused),
        RIG_TEST(a_disk_that_fills_loses_lines_and_stops_no_call),
    };
    return RUN_ON_RIG(tests);
}
