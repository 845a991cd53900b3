/* The tracking adaptor: a note for each live block, and a report of them by origin. */
#include <execinfo.h>
#include <stdlib.h>

#include <weir/tracking.h>

#include "resources/adaptors/blocks.h"
#include "resources/adaptors/origins.h"
#include "resources/adaptors/report.h"

typedef struct tracker {
    weir_resource base;
    bool call_stacks;
    report report;
    block_table blocks;
} tracker;

static weir_status tracker_allocate(weir_resource *self, request *r) {
    tracker *t = (tracker *)self;
    const origin *from = unlikely(t->call_stacks) ? weir_origin_traced() : weir_origin_tagged();
    return from ? weir_blocks_allocate(&t->blocks, self->upstream, r, from) : FAIL_HOST_MEMORY();
}

static weir_status tracker_free(weir_resource *self, request *r) {
    return weir_blocks_free(&((tracker *)self)->blocks, self->upstream, self->upstream, r);
}

static weir_status tracker_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    return weir_blocks_resize(&((tracker *)self)->blocks, self->upstream, self->upstream, r,
                              new_bytes, done);
}

typedef struct group {
    const block_note *first;
    size_t bytes, blocks;
} group;

static int by_origin(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const block_note *)left)->origin;
    uintptr_t b = (uintptr_t)((const block_note *)right)->origin;
    return (a > b) - (a < b);
}

static int most_bytes_first(const void *left, const void *right) {
    size_t a = ((const group *)left)->bytes;
    size_t b = ((const group *)right)->bytes;
    return (a < b) - (a > b);
}

static void write_group(FILE *file, const group *g) {
    const origin *from = g->first->origin;
    (void)fprintf(file, "  %zu bytes in %zu block%s, such as %p: %s\n", g->bytes, g->blocks,
                  g->blocks == 1 ? "" : "s", g->first->ptr, *from->tag ? from->tag : "(no tag)");
    char **names =
        from->frame_count ? backtrace_symbols(from->frames, (int)from->frame_count) : NULL;
    for (size_t i = 0; names && i < from->frame_count; i++) {
        (void)fprintf(file, "      %s\n", names[i]);
    }
    free((void *)names);
}

static weir_status write_groups(FILE *file, block_note *notes, size_t count) {
    group *groups = malloc((count + 1) * sizeof *groups);
    if (!groups) {
        return FAIL_HOST_MEMORY();
    }
    qsort(notes, count, sizeof *notes, by_origin);
    size_t group_count = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || notes[i].origin != notes[i - 1].origin) {
            groups[group_count++] = (group){.first = &notes[i]};
        }
        groups[group_count - 1].bytes += notes[i].bytes;
        groups[group_count - 1].blocks++;
        bytes += notes[i].bytes;
    }
    qsort(groups, group_count, sizeof *groups, most_bytes_first);
    (void)fprintf(file, "weir: %zu bytes in %zu block%s not freed\n", bytes, count,
                  count == 1 ? "" : "s");
    for (size_t i = 0; i < group_count; i++) {
        write_group(file, &groups[i]);
    }
    free(groups);
    return weir_report_flush(file);
}

static weir_status write_report(weir_resource *self, FILE *file) {
    block_note *notes = NULL;
    size_t count = 0;
    TRY(weir_blocks_copy(&((tracker *)self)->blocks, &notes, &count));
    weir_status status = write_groups(file, notes, count);
    free(notes);
    return status;
}

static weir_status tracker_destroy(weir_resource *self) {
    tracker *t = (tracker *)self;
    weir_status status = weir_report_close(&t->report);
    weir_blocks_destroy(&t->blocks);
    free(t);
    return status;
}

static const resource_ops ops = {.allocate = tracker_allocate,
                                 .free = tracker_free,
                                 .destroy = tracker_destroy,
                                 .resize = tracker_resize};

weir_status weir_tracking_create_sized(size_t options_size, weir_resource *upstream,
                                       const weir_tracking_options *options,
                                       weir_resource **resource) {
    weir_tracking_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    TRY(weir_adaptor_create(sizeof(tracker), &ops, upstream, resource));
    tracker *t = (tracker *)*resource;
    t->call_stacks = chosen.call_stacks;
    return weir_adaptor_finish(
        weir_report_open(&t->report, chosen.report_path, write_report, *resource), resource);
}

weir_status weir_tracking_visit(weir_resource *resource,
                                void (*visit)(void *state, const weir_tracked_block *block),
                                void *state) {
    REQUIRE_ARGUMENT(visit, "the function");
    TRY(weir_adaptor_find(&resource, &ops, "tracking"));
    block_note *notes = NULL;
    size_t count = 0;
    TRY(weir_blocks_copy(&((tracker *)resource)->blocks, &notes, &count));
    for (const block_note *n = notes; n < notes + count; n++) {
        const origin *from = n->origin;
        visit(state, &(weir_tracked_block){n->ptr, n->bytes, n->stream, from->tag, from->frames,
                                           from->frame_count});
    }
    free(notes);
    return WEIR_OK;
}

weir_status weir_tracking_report(weir_resource *resource, FILE *file) {
    REQUIRE_ARGUMENT(file, "the file");
    TRY(weir_adaptor_find(&resource, &ops, "tracking"));
    return write_report(resource, file);
}
