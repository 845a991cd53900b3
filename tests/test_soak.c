/*
 * Everything at once, near a full card: threads, short-lived streams, captures, algorithms, imports
 * and trims. Every result is checked, and nothing may pile up from one round to the next.
 * WEIR_TEST_ROUNDS makes it as long as is wanted.
 */
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/stacks.h"

enum { THREADS = 8 };

typedef struct soak {
    weir_resource *pool;
    size_t most_count;
    unsigned streams_a_round;
    _Atomic uint64_t seeds, tasks, refusals;
} soak;

typedef struct task {
    soak *soak;
    weir_policy policy;
    int *x;
    size_t count;
    int start;
} task;

/* cmocka's assertions work on one thread only. */
static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s; the last error is: %s\n", what, weir_last_error());
        fprintf(stderr, "the rig says: %s\n", rig_finish());
        abort();
    }
}

/* The threads together ask for more than there is, so a refusal is no fault. */
static bool served(const task *t, weir_status status) {
    require(status == WEIR_OK || status == WEIR_OUT_OF_MEMORY, "a call failed");
    t->soak->refusals += status != WEIR_OK;
    return status == WEIR_OK;
}

static int64_t expected_sum(const task *t) {
    return ((int64_t)t->count * t->start) - (int64_t)(t->count * (t->count - 1) / 2);
}

static void check_sum(const task *t, weir_stream stream, const int *x) {
    int64_t sum = 0;
    weir_policy policy = weir_exec_policy(stream, t->policy.resource);
    if (served(t, weir_reduce(policy, x, t->count, WEIR_PLUS, 0, &sum))) {
        require(sum == expected_sum(t), "a sum is wrong");
    }
}

static void sort(task *t) {
    int least = 0;
    if (served(t, weir_sort(t->policy, t->x, t->count, WEIR_ASCENDING))) {
        require(weir_get(t->policy, t->x, 0, &least) == WEIR_OK, "a read failed");
        require(least == t->start - (int)t->count + 1, "a sort is wrong");
    }
}

static void grow(task *t) {
    size_t bytes = t->count * sizeof *t->x;
    if (served(t, weir_realloc(t->policy.resource, (void **)&t->x, bytes, 2 * bytes,
                               t->policy.stream))) {
        check_sum(t, t->policy.stream, t->x);
    }
}

static void capture(task *t) {
    int *copy = NULL;
    int64_t *total = NULL;
    if (!served(t, weir_new(t->policy, &total, 1))) {
        return;
    }
    rig_capture_begin(t->policy.stream, (rig_capture_mode)(t->count % 3));
    bool whole = served(t, weir_new(t->policy, &copy, t->count)) &&
                 served(t, weir_copy(t->policy, t->x, t->count, copy)) &&
                 served(t, weir_reduce_into(t->policy, copy, t->count, WEIR_PLUS, 0, total));
    require(weir_delete(t->policy, copy, t->count) == WEIR_OK, "a captured free failed");
    rig_graph *graph = rig_capture_end(t->policy.stream);
    rig_launch(graph, t->policy.stream);
    rig_graph_destroy(graph);
    int64_t sum = 0;
    require(weir_get(t->policy, total, 0, &sum) == WEIR_OK, "a read failed");
    require(!whole || sum == expected_sum(t), "a graph's sum is wrong");
    require(weir_delete(t->policy, total, 1) == WEIR_OK, "a free failed");
}

/* The block is freed, and may be given to others, while a second stream has yet to read it. */
static void lend(task *t) {
    weir_policy other = weir_exec_policy_nosync(rig_stream(), t->policy.resource);
    int *copy = NULL;
    if (served(t, weir_new(other, &copy, t->count))) {
        rig_follow(other.stream, t->policy.stream);
        require(weir_record_stream(other.resource, t->x, other.stream) == WEIR_OK &&
                    weir_copy(other, t->x, t->count, copy) == WEIR_OK &&
                    weir_delete(t->policy, t->x, t->count) == WEIR_OK,
                "lending failed");
        t->x = NULL;
        check_sum(t, other.stream, copy);
    }
    rig_stream_destroy(other.stream);
    require(weir_free_on_origin(other.resource, copy, WEIR_SIZE_UNKNOWN, t->policy.stream) ==
                WEIR_OK,
            "a free on the origin failed");
}

static void import(task *t) {
    weir_ipc_handle handle;
    void *imported = NULL;
    weir_stream stream = t->policy.stream;
    if (served(t, weir_ipc_export(t->policy.resource, t->x, WEIR_SIZE_UNKNOWN, stream, &handle)) &&
        served(t, weir_ipc_import(&handle, stream, &imported, NULL))) {
        require(weir_delete(t->policy, t->x, t->count) == WEIR_OK, "a free failed");
        t->x = NULL;
        check_sum(t, stream, imported);
        require(weir_ipc_close(imported) == WEIR_OK, "closing failed");
    }
}

static void trim(task *t) {
    require(weir_trim(t->policy.resource, 0) == WEIR_OK, "a trim failed");
}

static void *work(void *argument) {
    static void (*const kinds[])(task *) = {sort,    sort, sort, grow, grow,   capture,
                                            capture, lend, lend, lend, import, trim};
    soak *s = argument;
    uint64_t seed = s->seeds++;
    for (unsigned i = 0; i < s->streams_a_round; i++) {
        weir_policy policy = weir_exec_policy_nosync(rig_stream(), s->pool);
        for (uint64_t left = 1 + (next_random(&seed) % 8); left > 0; left--) {
            size_t count = 1 + (next_random(&seed) % (s->most_count >> (next_random(&seed) % 12)));
            task t = {s, policy, NULL, count, (int)(next_random(&seed) % 1000000)};
            if (served(&t, weir_new(policy, &t.x, count))) {
                require(weir_sequence(policy, t.x, count, t.start, -1) == WEIR_OK, "a fill failed");
                kinds[next_random(&seed) % COUNT_OF(kinds)](&t);
                if (t.x) {
                    check_sum(&t, policy.stream, t.x);
                }
                require(weir_free(s->pool, t.x, WEIR_SIZE_UNKNOWN, policy.stream) == WEIR_OK,
                        "a free failed");
                s->tasks++;
            }
        }
        rig_stream_destroy(policy.stream);
    }
    return NULL;
}

static void run_round(soak *s) {
    run_in_threads(THREADS, work, s);
    assert_no_faults();
    rig_await_graph_ends();
    assert_ok(weir_trim(s->pool, 0));
    assert_int_equal(stats_of(s->pool).held_bytes, 0);
}

TEST(nothing_piles_up) {
    const size_t room = rig_is_gpu ? 768 * MIB : 16 * MIB;
    soak s = {make_pool(rig_is_gpu ? 0 : room), rig_is_gpu ? 64 * MIB : 256 * KIB,
              rig_is_gpu ? 40 : 3, .seeds = setting("WEIR_TEST_SEED", 1)};
    assert_ok(weir_preload(WEIR_DEFAULT_POLICY));
    run_round(&s);

    weir_resource *cuda = make_cuda();
    size_t ballast_bytes = rig_is_gpu ? device_free_bytes() - room : 0;
    void *ballast = must_alloc(cuda, ballast_bytes, NULL);
    uint64_t rounds = setting("WEIR_TEST_ROUNDS", 2);
    size_t device_bytes = 0;
    size_t host_bytes = 0;
    /* CUDA's events and graphs stand on the host's heap too. Its caches fill in the first half. */
    for (uint64_t round = 1; round <= rounds; round++) {
        run_round(&s);
        if (round == rounds / 2 || round == rounds) {
            print_message("round %zu: %zu tasks, %zu refusals, %zu MiB free, %zu KiB of heap\n",
                          (size_t)round, (size_t)s.tasks, (size_t)s.refusals,
                          device_free_bytes() / MIB, mallinfo2().uordblks / KIB);
        }
        if (round == rounds / 2) {
            device_bytes = device_free_bytes();
            host_bytes = mallinfo2().uordblks;
        }
    }
    assert_true(device_free_bytes() + (8 * MIB) >= device_bytes);
    assert_true(mallinfo2().uordblks <= host_bytes + (8 * MIB));
    assert_ok(weir_free(cuda, ballast, ballast_bytes, NULL));
    weir_release(cuda);
    weir_release(s.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(nothing_piles_up),
    };
    return RUN_ON_RIG(tests);
}
