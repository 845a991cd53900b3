/*
 * The statistics adaptor: a tally whose ceiling is the peak. A scope lowers the ceiling to what is
 * live when it opens, and puts the higher of the two peaks back when it closes.
 */
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include <weir/statistics.h>

#include "resources/adaptors/report.h"
#include "resources/adaptors/tally.h"
#include "src/numbers.h"

/* One for each path of names, so it is open at most once. */
typedef struct scope {
    struct scope *parent, *child, *last_child, *sibling;
    const char *name;
    int depth;
    uint64_t entries;
    weir_counts closed; /* Over its finished entries. */
    weir_counts open;   /* Of the entry under way, as the last report saw it. */
    tally_reading start;
} scope;

typedef struct statistics {
    tally tally;
    pthread_mutex_t lock; /* Guards the scopes. */
    scope root, *innermost;
    void *by_name; /* A tree of all scopes but the root. */
    report report;
} statistics;

static weir_status statistics_allocate(weir_resource *self, request *r) {
    TRY(pass_allocate(self, r));
    weir_tally_add((tally *)self, (amount){{r->bytes, 1}}, CEILING_RISES);
    return WEIR_OK;
}

static weir_status statistics_resize(weir_resource *self, request *r, size_t new_bytes,
                                     bool *done) {
    TRY(resource_resize(self->upstream, r, new_bytes, done));
    if (*done) {
        weir_tally_add((tally *)self, (amount){{excess(new_bytes, r->bytes), 0}}, CEILING_RISES);
        weir_tally_remove((tally *)self, (amount){{excess(r->bytes, new_bytes), 0}});
    }
    return WEIR_OK;
}

static weir_status statistics_stats(weir_resource *self, bool reset_peaks, weir_stats *stats) {
    statistics *s = (statistics *)self;
    TRY(resource_stats(self->upstream, reset_peaks, stats));
    pthread_mutex_lock(&s->lock);
    if (reset_peaks && s->innermost == &s->root) {
        weir_tally_set_ceiling(&s->tally, weir_tally_lock(&s->tally).live);
        weir_tally_unlock(&s->tally);
    }
    pthread_mutex_unlock(&s->lock);
    return WEIR_OK;
}

static weir_counts counts_since(const tally_reading *start, const tally_reading *now) {
    return (weir_counts){.live_bytes = (int64_t)(now->live.of[BYTES] - start->live.of[BYTES]),
                         .peak_bytes = now->ceiling.of[BYTES] - start->live.of[BYTES],
                         .total_bytes = now->total.of[BYTES] - start->total.of[BYTES],
                         .live_blocks = (int64_t)(now->live.of[BLOCKS] - start->live.of[BLOCKS]),
                         .peak_blocks = now->ceiling.of[BLOCKS] - start->live.of[BLOCKS],
                         .total_blocks = now->total.of[BLOCKS] - start->total.of[BLOCKS]};
}

static weir_counts combine(weir_counts a, weir_counts b) {
    return (weir_counts){a.live_bytes + b.live_bytes,          max_of(a.peak_bytes, b.peak_bytes),
                         a.total_bytes + b.total_bytes,        a.live_blocks + b.live_blocks,
                         max_of(a.peak_blocks, b.peak_blocks), a.total_blocks + b.total_blocks};
}

/* Gives the counts of an open scope, and makes `now` what its parent sees. */
static weir_counts step_out_of(const scope *c, tally_reading *now) {
    weir_counts counts = counts_since(&c->start, now);
    for (int unit = 0; unit < UNITS; unit++) {
        now->ceiling.of[unit] = max_of(now->ceiling.of[unit], c->start.ceiling.of[unit]);
    }
    return counts;
}

/* Parents come before their children. */
static scope *next_scope(const scope *c) {
    if (c->child) {
        return c->child;
    }
    while (c && !c->sibling) {
        c = c->parent;
    }
    return c ? c->sibling : NULL;
}

static weir_status write_report(weir_resource *self, FILE *file) {
    statistics *s = (statistics *)self;
    pthread_mutex_lock(&s->lock);
    tally_reading now = weir_tally_lock(&s->tally);
    weir_tally_unlock(&s->tally);
    for (scope *c = s->innermost; c; c = c->parent) {
        c->open = step_out_of(c, &now);
    }
    (void)fprintf(file, "%8s %15s %15s %17s %12s  %s\n", "entries", "peak bytes", "live bytes",
                  "total bytes", "allocations", "scope");
    for (const scope *c = &s->root; c; c = next_scope(c)) {
        weir_counts all = combine(c->closed, c->open);
        (void)fprintf(
            file, "%8" PRIu64 " %15" PRIu64 " %15" PRId64 " %17" PRIu64 " %12" PRIu64 "  %*s%s\n",
            c->entries, all.peak_bytes, all.live_bytes, all.total_bytes, all.total_blocks,
            2 * c->depth, "", c->name);
    }
    pthread_mutex_unlock(&s->lock);
    return weir_report_flush(file);
}

static weir_status statistics_destroy(weir_resource *self) {
    statistics *s = (statistics *)self;
    weir_tally_settle(&s->tally);
    weir_status status = weir_report_close(&s->report);
    tdestroy(s->by_name, free);
    pthread_mutex_destroy(&s->lock);
    free(s);
    return status;
}

static const resource_ops ops = {.allocate = statistics_allocate,
                                 .free = weir_tally_free,
                                 .destroy = statistics_destroy,
                                 .resize = statistics_resize,
                                 .stats = statistics_stats};

weir_status weir_statistics_create_sized(size_t options_size, weir_resource *upstream,
                                         const weir_statistics_options *options,
                                         weir_resource **resource) {
    weir_statistics_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    TRY(weir_adaptor_create(sizeof(statistics), &ops, upstream, resource));
    statistics *s = (statistics *)*resource;
    pthread_mutex_init(&s->lock, NULL);
    s->root = (scope){.name = "(all)", .entries = 1};
    s->innermost = &s->root;
    return weir_adaptor_finish(
        weir_report_open(&s->report, chosen.report_path, write_report, *resource), resource);
}

static int compare_scopes(const void *left, const void *right) {
    const scope *a = left;
    const scope *b = right;
    if (a->parent != b->parent) {
        return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
    }
    return strcmp(a->name, b->name);
}

static scope *child_named(statistics *s, const char *name) {
    scope *parent = s->innermost;
    scope wanted = {.parent = parent, .name = name, .depth = parent->depth + 1};
    scope *const *node = (scope *const *)tfind(&wanted, &s->by_name, compare_scopes);
    if (node) {
        return *node;
    }
    size_t name_bytes = strlen(name) + 1;
    scope *made = malloc(sizeof *made + name_bytes);
    if (!made) {
        return NULL;
    }
    *made = wanted;
    made->name = memcpy(made + 1, name, name_bytes);
    if (!tsearch(made, &s->by_name, compare_scopes)) {
        free(made);
        return NULL;
    }
    *(parent->child ? &parent->last_child->sibling : &parent->child) = made;
    parent->last_child = made;
    return made;
}

weir_status weir_statistics_push(weir_resource *resource, const char *name) {
    REQUIRE_ARGUMENT(name, "the scope's name");
    TRY(weir_adaptor_find(&resource, &ops, "statistics"));
    statistics *s = (statistics *)resource;
    pthread_mutex_lock(&s->lock);
    scope *c = child_named(s, name);
    if (c) {
        c->entries++;
        c->start = weir_tally_lock(&s->tally);
        weir_tally_set_ceiling(&s->tally, c->start.live);
        weir_tally_unlock(&s->tally);
        s->innermost = c;
    }
    pthread_mutex_unlock(&s->lock);
    return c ? WEIR_OK : FAIL_HOST_MEMORY();
}

static weir_status read_innermost(weir_resource *resource, bool closes, weir_counts *out,
                                  size_t out_size) {
    TRY(weir_adaptor_find(&resource, &ops, "statistics"));
    statistics *s = (statistics *)resource;
    pthread_mutex_lock(&s->lock);
    scope *c = s->innermost;
    bool allowed = !closes || c->parent;
    tally_reading now = weir_tally_lock(&s->tally);
    weir_counts counts = step_out_of(c, &now);
    if (closes && allowed) {
        weir_tally_set_ceiling(&s->tally, now.ceiling);
        c->closed = combine(c->closed, counts);
        c->open = (weir_counts){};
        s->innermost = c->parent;
    }
    weir_tally_unlock(&s->tally);
    pthread_mutex_unlock(&s->lock);
    if (!allowed) {
        return FAIL(WEIR_INVALID_ARGUMENT, "no statistics scope is open");
    }
    if (out) {
        weir_write_sized(out, out_size, &counts, sizeof counts);
    }
    return WEIR_OK;
}

weir_status weir_statistics_pop_sized(size_t counts_size, weir_resource *resource,
                                      weir_counts *counts) {
    return read_innermost(resource, true, counts, counts_size);
}

weir_status weir_statistics_get_sized(size_t counts_size, weir_resource *resource,
                                      weir_counts *counts) {
    REQUIRE_ARGUMENT(counts, "the place for the counts");
    return read_innermost(resource, false, counts, counts_size);
}

weir_status weir_statistics_report(weir_resource *resource, FILE *file) {
    REQUIRE_ARGUMENT(file, "the file");
    TRY(weir_adaptor_find(&resource, &ops, "statistics"));
    return write_report(resource, file);
}
