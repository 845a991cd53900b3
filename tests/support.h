/** What the C tests share. */
#ifndef WEIR_TESTS_SUPPORT_H
#define WEIR_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "src/numbers.h"
#include "tests/rig/rig.h"

enum { EXIT_SKIPPED = 77 };

#define KIB ((size_t)1024)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define TEST(name) static void name([[maybe_unused]] void **state)

/** A test, followed by a check that the rig saw no fault. */
#define RIG_TEST(name) cmocka_unit_test_teardown(name, rig_teardown)

/** The body of main. Without a GPU, a test that was built for one is skipped. */
#define RUN_ON_RIG(tests) \
    (rig_start() ? cmocka_run_group_tests(tests, NULL, NULL) != 0 : EXIT_SKIPPED)

#define assert_ok(call) assert_status_at(call, WEIR_OK, "", __FILE__, __LINE__)
/** The call must fail with this status, and with these words in its sentence. */
#define assert_fails(call, status, words) assert_status_at(call, status, words, __FILE__, __LINE__)
#define assert_no_faults() assert_string_equal(rig_finish(), "")

void assert_status_at(weir_status got, weir_status expected, const char *words, const char *file,
                      int line);
int rig_teardown(void **state);

weir_resource *make_pool(size_t max_bytes);
weir_resource *make_cuda(void);
/** Each of these takes over the caller's reference to `upstream`. */
weir_resource *pool_over(weir_resource *upstream, size_t max_bytes);
weir_resource *tolerant_over(weir_resource *upstream);
weir_resource *logger_over(weir_resource *upstream, const char *path);

/** A user's resource that forwards to `upstream`. */
weir_status forwarder_create(weir_resource *upstream, weir_resource **made);

void *must_alloc(weir_resource *resource, size_t bytes, weir_stream stream);
weir_stats stats_of(weir_resource *resource);
size_t device_free_bytes(void);

/** Makes so many frees that the stream's lane no longer fences each one. */
void wear_in(weir_resource *pool, weir_stream stream);

void destroy_streams(const weir_stream *streams, size_t count);

void run_in_thread(void *(*function)(void *), void *argument);

/** A path in the temporary folder, the same for the whole process. */
const char *scratch_path(void);
/** The whole file, which the caller frees. */
char *read_file(const char *path);
size_t count_in(const char *text, const char *words);

static inline uint64_t next_random(uint64_t *state) {
    uint64_t z = *state += UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ (z >> 32)) * UINT64_C(0xD6E8FEB86659FD93);
    z = (z ^ (z >> 32)) * UINT64_C(0xD6E8FEB86659FD93);
    return z ^ (z >> 32);
}

/** A number from the environment, for longer runs and other seeds. */
uint64_t setting(const char *name, uint64_t otherwise);

#endif
