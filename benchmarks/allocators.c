/*
 * bench_allocators MODULE VARIANT LOAD...
 * Plays each load on a new allocator, once cold and then warm, and prints a JSON object a load.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include <weir/weir.h>

#include "benchmarks/loads.h"
#include "benchmarks/subject.h"
#include "tools/player.h"

enum { LEAST_PASSES = 4, MOST_PASSES = 41 };

#define ENOUGH_NS 2e8

typedef struct runner {
    pthread_t thread;
    pthread_barrier_t *start;
    script script;
    size_t setup;
    player player;
    bool played;
} runner;

static size_t free_bytes(void) {
    weir_device_info info = {0};
    weir_get_device_info(0, &info);
    return info.free_bytes;
}

static void *play(void *argument) {
    runner *r = argument;
    r->played = player_advance(&r->player, r->setup);
    r->player.ns = 0;
    pthread_barrier_wait(r->start);
    r->played = r->played &&
                (r->setup ? player_advance(&r->player, r->script.count) : player_play(&r->player));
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
    allocator target = {0};
    for (unsigned i = 0; i < threads; i++) {
        if (!player_open(&runners[i].player, &runners[i].script, target)) {
            exit(EXIT_FAILURE);
        }
    }
    size_t before = free_bytes();
    if (!s->create(variant, &target)) {
        exit(EXIT_FAILURE);
    }
    for (unsigned i = 0; i < threads; i++) {
        runners[i].player.target = target;
    }
    double ns = pass(runners, threads);
    printf("{\"live_bytes\": %llu, \"cold_ns\": %.1f, \"held_bytes\": %zu, \"ns\": [",
           (unsigned long long)runners->script.summary.peak_live_bytes, ns, before - free_bytes());
    double start = now_ns();
    for (int i = 0;
         ns >= 0 && i < MOST_PASSES && (i < LEAST_PASSES || now_ns() - start < ENOUGH_NS); i++) {
        ns = pass(runners, threads);
        printf("%s%.1f", i ? ", " : "", ns);
    }
    printf("], \"warm_held_bytes\": %zu, \"fitted\": %s}\n", before - free_bytes(),
           ns >= 0 ? "true" : "false");
    fflush(stdout);
    s->destroy(target);
}

int main(int argc, char **argv) {
    void *module = argc > 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    const subject *s = module ? dlsym(module, "benchmark_subject") : NULL;
    if (!s) {
        fprintf(stderr, "%s\n",
                argc > 3 ? dlerror() : "usage: bench_allocators MODULE VARIANT LOAD...");
        return EXIT_FAILURE;
    }
    for (int load = 3; load < argc; load++) {
        runner runners[LOAD_THREADS] = {0};
        unsigned threads = load_is_threaded(argv[load]) ? LOAD_THREADS : 1;
        for (unsigned i = 0; i < threads; i++) {
            problem why;
            if (!load_make(argv[load], i, &runners[i].script, &runners[i].setup, &why)) {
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
