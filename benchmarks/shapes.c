/*
 * bench_shapes MODULE VARIANT SHAPE...
 * Runs programs that are not shaped like the traces, each on a new allocator, and prints a JSON
 * object for each. docs/performance.md describes them.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <cuda_runtime_api.h>

#include "benchmarks/harness.h"
#include "src/numbers.h"
#include "tools/player.h"

enum { MOST_BLOCKS = 100000, MOST_STREAMS = 10000, POOLED_STREAMS = 16, JOBS = 32 };

#define JOB_BYTES (256 * MIB)

typedef struct trial {
    const subject *subject;
    allocator target;
    size_t free_before;
    bool failed;
} trial;

static void *blocks[MOST_BLOCKS];
static weir_stream streams[MOST_STREAMS];

static void *take(trial *t, size_t bytes, weir_stream stream) {
    void *ptr = NULL;
    t->failed = t->failed || !t->target.allocate(t->target.self, bytes, stream, &ptr);
    return t->failed ? NULL : ptr;
}

static void drop(trial *t, void *ptr, size_t bytes, weir_stream stream) {
    t->failed = (ptr && !t->target.free(t->target.self, ptr, bytes, stream)) || t->failed;
}

static void trim(const trial *t) {
    cudaDeviceSynchronize();
    if (t->subject->trim) {
        t->subject->trim(t->target);
    }
}

static double held_mib(const trial *t) {
    return (double)excess(t->free_before, card_free_bytes()) / MIB;
}

/* MiB held after a trim, when a result outlives each of 100 buffers of 48 MiB. */
static double survivors(trial *t, size_t bytes) {
    enum { COUNT = 100 };
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = take(t, 48 * MIB, streams[0]);
        blocks[COUNT + i] = take(t, bytes, streams[0]);
    }
    for (int i = 0; i < COUNT; i++) {
        drop(t, blocks[i], 48 * MIB, streams[0]);
    }
    trim(t);
    double held = held_mib(t);
    for (int i = 0; i < COUNT; i++) {
        drop(t, blocks[COUNT + i], bytes, streams[0]);
    }
    return held;
}

typedef struct job {
    trial *trial;
    weir_stream stream;
} job;

static void *run_job(void *argument) {
    const job *j = argument;
    cudaSetDevice(0);
    for (int i = 0; i < 1000; i++) {
        drop(j->trial, take(j->trial, JOB_BYTES, j->stream), JOB_BYTES, j->stream);
    }
    cudaStreamSynchronize(j->stream);
    return NULL;
}

typedef enum job_place { ON_NEW_STREAMS, ON_NEW_THREADS, ON_STREAM_POOL } job_place;

/* Jobs' worth of memory held, after jobs in turn. */
static double jobs(trial *t, size_t place) {
    for (int i = 0; i < JOBS; i++) {
        job j = {t, place == ON_NEW_THREADS ? cudaStreamPerThread : streams[i % POOLED_STREAMS]};
        pthread_t thread;
        if (place == ON_NEW_STREAMS) {
            cudaStreamCreate(&j.stream);
            run_job(&j);
            cudaStreamDestroy(j.stream);
        } else if (pthread_create(&thread, NULL, run_job, &j) == 0) {
            pthread_join(thread, NULL);
        }
    }
    return held_mib(t) * MIB / JOB_BYTES;
}

static double growth_ms(trial *t, size_t count, bool times_trim) {
    size_t bytes = count == 1 ? 60 * GIB : 32 * MIB;
    double began = now_ns();
    for (size_t i = 0; i < count; i++) {
        blocks[i] = take(t, bytes, streams[0]);
    }
    cudaDeviceSynchronize();
    double taken = now_ns();
    for (size_t i = 0; i < count; i++) {
        drop(t, blocks[i], bytes, streams[0]);
    }
    trim(t);
    t->failed = t->failed || (times_trim && !t->subject->trim);
    return (times_trim ? now_ns() - taken : taken - began) / 1e6;
}

static double take_ms(trial *t, size_t count) {
    return growth_ms(t, count, false);
}

static double give_back_ms(trial *t, size_t count) {
    return growth_ms(t, count, true);
}

/* The next three give nanoseconds per call. */

static double among_streams(trial *t, size_t count) {
    enum { WARM_ROUNDS = 4, ROUNDS = 8 };
    for (size_t i = POOLED_STREAMS; i < count; i++) {
        cudaStreamCreate(&streams[i]);
    }
    double began = 0;
    for (size_t i = 0; i < ROUNDS * count; i++) {
        began = i == WARM_ROUNDS * count ? now_ns() : began;
        drop(t, take(t, 4096, streams[i % count]), 4096, streams[i % count]);
    }
    return (now_ns() - began) / (double)(2 * count * (ROUNDS - WARM_ROUNDS));
}

static size_t size_of_block(size_t i) {
    return 256 * (1 + (i * 37 % 256));
}

static double among_blocks(trial *t, size_t count) {
    enum { PAIRS = 200000 };
    unsigned short random[3] = {1};
    for (size_t i = 0; i < count; i++) {
        blocks[i] = take(t, size_of_block(i), streams[0]);
    }
    double began = now_ns();
    for (int pair = 0; pair < PAIRS; pair++) {
        size_t i = (size_t)nrand48(random) * count >> 31;
        drop(t, blocks[i], size_of_block(i), streams[0]);
        blocks[i] = take(t, size_of_block(i), streams[0]);
    }
    double ns = (now_ns() - began) / (double)(2 * PAIRS);
    for (size_t i = 0; i < count; i++) {
        drop(t, blocks[i], size_of_block(i), streams[0]);
    }
    return ns;
}

static void wait_for_unlock(void *mutex) {
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
}

/* Events behind a stalled stream fill its queue, so the blocks are spread over the whole pool. */
static double among_recorded(trial *t, size_t count) {
    static pthread_mutex_t stall = PTHREAD_MUTEX_INITIALIZER;
    t->failed = !t->subject->use_on_two;
    pthread_mutex_lock(&stall);
    for (int i = 1; i < POOLED_STREAMS; i++) {
        cudaLaunchHostFunc(streams[i], wait_for_unlock, &stall);
    }
    double began = now_ns();
    for (size_t i = 0; i < count && !t->failed; i++) {
        weir_stream user = streams[1 + (i % (POOLED_STREAMS - 1))];
        t->failed = !t->subject->use_on_two(t->target, 4096, streams[0], user);
    }
    double ns = (now_ns() - began) / (3.0 * (double)count);
    pthread_mutex_unlock(&stall);
    return ns;
}

static const struct shape {
    const char *name;
    double (*run)(trial *t, size_t argument);
    size_t argument;
} shapes[] = {
    {"survivors-512B", survivors, 512},
    {"survivors-4MiB", survivors, 4 * MIB},
    {"jobs-new-streams", jobs, ON_NEW_STREAMS},
    {"jobs-new-threads", jobs, ON_NEW_THREADS},
    {"jobs-stream-pool", jobs, ON_STREAM_POOL},
    {"take-60GiB", take_ms, 1},
    {"give-60GiB", give_back_ms, 1},
    {"take-600x32MiB", take_ms, 600},
    {"give-600x32MiB", give_back_ms, 600},
    {"blocks-10k", among_blocks, 10000},
    {"blocks-100k", among_blocks, 100000},
    {"recorded-1k", among_recorded, 1000},
    {"recorded-10k", among_recorded, 10000},
    {"streams-1k", among_streams, 1000},
    {"streams-10k", among_streams, 10000},
};

static void run_shape(const subject *s, const char *variant, const struct shape *shape) {
    trial t = {s, {}, card_free_bytes(), false};
    t.failed = !s->create(variant, &t.target);
    double value = t.failed ? 0 : shape->run(&t, shape->argument);
    printf("{\"value\": %.2f, \"fitted\": %s}\n", value, t.failed ? "false" : "true");
    fflush(stdout);
    cudaDeviceSynchronize();
    s->destroy(t.target);
    for (int i = POOLED_STREAMS; i < MOST_STREAMS && streams[i]; i++) {
        cudaStreamDestroy(streams[i]);
        streams[i] = NULL;
    }
}

int main(int argc, char **argv) {
    const subject *s = load_subject(argc, argv, "bench_shapes MODULE VARIANT SHAPE...");
    for (int i = 0; i < POOLED_STREAMS; i++) {
        cudaStreamCreate(&streams[i]);
    }
    for (int i = 3; i < argc; i++) {
        const struct shape *shape = shapes;
        while (strcmp(shape->name, argv[i]) != 0) {
            if (++shape == shapes + (sizeof shapes / sizeof *shapes)) {
                fprintf(stderr, "%s is no shape\n", argv[i]);
                return EXIT_FAILURE;
            }
        }
        run_shape(s, argv[2], shape);
    }
    return EXIT_SUCCESS;
}
