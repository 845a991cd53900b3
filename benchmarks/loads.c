#include "benchmarks/loads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/numbers.h"

enum { PAIRS = 10000, MOST_LIVE = 200000 };

typedef struct writer {
    script *script;
    unsigned short random[3];
    step live[MOST_LIVE];
    uint32_t count; /* Entries past it hold the slots that are unused. */
    uint64_t live_bytes;
    bool failed;
} writer;

static void put(writer *w, step next) {
    log_summary *summary = &w->script->summary;
    w->failed |= !script_append(w->script, next);
    summary->slots = (uint32_t)max_of(summary->slots, next.slot + 1);
    summary->streams = (uint32_t)max_of(summary->streams, next.stream + 1U);
    summary->peak_live_bytes = max_of(summary->peak_live_bytes, w->live_bytes);
}

static void allocate(writer *w, uint64_t bytes) {
    step *s = &w->live[w->count];
    *s = (step){.bytes = bytes & PTRDIFF_MAX,
                .slot = w->count < w->script->summary.slots ? s->slot : w->count};
    w->count++;
    w->live_bytes += bytes;
    put(w, *s);
}

static void free_block(writer *w, uint32_t index, uint16_t stream) {
    step s = w->live[index];
    w->live[index] = w->live[--w->count];
    w->live[w->count] = s;
    w->live_bytes -= s.bytes;
    put(w, (step){s.bytes, true, s.slot, stream, 0});
}

static uint64_t below(writer *w, uint64_t bound) {
    return (uint64_t)(erand48(w->random) * (double)bound);
}

static uint64_t log_uniform(writer *w, uint64_t least, uint64_t most) {
    return (uint64_t)((double)least * pow((double)most / (double)least, erand48(w->random)));
}

static void pairs(writer *w, uint64_t bytes, uint16_t free_stream) {
    for (int i = 0; i < PAIRS; i++) {
        allocate(w, bytes);
        free_block(w, w->count - 1, free_stream);
    }
}

/* RMM's own recipe. A `least` of 0 gives uniform sizes. */
static void random_load(writer *w, unsigned allocations, uint64_t least, uint64_t most) {
    while (allocations > 0 || w->count > 0) {
        uint64_t bytes = least ? log_uniform(w, least, most) : 1 + below(w, most);
        if (w->count == 0 ||
            (allocations > 0 && below(w, 100) < 73 && w->live_bytes + bytes < 16000 * MIB)) {
            allocate(w, bytes);
            allocations--;
        } else {
            free_block(w, (uint32_t)below(w, w->count), 0);
        }
    }
}

/* Operators of a query: each makes a few columns and temporaries of its own row count. */
static void queries(writer *w) {
    for (int operation = 0; operation < 3000; operation++) {
        uint64_t rows = log_uniform(w, 100, 20000000);
        uint32_t before = w->count;
        for (uint64_t i = 2 + below(w, 8); i > 0; i--) {
            allocate(w, below(w, 3) ? rows << below(w, 4) : 1 + below(w, 4096));
        }
        for (uint64_t kept = below(w, 3); w->count > before + kept;) {
            free_block(w, before + (uint32_t)below(w, w->count - before), 0);
        }
        while (w->count > 100) {
            free_block(w, (uint32_t)below(w, w->count), 0);
        }
    }
}

/* Leaves that many holes, and then allocates and frees sizes on both sides of theirs. */
static size_t holes(writer *w, uint32_t count) {
    for (uint32_t i = 0; i < 2 * count; i++) {
        allocate(w, 256 * (1 + below(w, 64)));
    }
    for (uint32_t i = count; i-- > 0;) {
        free_block(w, 2 * i, 0);
    }
    size_t setup = w->script->count;
    for (int i = 0; i < 10 * PAIRS; i++) {
        allocate(w, log_uniform(w, 256, 4 * MIB));
        free_block(w, w->count - 1, 0);
    }
    return setup;
}

bool load_is_threaded(const char *name) {
    return strcmp(name, "threads-pairs") == 0 || strcmp(name, "threads-random") == 0;
}

static bool write_load(writer *w, const char *name, size_t *setup) {
#define IS(text) (strcmp(name, text) == 0)
    if (IS("pairs") || IS("threads-pairs") || IS("other-stream")) {
        pairs(w, 65536, IS("other-stream"));
    } else if (IS("pairs-24MiB")) {
        pairs(w, 24 * MIB, 0);
    } else if (IS("random-1k") || IS("random-100k")) {
        random_load(w, IS("random-1k") ? 1000 : 100000, 0, MIB);
    } else if (IS("random-10k")) {
        random_load(w, 10000, 0, 64 * MIB);
    } else if (IS("threads-random")) {
        random_load(w, 4000, 256, 4 * MIB);
    } else if (IS("queries")) {
        queries(w);
    } else if (IS("holes-100") || IS("holes-100k")) {
        *setup = holes(w, IS("holes-100") ? 100 : 100000);
    } else {
        return false;
    }
    return true;
}

bool load_make(const char *name, unsigned thread, script *made, size_t *setup, problem *why) {
    *made = (script){};
    *setup = 0;
    writer *w = calloc(1, sizeof *w);
    if (!w) {
        return COMPLAIN(why, "out of host memory");
    }
    w->script = made;
    w->random[2] = (unsigned short)(thread + 1);
    bool known = write_load(w, name, setup);
    bool failed = w->failed;
    free(w);
    return known ? !failed || COMPLAIN(why, "out of host memory") : script_load(made, name, why);
}
