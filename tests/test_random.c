/*
 * Threads drive one pool at random: streams that stall and die, captures, trims, resizes, blocks
 * handed between streams and threads, libraries' blocks, exports, and calls that fail. Every block
 * is written and checked. WEIR_TEST_STEPS and WEIR_TEST_SEED give longer and other runs.
 */
#include <pthread.h>
#include <stdio.h>

#include "tests/support.h"

enum { THREADS = 4, STREAMS = 3, BLOCKS = 48, GRAPHS = 2, EXCHANGE = 8 };

typedef struct block {
    void *ptr;
    size_t bytes;
    int stream;
    uint8_t value;
    weir_library library;
} block;

typedef struct shared {
    weir_resource *pool;
    bool has_libraries;
    pthread_mutex_t lock;
    block exchange[EXCHANGE]; /* Blocks whose work is done, on their way to another thread. */
} shared;

typedef struct actor {
    pthread_t thread;
    shared *shared;
    uint64_t seed, steps, served, refused;
    weir_stream streams[STREAMS];
    weir_stream reader;
    bool dropped[STREAMS]; /* The reader may still use a block that this stream allocated. */
    rig_gate *gate;
    block blocks[BLOCKS];
    rig_graph *graphs[GRAPHS];
    char error[600];
} actor;

enum { USUAL_BITS = 24 };
static unsigned largest_bits = USUAL_BITS;

static uint64_t below(actor *a, uint64_t bound) {
    return next_random(&a->seed) % bound;
}

static size_t random_size(actor *a) {
    return 1 + below(a, (size_t)1 << (below(a, 40) ? below(a, 22) : largest_bits));
}

/* Some calls meet a failing driver. */
static void tempt_fate(actor *a) {
    rig_fail_call(below(a, 50) ? 0 : 1 + (unsigned)below(a, 12));
}

/* Only a full pool, or a failure that the test asked for, may refuse. */
static bool worked(actor *a, weir_status status) {
    bool injected = rig_stop_failing();
    rig_fail_call(0); /* Or that failure would excuse the next call too. */
    if (status != WEIR_OK && status != WEIR_OUT_OF_MEMORY && !injected && !a->error[0]) {
        (void)snprintf(a->error, sizeof a->error, "%s", weir_last_error());
    }
    *(status == WEIR_OK ? &a->served : &a->refused) += 1;
    return status == WEIR_OK;
}

#define TRY_CALL(a, call) (tempt_fate(a), worked(a, call))

static void fill(actor *a, block *b) {
    b->value = (uint8_t)below(a, 256);
    rig_write(a->streams[b->stream], b->ptr, b->bytes, b->value);
}

static void allocate(actor *a, block *b) {
    weir_resource *pool = a->shared->pool;
    *b = (block){.bytes = random_size(a), .stream = (int)below(a, STREAMS)};
    size_t alignment = below(a, 16) ? 256 : 65536;
    if (a->shared->has_libraries && (b->library = (weir_library)below(a, 3))) {
        if (a->dropped[b->stream]) { /* The library's own allocator would need this too. */
            rig_follow(a->streams[b->stream], a->reader);
            a->dropped[b->stream] = false;
        }
        if (TRY_CALL(a, weir_library_alloc(pool, b->library, b->bytes, alignment,
                                           a->streams[b->stream], &b->ptr))) {
            fill(a, b);
        }
    } else if (TRY_CALL(a, below(a, 32)
                               ? weir_alloc_aligned(pool, b->bytes, alignment,
                                                    a->streams[b->stream], &b->ptr)
                               : weir_alloc_aligned_sync(pool, b->bytes, alignment, &b->ptr))) {
        fill(a, b);
    }
}

/* A stream that never allocates still reads the block. */
static void drop_behind_a_reader(actor *a, block *b) {
    weir_stream origin = a->streams[b->stream];
    rig_follow(a->reader, origin);
    rig_expect(a->reader, b->ptr, b->bytes, b->value);
    while (!TRY_CALL(a, weir_library_free(a->shared->pool, b->library, b->ptr, b->bytes,
                                          a->streams[below(a, STREAMS)])) &&
           !a->error[0]) {
    }
    a->dropped[b->stream] = true;
    b->ptr = NULL;
}

static void release(actor *a, block *b) {
    weir_stream stream = a->streams[b->stream];
    if (b->library) {
        drop_behind_a_reader(a, b);
        return;
    }
    rig_expect(stream, b->ptr, b->bytes, b->value);
    if (below(a, 16) == 0) {
        /* Another stream goes on using it, and the free does not wait for that one. */
        weir_stream other = a->streams[(b->stream + 1) % STREAMS];
        if (worked(a, weir_record_stream(a->shared->pool, b->ptr, other))) {
            rig_follow(other, stream);
            rig_expect(other, b->ptr, b->bytes, b->value);
        }
    }
    while (!TRY_CALL(a, weir_free(a->shared->pool, b->ptr, b->bytes, stream)) && !a->error[0]) {
    }
    b->ptr = NULL;
}

static void hand_to_stream(actor *a, block *b) {
    int next = (int)below(a, STREAMS);
    rig_follow(a->streams[next], a->streams[b->stream]);
    b->stream = next;
}

static void hand_to_thread(actor *a, block *b) {
    if (!worked(a, weir_stream_wait(a->streams[b->stream]))) {
        return;
    }
    block *slot = &a->shared->exchange[below(a, EXCHANGE)];
    pthread_mutex_lock(&a->shared->lock);
    block theirs = *slot;
    *slot = *b;
    pthread_mutex_unlock(&a->shared->lock);
    *b = theirs;
}

static void resize(actor *a, block *b) {
    size_t bytes = below(a, 4) ? random_size(a) : b->bytes + (8 * MIB);
    if (bytes < 32 * MIB && TRY_CALL(a, weir_realloc(a->shared->pool, &b->ptr, b->bytes, bytes,
                                                     a->streams[b->stream]))) {
        rig_expect(a->streams[b->stream], b->ptr, min_of(bytes, b->bytes), b->value);
        b->bytes = bytes;
        fill(a, b);
    }
}

/* The block is freed, and only the import keeps its memory from others. */
static void read_as_importer(actor *a, block *b) {
    weir_stream stream = a->streams[b->stream];
    weir_ipc_handle handle;
    void *imported = NULL;
    if (weir_ipc_check(a->shared->pool) == WEIR_OK &&
        worked(a, weir_ipc_export(a->shared->pool, b->ptr, b->bytes, stream, &handle)) &&
        worked(a, weir_ipc_import(&handle, stream, &imported, NULL))) {
        worked(a, weir_free(a->shared->pool, b->ptr, b->bytes, stream));
        b->ptr = NULL;
        rig_expect(stream, imported, b->bytes, b->value);
        worked(a, weir_ipc_close(imported));
    }
}

/* The new stream takes over the old one's live blocks, and none of its freed ones. */
static void replace_stream(actor *a) {
    int index = (int)below(a, STREAMS);
    for (block *b = a->blocks; b < a->blocks + BLOCKS; b++) {
        if (b->ptr && b->stream == index) {
            release(a, b);
        }
    }
    rig_stream_destroy(a->streams[index]);
    a->streams[index] = rig_stream();
}

static void stall(actor *a) {
    if (a->gate) {
        rig_open(a->gate);
    }
    a->gate = rig_delay(below(a, 4) ? a->streams[below(a, STREAMS)] : a->reader);
}

static rig_graph *capture(actor *a, weir_stream stream) {
    weir_resource *pool = a->shared->pool;
    rig_capture_begin(stream, RIG_THREAD_LOCAL);
    for (uint8_t i = 0; i < 3; i++) {
        size_t bytes = random_size(a) / 8;
        void *ptr = NULL;
        if (TRY_CALL(a, weir_alloc(pool, bytes, stream, &ptr))) {
            rig_write(stream, ptr, bytes, i);
            rig_expect(stream, ptr, bytes, i);
            worked(a, weir_free(pool, ptr, bytes, stream));
        }
    }
    return rig_capture_end(stream);
}

static void use_graph(actor *a) {
    rig_graph **graph = &a->graphs[below(a, GRAPHS)];
    weir_stream stream = a->streams[below(a, STREAMS)];
    if (!*graph) {
        *graph = capture(a, stream);
    } else if (below(a, 3)) {
        rig_launch(*graph, stream);
    } else {
        rig_graph_destroy(*graph);
        *graph = NULL;
    }
}

static void check_books(actor *a) {
    worked(a, weir_pool_check(a->shared->pool));
}

static void step(actor *a) {
    block *b = &a->blocks[below(a, BLOCKS)];
    uint64_t choice = below(a, 4000);
    if (choice < 1) {
        TRY_CALL(a, weir_trim(a->shared->pool, below(a, 128 * MIB)));
    } else if (choice < 5) {
        replace_stream(a);
    } else if (choice < (rig_is_gpu ? 7U : 40U)) {
        stall(a);
    } else if (choice < 50) {
        check_books(a);
    } else if (choice < 70) {
        use_graph(a);
    } else if (!b->ptr) {
        allocate(a, b);
    } else if (b->library || choice >= 600) {
        release(a, b);
    } else if (choice < 80) {
        hand_to_thread(a, b);
    } else if (choice < 83) {
        read_as_importer(a, b);
    } else if (choice < 200) {
        resize(a, b);
    } else {
        hand_to_stream(a, b);
    }
}

static void *act(void *argument) {
    actor *a = argument;
    a->reader = rig_stream();
    for (int i = 0; i < STREAMS; i++) {
        a->streams[i] = rig_stream();
    }
    for (uint64_t i = 0; i < a->steps && !a->error[0]; i++) {
        step(a);
    }
    for (block *b = a->blocks; b < a->blocks + BLOCKS; b++) {
        if (b->ptr) {
            release(a, b);
        }
    }
    for (int i = 0; i < GRAPHS; i++) {
        if (a->graphs[i]) {
            rig_graph_destroy(a->graphs[i]);
        }
    }
    destroy_streams(a->streams, STREAMS);
    rig_stream_destroy(a->reader);
    return NULL;
}

static void drive(weir_resource *pool, int threads, bool has_libraries) {
    uint64_t seed = setting("WEIR_TEST_SEED", 1);
    uint64_t steps = setting("WEIR_TEST_STEPS", rig_is_gpu ? 40000 : 200000) / 4;
    print_message("seed %llu, %llu steps\n", (unsigned long long)seed, (unsigned long long)steps);
    shared common = {
        .pool = pool, .has_libraries = has_libraries, .lock = PTHREAD_MUTEX_INITIALIZER};
    actor actors[THREADS];
    for (int i = 0; i < threads; i++) {
        actors[i] = (actor){
            .shared = &common, .seed = next_random(&seed), .steps = steps / (uint64_t)threads};
        assert_int_equal(pthread_create(&actors[i].thread, NULL, act, &actors[i]), 0);
    }
    for (int i = 0; i < threads; i++) {
        pthread_join(actors[i].thread, NULL);
    }
    for (int i = 0; i < threads; i++) {
        assert_string_equal(actors[i].error, "");
        assert_true(actors[i].refused < actors[i].served / 10);
    }
    for (const block *b = common.exchange; b < common.exchange + EXCHANGE; b++) {
        assert_ok(weir_free_sync(pool, b->ptr, b->bytes));
    }
    assert_no_faults();
    rig_await_graph_ends();
    assert_ok(weir_trim(pool, 0));
    weir_stats stats = stats_of(pool);
    assert_int_equal(stats.live_bytes + stats.live_blocks, 0);
    assert_int_equal(stats.held_bytes, 0);
    assert_ok(weir_release(pool));
}

TEST(one_thread_near_the_limit) {
    drive(make_pool(48 * MIB), 1, false);
}

TEST(threads_with_room) {
    drive(make_pool(24 * GIB), THREADS, false);
}

TEST(threads_near_the_limit) {
    drive(tolerant_over(make_pool(160 * MIB)), THREADS, false);
}

/* No limit stops the pool, so the driver has to. */
TEST(threads_on_a_card_that_is_nearly_full) {
    if (rig_is_gpu) {
        skip(); /* There the soak test fills the card, after CUDA has taken what it needs. */
    }
    weir_resource *cuda = make_cuda();
    size_t bytes = device_free_bytes() - (256 * MIB);
    void *ballast = must_alloc(cuda, bytes, NULL);
    largest_bits = 27;
    drive(make_pool(0), THREADS, false);
    largest_bits = USUAL_BITS;
    assert_ok(weir_free(cuda, ballast, bytes, NULL));
    weir_release(cuda);
}

TEST(threads_on_a_pool_over_a_pool) {
    drive(pool_over(make_pool(384 * MIB), 0), THREADS, false);
}

TEST(libraries_with_room) {
    drive(make_pool(24 * GIB), THREADS, true);
}

TEST(libraries_near_the_limit) {
    drive(make_pool(160 * MIB), THREADS, true);
}

/* Huge blocks are beyond the others' sizes, and need a pool with plenty of room. */
TEST(huge_blocks_among_the_rest) {
    largest_bits = 30;
    drive(make_pool(0), 2, true);
    largest_bits = USUAL_BITS;
}

TEST(a_region_near_its_limit) {
    weir_resource *pool = make_pool(GIB);
    weir_resource *region = NULL;
    assert_ok(weir_region_create(pool, &(weir_region_options){.max_bytes = 160 * MIB}, &region));
    weir_release(pool);
    drive(region, THREADS, true);
}

TEST(a_pool_that_was_filled_up_front) {
    weir_resource *pool = NULL;
    assert_ok(weir_pool_create(
        NULL, &(weir_pool_options){.initial_bytes = 128 * MIB, .max_bytes = 192 * MIB}, &pool));
    drive(pool, THREADS, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(one_thread_near_the_limit),     RIG_TEST(threads_with_room),
        RIG_TEST(threads_near_the_limit),        RIG_TEST(threads_on_a_card_that_is_nearly_full),
        RIG_TEST(threads_on_a_pool_over_a_pool), RIG_TEST(libraries_with_room),
        RIG_TEST(libraries_near_the_limit),      RIG_TEST(huge_blocks_among_the_rest),
        RIG_TEST(a_region_near_its_limit),       RIG_TEST(a_pool_that_was_filled_up_front),
    };
    return RUN_ON_RIG(tests);
}
