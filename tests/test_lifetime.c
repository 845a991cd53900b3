/* Exit, fork, device reset, defaults, and resources that call each other. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support.h"

/* The program that the exit test runs: this one, with the path of a log as its argument. */

static struct {
    weir_resource *logged, *plain, *custom;
    void *early, *late, *plain_block, *custom_block, *default_block;
} leftovers;

static void require(bool holds) {
    if (!holds) {
        fprintf(stderr, "at exit: %s\n", weir_last_error());
        _exit(EXIT_FAILURE);
    }
}

static void free_in_handler(void) {
    void *ptr = NULL;
    require(weir_free(leftovers.logged, leftovers.early, 111, NULL) == WEIR_OK);
    require(weir_alloc(leftovers.logged, 1, NULL, &ptr) == WEIR_SHUTDOWN);
    require(weir_free(leftovers.plain, leftovers.plain_block, 1, NULL) == WEIR_SHUTDOWN);
    require(weir_free(leftovers.custom, leftovers.custom_block, 1, NULL) == WEIR_OK);
    require(weir_trim(NULL, 0) == WEIR_SHUTDOWN && weir_release(leftovers.plain) == WEIR_OK);
}

__attribute__((destructor)) static void free_in_destructor(void) {
    if (leftovers.logged) {
        require(weir_free(leftovers.logged, leftovers.late, 222, NULL) == WEIR_OK);
        require(weir_free(NULL, leftovers.default_block, 1, NULL) == WEIR_OK);
        require(weir_release(leftovers.logged) == WEIR_OK &&
                weir_release(leftovers.custom) == WEIR_OK);
        memset(&leftovers, 0, sizeof leftovers);
    }
}

static int leave_blocks_for_exit(const char *log_path) {
    require(atexit(free_in_handler) == 0 && rig_start());
    leftovers.logged = tolerant_over(logger_over(make_pool(GIB), log_path));
    leftovers.plain = make_cuda();
    require(forwarder_create(leftovers.plain, &leftovers.custom) == WEIR_OK);
    leftovers.custom = tolerant_over(leftovers.custom);
    leftovers.early = must_alloc(leftovers.logged, 111, NULL);
    leftovers.late = must_alloc(leftovers.logged, 222, NULL);
    leftovers.plain_block = must_alloc(leftovers.plain, 1, NULL);
    leftovers.custom_block = must_alloc(leftovers.custom, 1, NULL);
    leftovers.default_block = must_alloc(NULL, 1, NULL);
    rig_write(NULL, leftovers.late, 222, 1);
    return EXIT_SUCCESS;
}

static void assert_exits_cleanly(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(frees_at_exit_are_quiet_and_logged) {
    enum { AT_ONCE = 10 };
    char paths[AT_ONCE][2][96];
    pid_t children[AT_ONCE];
    for (uint64_t runs = 0; runs < setting("WEIR_TEST_EXITS", AT_ONCE); runs += AT_ONCE) {
        for (int i = 0; i < AT_ONCE; i++) {
            (void)snprintf(paths[i][0], sizeof paths[i][0], "%s.%d", scratch_path(), i);
            (void)snprintf(paths[i][1], sizeof paths[i][1], "%s.%d.out", scratch_path(), i);
            posix_spawn_file_actions_t actions;
            posix_spawn_file_actions_init(&actions);
            posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, paths[i][1],
                                             O_WRONLY | O_CREAT | O_TRUNC, 0600);
            posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
            assert_int_equal(posix_spawn(&children[i], "/proc/self/exe", &actions, NULL,
                                         (char *[]){"child", paths[i][0], NULL}, environ),
                             0);
            posix_spawn_file_actions_destroy(&actions);
        }
        for (int i = 0; i < AT_ONCE; i++) {
            assert_exits_cleanly(children[i]);
            char *log = read_file(paths[i][0]);
            struct stat output;
            assert_int_equal(count_in(log, ",allocate,"), 2);
            assert_int_equal(count_in(log, ",free,"), 2);
            assert_true(stat(paths[i][1], &output) == 0 && output.st_size == 0);
            free(log);
            unlink(paths[i][0]);
            unlink(paths[i][1]);
        }
    }
}

TEST(a_forked_child_frees_and_leaves_the_parent_intact) {
    weir_resource *r = tolerant_over(logger_over(make_pool(GIB), scratch_path()));
    void *ptr = must_alloc(r, MIB, NULL);
    rig_write(NULL, ptr, MIB, 1);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        void *more = NULL;
        require(weir_alloc(r, 1, NULL, &more) == WEIR_SHUTDOWN &&
                strstr(weir_last_error(), "forked"));
        require(weir_free(r, ptr, MIB, NULL) == WEIR_OK && weir_release(r) == WEIR_OK);
        exit(EXIT_SUCCESS);
    }
    assert_exits_cleanly(child);
    rig_expect(NULL, ptr, MIB, 1);
    assert_ok(weir_free(r, ptr, MIB, NULL));
    assert_ok(weir_release(r));
    char *log = read_file(scratch_path());
    assert_int_equal(count_in(log, "\n"), 3);
    free(log);
    unlink(scratch_path());
}

typedef struct cache {
    weir_resource *upstream, *caller;
    void *block;
} cache;

/* An upstream that is out of memory, until it has freed a block into the pool that called it. */
static weir_status evicting_allocate(void *state, size_t bytes, size_t alignment,
                                     weir_stream stream, void **ptr) {
    cache *c = state;
    if (c->block) {
        weir_free(c->caller, c->block, WEIR_SIZE_UNKNOWN, NULL);
        c->block = NULL;
        return weir_fail(WEIR_OUT_OF_MEMORY, "a cached block was freed");
    }
    return weir_alloc_aligned(c->upstream, bytes, alignment, stream, ptr);
}

static weir_status evicting_free(void *state, void *ptr, size_t bytes, size_t alignment,
                                 weir_stream stream) {
    return weir_free_aligned(((cache *)state)->upstream, ptr, bytes, alignment, stream);
}

TEST(an_upstream_may_free_into_the_pool_that_called_it) {
    cache c = {.upstream = make_pool(4 * MIB)};
    weir_resource *upstream = NULL;
    assert_ok(weir_custom_create(
        &(weir_custom_table){.allocate = evicting_allocate, .free = evicting_free}, &c, &upstream));
    c.caller = pool_over(upstream, 0);
    void *cached = must_alloc(c.caller, 4 * MIB, NULL);
    c.block = cached;
    assert_ptr_equal(must_alloc(c.caller, 4 * MIB, NULL), cached);
    assert_ok(weir_free(c.caller, cached, 4 * MIB, NULL));
    weir_release(c.caller);
    weir_release(c.upstream);
}

static void *use_the_default_stream(void *status) {
    void *ptr = NULL;
    *(weir_status *)status = weir_alloc(NULL, 100, NULL, &ptr);
    *(weir_status *)status |= weir_free(NULL, ptr, 100, NULL);
    return NULL;
}

TEST(a_thread_that_has_never_called_cuda_can_allocate) {
    weir_status status = WEIR_NO_DEVICE;
    run_in_thread(use_the_default_stream, &status);
    assert_ok(status);
}

TEST(a_default_can_be_replaced_and_lives_on) {
    weir_resource *first = weir_default_resource();
    weir_resource *pool = make_pool(GIB);
    assert_ok(weir_set_default_resource(pool));
    weir_release(pool);
    weir_policy policy = WEIR_DEFAULT_POLICY;
    assert_ptr_equal(policy.resource, pool);
    assert_ok(weir_set_device_default_resource(WEIR_DEVICE(0), NULL));
    weir_resource *named = NULL;
    assert_ok(weir_get_device_default_resource(WEIR_DEVICE(0), &named));
    assert_ptr_equal(named, first);
    int *d = NULL;
    assert_ok(weir_new(policy, &d, 5));
    assert_int_equal(stats_of(pool).live_bytes, 20);
    assert_fails(weir_free(NULL, d, 20, NULL), WEIR_FOREIGN_POINTER, "");
    assert_ok(weir_delete(policy, d, 5));
    assert_fails(weir_get_device_default_resource(WEIR_DEVICE(99), &named), WEIR_INVALID_ARGUMENT,
                 "no device 99");
}

TEST(a_reset_leaves_valid_memory_or_a_clear_error) {
    weir_resource *own_pages = make_pool(8 * MIB);
    weir_resource *plain = make_cuda();
    weir_resource *over_plain = pool_over(weir_retain(plain), 0);
    weir_resource *async = NULL;
    assert_ok(weir_async_create(NULL, &async));
    weir_resource *all[] = {own_pages, plain, over_plain, async};
    void *kept[COUNT_OF(all)];
    weir_stream stream = rig_stream();
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        kept[i] = must_alloc(all[i], MIB, stream);
        assert_ok(weir_free(all[i], must_alloc(all[i], MIB, NULL), MIB, NULL));
    }
    int sum = 0;
    assert_ok(weir_reduce(weir_exec_policy(stream, own_pages), (int *)kept[0], MIB / 4, WEIR_MAX, 0,
                          &sum));
    rig_capture_begin(stream, RIG_GLOBAL);
    assert_ok(weir_free(own_pages, must_alloc(own_pages, MIB, stream), MIB, stream));
    static rig_graph *volatile never_destroyed;
    never_destroyed = rig_capture_end(stream);
    assert_non_null(never_destroyed);
    rig_write(stream, kept[0], MIB, 1);
    assert_no_faults();

    rig_reset_device();
    rig_expect(NULL, kept[0], MIB, 1);
    void *ptr = NULL;
    assert_fails(weir_alloc(over_plain, 1, NULL, &ptr), WEIR_DEVICE_RESET, "create a new pool");
    void *fresh = must_alloc(plain, 2 * MIB, NULL);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_ok(weir_free(all[i], kept[i], MIB, NULL));
    }
    assert_ok(weir_release(over_plain));
    assert_ok(weir_release(async));
    rig_write(NULL, fresh, 2 * MIB, 2);
    assert_ok(weir_free(plain, fresh, 2 * MIB, NULL));
    assert_ok(weir_release(plain));

    weir_policy policy = weir_exec_policy(NULL, own_pages);
    int *d = NULL;
    assert_ok(weir_new(policy, &d, 7 * MIB / 4));
    assert_ok(weir_sequence(policy, d, MIB, 1, 0));
    assert_ok(weir_reduce(policy, d, MIB, WEIR_PLUS, 0, &sum));
    assert_int_equal(sum, MIB);
    assert_ok(weir_delete(policy, d, 7 * MIB / 4));
    rig_reset_device();
    assert_ok(weir_release(own_pages));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(frees_at_exit_are_quiet_and_logged),
        RIG_TEST(a_forked_child_frees_and_leaves_the_parent_intact),
        RIG_TEST(an_upstream_may_free_into_the_pool_that_called_it),
        RIG_TEST(a_thread_that_has_never_called_cuda_can_allocate),
        RIG_TEST(a_default_can_be_replaced_and_lives_on),
        RIG_TEST(a_reset_leaves_valid_memory_or_a_clear_error),
    };
    return argc > 1 ? leave_blocks_for_exit(argv[1]) : RUN_ON_RIG(tests);
}
