/*
 * bench_room FACTOR LOG...
 * Plays each log on a pool that has FACTOR times its peak live bytes: under max_bytes, on a card
 * with only that much free, and under a limit that comes after a first pass. Prints a JSON object
 * for each, with the time of the whole replay.
 */
#include <stdlib.h>

#include <weir/weir.h>

#include "tools/player.h"

static void require(bool holds, const char *why) {
    if (!holds) {
        fprintf(stderr, "%s\n", why);
        exit(EXIT_FAILURE);
    }
}

static void must(weir_status status) {
    require(status == WEIR_OK, weir_last_error());
}

typedef enum limit { BY_MAX_BYTES, BY_CARD, AFTER_A_PASS, LIMITS } limit;

static void play_in(const script *s, size_t room, limit kind) {
    static const char *const names[LIMITS] = {"max_bytes", "card", "after a pass"};
    weir_resource *pool = NULL;
    weir_resource *plain = NULL;
    must(weir_pool_create(NULL, &(weir_pool_options){.max_bytes = kind == BY_MAX_BYTES ? room : 0},
                          &pool));
    must(weir_cuda_create(NULL, &plain));
    player p;
    require(player_open(&p, s, allocator_of(pool)), p.why.text);
    if (kind == AFTER_A_PASS) {
        require(player_play(&p) && player_rewind(&p), p.why.text);
        must(weir_pool_set_max_bytes(pool, room));
    }
    weir_device_info info;
    must(weir_get_device_info(0, &info));
    size_t ballast_bytes = kind == BY_CARD && info.free_bytes > room ? info.free_bytes - room : 0;
    void *ballast = NULL;
    must(weir_alloc_sync(plain, ballast_bytes, &ballast));

    bool fitted = player_play(&p);
    printf("{\"limit\": \"%s\", \"fitted\": %s, \"seconds\": %.4f}\n", names[kind],
           fitted ? "true" : "false", p.ns / 1e9);
    fflush(stdout);
    player_rewind(&p);
    player_close(&p);
    must(weir_free_sync(plain, ballast, ballast_bytes));
    weir_release(plain);
    weir_release(pool);
}

int main(int argc, char **argv) {
    require(argc > 2, "usage: bench_room FACTOR LOG...");
    for (int i = 2; i < argc; i++) {
        script s;
        problem why;
        require(script_load(&s, argv[i], &why), why.text);
        size_t room = (size_t)(strtod(argv[1], NULL) * (double)s.summary.peak_live_bytes);
        for (limit kind = BY_MAX_BYTES; kind < LIMITS; kind++) {
            play_in(&s, room, kind);
        }
        script_destroy(&s);
    }
    return EXIT_SUCCESS;
}
