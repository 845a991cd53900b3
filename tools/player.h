/** Plays a script on any allocator, and times it. The command and the benchmarks share this. */
#ifndef WEIR_TOOLS_PLAYER_H
#define WEIR_TOOLS_PLAYER_H

#include "tools/allocator.h"
#include "tools/progress.h"
#include "tools/script.h"

allocator allocator_of(weir_resource *resource);

typedef struct player {
    const script *script;
    allocator target;
    weir_stream *streams;
    void **blocks;
    size_t done; /**< Steps played so far. */
    double ns;   /**< The time in them. */
    problem why; /**< After a failure: weir's last error on the thread that met it. */
} player;

/** Makes a stream for each of the script's. */
bool player_open(player *p, const script *s, allocator target);

/** Plays on the calling thread, up to step `end`. */
bool player_advance(player *p, size_t end);

/**
 * Plays the whole script, each step on a thread that stands for its own. The threads take turns in
 * the script's order, so live memory is always what it was; handing over is not timed.
 */
bool player_play(player *p);

/** Frees what is still live, waits for the streams, and goes back to the first step. */
bool player_rewind(player *p);

void player_close(player *p);

#endif
