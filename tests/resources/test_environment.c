/* Whole processes on the host back end, whose default resource the environment sets. */
#include <glob.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support.h"

static void *freed_at_exit;

static void free_late(void) {
    weir_free(NULL, freed_at_exit, 300, NULL);
}

/* A program that knows nothing of the variables. It leaks 200 bytes. */
static int unchanged_program(void) {
    void *ptr = NULL;
    if (atexit(free_late) != 0 || weir_alloc(NULL, 100, NULL, &ptr) != WEIR_OK) {
        puts(weir_last_error());
        return 1;
    }
    memset(ptr, 7, 100);
    bool fine = weir_realloc(NULL, &ptr, 100, 200, NULL) == WEIR_OK && ((char *)ptr)[99] == 7 &&
                weir_alloc(NULL, 300, NULL, &freed_at_exit) == WEIR_OK;
    pid_t child = fork();
    if (child == 0) {
        exit(weir_free(NULL, ptr, 200, NULL) != WEIR_OK);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return puts("done") < 0 || !fine || status != 0;
}

/* Returns what the program printed, which the caller frees. */
static char *run_program(const char *resource, const char *log, int exit_code) {
    setenv("WEIR_RESOURCE", resource, 1);
    setenv("WEIR_LOG_FILE", log, 1);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child = 0;
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", &actions, NULL,
                                 (char *[]){"environment", "program", NULL}, environ),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    char path[32];
    (void)snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    char *output = read_file(path);
    close(ends[0]);
    int status = 0;
    waitpid(child, &status, 0);
    assert_int_equal(status, W_EXITCODE(exit_code, 0));
    return output;
}

static void assert_prints(const char *resource, const char *log, int exit_code, const char *words) {
    char *output = run_program(resource, log, exit_code);
    if (count_in(output, words) != 1) {
        fail_msg("%s printed\n%s\nand not once: %s", resource, output, words);
    }
    free(output);
}

TEST(every_layer_serves_as_the_default) {
    static const char *const texts[] = {
        "",
        "cuda",
        "async",
        "pinned",
        "managed",
        "system",
        "pool pinned",
        "prefetch pool managed",
        "guard pool",
        "guard system",
        "nvtx thread_safe statistics tracking aligned alignment=4k limiting max_bytes=500 pool",
        "fallback cuda max_bytes=150 else pool"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_prints(texts[i], "", 0, "done");
    }
}

TEST(a_mistake_names_the_variable) {
    assert_prints("pool max_bytes=lots", "", 1, "WEIR_RESOURCE: \"max_bytes=lots\" at column 6");
    assert_prints("", "/no/such/folder/log.csv", 1, "WEIR_LOG_FILE: the log /no/such/folder");
    assert_prints("tracking report_path=/no/such/report pool", "", 1, "/no/such/report cannot be");
}

TEST(the_log_is_complete_at_exit) {
    assert_prints("cuda", scratch_path(), 0, "done");
    char *log = read_file(scratch_path());
    assert_int_equal(count_in(log, ",allocate,"), 3);
    assert_int_equal(count_in(log, ",free,"), 2);
    free(log);
    unlink(scratch_path());
}

TEST(a_child_with_the_same_variable_spares_its_parents_log) {
    assert_ok(weir_set_backend(WEIR_BACKEND_HOST));
    weir_resource *logged = logger_over(make_cuda(), scratch_path());
    assert_ok(weir_free(logged, must_alloc(logged, 77777, NULL), 77777, NULL));
    assert_ok(weir_logging_flush(logged));
    assert_prints("", scratch_path(), 0, "done");
    assert_ok(weir_release(logged));

    char pattern[128];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s*", scratch_path());
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 2);
    for (size_t i = 0; i < 2; i++) {
        char *log = read_file(found.gl_pathv[i]);
        assert_int_equal(count_in(log, ",77777,"), i == 0 ? 2 : 0);
        assert_int_equal(count_in(log, ",100,") > 0, i);
        free(log);
        unlink(found.gl_pathv[i]);
    }
    globfree(&found);
}

TEST(reports_come_after_the_last_free) {
    assert_prints("tracking report_path=/dev/stdout pool", "", 0, "weir: 200 bytes in 1 block not");
    assert_prints("statistics report_path=/dev/stdout cuda", "", 0,
                  "500             200               600            3  (all)\n");
}

int main(int argc, char **argv) {
    (void)argv;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layer_serves_as_the_default),
        cmocka_unit_test(a_mistake_names_the_variable),
        cmocka_unit_test(the_log_is_complete_at_exit),
        cmocka_unit_test(a_child_with_the_same_variable_spares_its_parents_log),
        cmocka_unit_test(reports_come_after_the_last_free),
    };
    return argc > 1 ? unchanged_program() : cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
