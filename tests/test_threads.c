/* Threads on the host back end, where ThreadSanitizer sees the bytes of the blocks too. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/support.h"

enum { THREADS = 4, STEPS = 40000, SLOTS = 64, EXCHANGE = 4 };

typedef struct worker {
    pthread_t thread;
    uint64_t seed;
    size_t wrong;
} worker;

static weir_resource *pool;
static size_t *_Atomic exchange[EXCHANGE];

/* A block starts and ends with its size. */
static size_t *make_block(worker *w, weir_stream stream) {
    size_t words = 1 + (next_random(&w->seed) % ((size_t)1 << (next_random(&w->seed) % 18)));
    size_t *block = NULL;
    if (weir_new(weir_exec_policy(stream, pool), &block, words) == WEIR_OK) {
        block[0] = block[words - 1] = words;
    }
    return block;
}

static void free_block(worker *w, size_t *block, weir_stream stream) {
    if (block) {
        w->wrong += block[block[0] - 1] != block[0];
        w->wrong += weir_delete(weir_exec_policy(stream, pool), block, block[0]) != WEIR_OK;
    }
}

static void *work(void *argument) {
    worker *w = argument;
    size_t *blocks[SLOTS] = {};
    weir_stream stream = NULL; /* At first they all share one. */
    for (int step = 0; step < STEPS + SLOTS; step++) {
        size_t **slot =
            &blocks[step < STEPS ? next_random(&w->seed) % SLOTS : (size_t)step - STEPS];
        uint64_t choice = step < STEPS ? next_random(&w->seed) % 1000 : 0;
        if (choice >= 995) {
            w->wrong += weir_stream_create(&stream) != WEIR_OK;
        } else if (choice == 994) {
            w->wrong += weir_trim(pool, 8 * MIB) != WEIR_OK ||
                        weir_get_stats(pool, &(weir_stats){}) != WEIR_OK;
        } else if (choice >= 900) {
            *slot = atomic_exchange(&exchange[choice % EXCHANGE], *slot);
        } else {
            free_block(w, *slot, stream);
            *slot = step < STEPS ? make_block(w, stream) : NULL;
        }
    }
    return NULL;
}

TEST(threads_never_get_the_same_memory) {
    assert_ok(weir_set_backend(WEIR_BACKEND_HOST));
    pool = tolerant_over(make_pool(48 * MIB));
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.seed = (setting("WEIR_TEST_SEED", 1) * THREADS) + (uint64_t)i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
    }
    for (int i = 0; i < THREADS; i++) {
        free_block(&workers[i], exchange[i], NULL);
        assert_int_equal(workers[i].wrong, 0);
    }
    assert_int_equal(stats_of(pool).live_bytes, 0);
    assert_ok(weir_release(pool));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(threads_never_get_the_same_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
