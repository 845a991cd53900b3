/*
 * An exporter ends while an importer's stream waits for its work. The exporter is this program,
 * started again. Both run on the host back end, with streams that can be held up as CUDA's are.
 */
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/clock.h"
#include "src/driver/driver.h"
#include "src/thread.h"
#include "tests/support.h"

enum { FINISHED_BYTES = 20 << 20, UNFINISHED_BYTES = 1000 };

/* Only a fault takes this long. The test then fails, where a program would hang. */
#define PATIENCE_NS (5 * SECOND_NS)

/* The one write or wait that this process has queued. */
static _Atomic uint32_t *_Atomic queued_word;
static _Atomic uint32_t queued_value;

static weir_status queue_word(weir_stream stream, uintptr_t address, uint32_t value) {
    (void)stream;
    queued_value = value;
    queued_word = (_Atomic uint32_t *)address;
    return WEIR_OK;
}

/* The exporter. It obeys letters from standard input, and exits at their end. */

static void require(bool holds) {
    if (!holds) {
        _exit(EXIT_FAILURE);
    }
}

static weir_resource *export_from_a_new_pool(size_t bytes, void **block) {
    weir_resource *pool = make_pool(GIB);
    weir_ipc_handle handle;
    *block = must_alloc(pool, bytes, NULL);
    require(weir_ipc_export(pool, *block, bytes, NULL, &handle) == WEIR_OK);
    require(write(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
    return pool;
}

static void *finish_the_work_late(void *block) {
    sleep_ns(100 * MILLISECOND_NS);
    memset(block, 7, UNFINISHED_BYTES);
    *queued_word = queued_value;
    return NULL;
}

static int be_the_exporter(void) {
    static weir_resource *pools[2];
    void *blocks[2] = {NULL, NULL};
    char letter = 0;
    require(weir_driver_select(&weir_host_driver) == WEIR_OK);
    pools[0] = export_from_a_new_pool(FINISHED_BYTES, &blocks[0]);
    weir_driver.stream_write_word = queue_word;
    pools[1] = export_from_a_new_pool(UNFINISHED_BYTES, &blocks[1]);
    while (read(STDIN_FILENO, &letter, 1) == 1) {
        require(weir_free(pools[0], blocks[0], FINISHED_BYTES, NULL) == WEIR_OK);
        require(weir_trim(pools[0], 0) == WEIR_OK);
    }
    return weir_thread_start(finish_the_work_late, blocks[1]);
}

/* The importer's driver. Its calls are stuck for as long as the stream is held. */

static atomic_bool unmap_has_begun;

static bool is_stream_held(void) {
    _Atomic uint32_t *word = queued_word;
    return word && *word != queued_value;
}

static weir_status wait_while_held(void) {
    for (uint64_t deadline = now_ns() + PATIENCE_NS; is_stream_held(); sleep_ns(MILLISECOND_NS)) {
        if (now_ns() > deadline) {
            return FAIL(WEIR_DRIVER_ERROR, "the stream is held for ever");
        }
    }
    return WEIR_OK;
}

static weir_status stream_wait(weir_stream stream) {
    (void)stream;
    return wait_while_held();
}

static weir_status unmap(uintptr_t address, size_t bytes) {
    unmap_has_begun = true;
    while (is_stream_held()) {
        sleep_ns(MILLISECOND_NS);
    }
    return weir_host_driver.unmap(address, bytes);
}

typedef struct exporter {
    pid_t process;
    int socket;
    unsigned char *unfinished; /* As imported. */
} exporter;

static void *import_next(const exporter *e) {
    weir_ipc_handle handle;
    void *ptr = NULL;
    assert_int_equal(recv(e->socket, &handle, sizeof handle, MSG_WAITALL), sizeof handle);
    assert_ok(weir_ipc_import(&handle, NULL, &ptr, NULL));
    return ptr;
}

/* Leaves the finished block's pages mapped, and the stream held for the unfinished block. */
static exporter start_exporter(void) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    exporter e = {.socket = ends[0]};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    assert_int_equal(posix_spawn(&e.process, "/proc/self/exe", &actions, NULL,
                                 (char *[]){"exporter", "export", NULL}, environ),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    assert_ok(weir_ipc_close(import_next(&e)));
    e.unfinished = import_next(&e);
    assert_true(is_stream_held());
    return e;
}

static int await_exit(const exporter *e) {
    int status = 0;
    close(e->socket);
    assert_int_equal(waitpid(e->process, &status, 0), e->process);
    return status;
}

/* The word lies in memory that goes with the last import. */
static weir_status close_unfinished(const exporter *e) {
    queued_word = NULL;
    return weir_ipc_close(e->unfinished);
}

static void kill_and_expect_errors(const exporter *e) {
    assert_int_equal(kill(e->process, SIGKILL), 0);
    assert_int_equal(await_exit(e), SIGKILL);
    assert_fails(weir_stream_wait(NULL), WEIR_IO_ERROR, "exporter died");
    assert_fails(weir_ipc_verify(e->unfinished), WEIR_IO_ERROR, "exporter died");
    assert_fails(close_unfinished(e), WEIR_IO_ERROR, "exporter died");
    assert_ok(weir_stream_wait(NULL));
}

TEST(an_exporter_that_exits_finishes_its_work_first) {
    exporter e = start_exporter();
    assert_int_equal(await_exit(&e), 0);
    assert_ok(weir_stream_wait(NULL));
    assert_int_equal(e.unfinished[UNFINISHED_BYTES - 1], 7);
    assert_ok(close_unfinished(&e));
}

TEST(the_stream_goes_on_with_an_error_when_the_exporter_is_killed) {
    exporter e = start_exporter();
    assert_ok(weir_ipc_verify(e.unfinished));
    kill_and_expect_errors(&e);
}

TEST(it_goes_on_while_a_recall_is_stuck_behind_it) {
    exporter e = start_exporter();
    unmap_has_begun = false;
    assert_int_equal(write(e.socket, "t", 1), 1);
    for (uint64_t deadline = now_ns() + PATIENCE_NS; !unmap_has_begun; sleep_ns(MILLISECOND_NS)) {
        assert_true(now_ns() < deadline);
    }
    kill_and_expect_errors(&e);
}

int main(int count, char ** /*arguments*/) {
    if (count > 1) {
        return be_the_exporter();
    }
    static driver_table table;
    table = weir_host_driver;
    table.stream_wait_word = queue_word;
    table.stream_wait = stream_wait;
    table.unmap = unmap;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exporter_that_exits_finishes_its_work_first),
        cmocka_unit_test(the_stream_goes_on_with_an_error_when_the_exporter_is_killed),
        cmocka_unit_test(it_goes_on_while_a_recall_is_stuck_behind_it),
    };
    return weir_driver_select(&table) != WEIR_OK || cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
