/*
 * bench_room FACTOR LOG...
 * Plays each log on a pool that has FACTOR times its peak live bytes: under max_bytes, and on a
 * card with only that much free. Prints a JSON object for each, with the time of the whole replay.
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

static void play_in(const script *s, size_t room, bool full_card) {
    weir_resource *pool = NULL;
    weir_resource *plain = NULL;
    must(weir_pool_create(NULL, &(weir_pool_options){.max_bytes = full_card ? 0 : room}, &pool));
    must(weir_cuda_create(NULL, &plain));
    player p;
    require(player_open(&p, s, allocator_of(pool)), p.why.text);
    weir_device_info info;
    must(weir_get_device_info(0, &info));
    size_t ballast_bytes = full_card && info.free_bytes > room ? info.free_bytes - room : 0;
    void *ballast = NULL;
    must(weir_alloc_sync(plain, ballast_bytes, &ballast));

    bool fitted = player_play(&p);
    printf("{\"limit\": \"%s\", \"fitted\": %s, \"seconds\": %.4f}\n",
           full_card ? "card" : "max_bytes", fitted ? "true" : "false", p.ns / 1e9);
    if (!fitted) {
        fprintf(stderr, "%s\n", p.why.text);
    }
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
        play_in(&s, room, false);
        play_in(&s, room, true);
        script_destroy(&s);
    }
    return EXIT_SUCCESS;
}
