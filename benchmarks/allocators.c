/*
 * bench_allocators MODULE VARIANT LOAD...
 * Plays each load on a new allocator, once cold and then warm, and prints a JSON object a load.
 * With "busy-" before a load, its streams always have work queued.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <cuda_runtime_api.h>

#include "benchmarks/harness.h"
#include "benchmarks/loads.h"
#include "src/numbers.h"
#include "tools/player.h"

enum { LEAST_PASSES = 4, MOST_PASSES = 41, CALLS_PER_STRETCH = 256, SCRATCH_BYTES = 512 << 20 };

#define BUSY "busy-"

#define ENOUGH_NS 2e8

typedef struct runner {
    pthread_t thread;
    pthread_barrier_t *start;
    script script;
    size_t setup;
    player player;
    bool is_busy, played;
} runner;

/* Work for busy streams: each stretch of calls is followed by a longer one of clearing this. */
static void *scratch;

static bool play_on_busy_streams(player *p) {
    const script *s = p->script;
    bool played = true;
    while (played && p->done < s->count) {
        cudaMemsetAsync(scratch, 0, SCRATCH_BYTES, p->streams[s->steps[p->done].stream]);
        played = player_advance(p, min_of(p->done + CALLS_PER_STRETCH, s->count));
    }
    return played;
}

static bool play_timed_part(runner *r) {
    if (r->is_busy) {
        return play_on_busy_streams(&r->player);
    }
    return r->setup ? player_advance(&r->player, r->script.count) : player_play(&r->player);
}

static void *play(void *argument) {
    runner *r = argument;
    r->played = player_advance(&r->player, r->setup);
    r->player.ns = 0;
    pthread_barrier_wait(r->start);
    r->played = r->played && play_timed_part(r);
    return NULL;
}

/* The time per call, as a mean over the threads, or a negative number if a call failed. */
static double pass(runner *runners, unsigned threads) {
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, threads);
    for (unsigned i = 0; i < threads; i++) {
        runners[i].start = &start;
        if (i > 0 && pthread_create(&runners[i].thread, NULL, play, &runners[i]) != 0) {
            exit(EXIT_FAILURE);
        }
    }
    play(runners);
    for (unsigned i = 1; i < threads; i++) {
        pthread_join(runners[i].thread, NULL);
    }
    pthread_barrier_destroy(&start);
    double ns = 0;
    bool played = true;
    for (runner *r = runners; r < runners + threads; r++) {
        ns += r->player.ns / (double)(r->script.count - r->setup) / threads;
        played = player_rewind(&r->player) && r->played && played;
    }
    return played ? ns : -1;
}

static void measure(const subject *s, const char *variant, runner *runners, unsigned threads) {
    allocator target = {};
    for (unsigned i = 0; i < threads; i++) {
        if (!player_open(&runners[i].player, &runners[i].script, target)) {
            exit(EXIT_FAILURE);
        }
    }
    size_t before = card_free_bytes();
    if (!s->create(variant, &target)) {
        exit(EXIT_FAILURE);
    }
    for (unsigned i = 0; i < threads; i++) {
        runners[i].player.target = target;
    }
    double ns = pass(runners, threads);
    printf("{\"live_bytes\": %llu, \"cold_ns\": %.1f, \"held_bytes\": %zu, \"ns\": [",
           (unsigned long long)runners->script.summary.peak_live_bytes, ns,
           before - card_free_bytes());
    double start = now_ns();
    for (int i = 0;
         ns >= 0 && i < MOST_PASSES && (i < LEAST_PASSES || now_ns() - start < ENOUGH_NS); i++) {
        ns = pass(runners, threads);
        printf("%s%.1f", i ? ", " : "", ns);
    }
    printf("], \"warm_held_bytes\": %zu, \"fitted\": %s}\n", before - card_free_bytes(),
           ns >= 0 ? "true" : "false");
    fflush(stdout);
    s->destroy(target);
}

int main(int argc, char **argv) {
    const subject *s = load_subject(argc, argv, "bench_allocators MODULE VARIANT LOAD...");
    if (cudaMalloc(&scratch, SCRATCH_BYTES) != cudaSuccess ||
        cudaMemset(scratch, 0, SCRATCH_BYTES) != cudaSuccess) {
        return EXIT_FAILURE;
    }
    for (int load = 3; load < argc; load++) {
        runner runners[LOAD_THREADS] = {};
        unsigned threads = load_is_threaded(argv[load]) ? LOAD_THREADS : 1;
        for (unsigned i = 0; i < threads; i++) {
            problem why;
            runners[i].is_busy = strncmp(argv[load], BUSY, strlen(BUSY)) == 0;
            const char *name = argv[load] + (runners[i].is_busy ? strlen(BUSY) : 0);
            if (!load_make(name, i, &runners[i].script, &runners[i].setup, &why)) {
                fprintf(stderr, "%s: %s\n", argv[load], why.text);
                return EXIT_FAILURE;
            }
        }
        measure(s, argv[2], runners, threads);
        for (unsigned i = 0; i < threads; i++) {
            player_close(&runners[i].player);
            script_destroy(&runners[i].script);
        }
    }
    return EXIT_SUCCESS;
}
