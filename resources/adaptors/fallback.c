/* The fallback adaptor. It has two keepers, and notes which blocks came from the second. */
#include <stdlib.h>

#include "resources/adaptors/blocks.h"

typedef struct fallback {
    weir_resource base;
    weir_resource *second;
    block_table from_second;
} fallback;

static weir_status fallback_allocate(weir_resource *self, request *r) {
    fallback *f = (fallback *)self;
    size_t alignment = r->alignment;
    weir_status status = pass_allocate(self, r);
    if (likely(status != WEIR_OUT_OF_MEMORY)) {
        return status;
    }
    weir_failure first;
    weir_failure_save(&first);
    r->alignment = alignment;
    status = weir_blocks_allocate(&f->from_second, f->second, r, NULL);
    if (status != WEIR_OK) {
        weir_fail(status, "%s; and as the fallback, %s", first.message, weir_last_error());
    }
    return status;
}

static weir_status fallback_free(weir_resource *self, request *r) {
    fallback *f = (fallback *)self;
    return weir_blocks_free(&f->from_second, f->second, self->upstream, r);
}

static weir_resource *side_of(weir_resource *self, const request *r) {
    fallback *f = (fallback *)self;
    return weir_blocks_contain(&f->from_second, r->ptr) ? f->second : self->upstream;
}

static weir_status fallback_size(weir_resource *self, request *r) {
    return resource_size(side_of(self, r), r);
}

static weir_status fallback_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    fallback *f = (fallback *)self;
    weir_status status =
        weir_blocks_resize(&f->from_second, f->second, self->upstream, r, new_bytes, done);
    /* A copy may still fit on the other side. */
    return status == WEIR_OUT_OF_MEMORY ? fallback_size(self, r) : status;
}

static weir_status fallback_record_stream(weir_resource *self, request *r) {
    return resource_record_stream(side_of(self, r), r);
}

static weir_status fallback_stats(weir_resource *self, bool reset_peaks, weir_stats *stats) {
    weir_resource *second = ((fallback *)self)->second;
    TRY(resource_stats(self->upstream, reset_peaks, stats));
    if (RESOURCE_WITH(second, pin) == RESOURCE_WITH(self->upstream, pin)) {
        return WEIR_OK; /* One keeper is under both. */
    }
    weir_stats more = {};
    TRY(resource_stats(second, reset_peaks, &more));
    stats->live_bytes += more.live_bytes;
    stats->peak_live_bytes += more.peak_live_bytes;
    stats->held_bytes += more.held_bytes;
    stats->peak_held_bytes += more.peak_held_bytes;
    stats->live_blocks += more.live_blocks;
    stats->allocations += more.allocations;
    return WEIR_OK;
}

static weir_status fallback_trim(weir_resource *self, size_t keep_bytes) {
    TRY(resource_trim(self->upstream, keep_bytes));
    return resource_trim(((fallback *)self)->second, keep_bytes);
}

static weir_status fallback_flush(weir_resource *self) {
    TRY(resource_flush(self->upstream));
    return resource_flush(((fallback *)self)->second);
}

static void fallback_pin(weir_resource *self, weir_resource *owner) {
    resource_pin_blocks(self->upstream, owner);
    resource_pin_blocks(((fallback *)self)->second, owner);
}

static weir_status fallback_destroy(weir_resource *self) {
    fallback *f = (fallback *)self;
    weir_resource *second = f->second;
    weir_blocks_destroy(&f->from_second);
    free(f);
    return weir_release(second);
}

weir_status weir_fallback_create(weir_resource *first, weir_resource *second,
                                 weir_resource **resource) {
    static const resource_ops ops = {.allocate = fallback_allocate,
                                     .free = fallback_free,
                                     .destroy = fallback_destroy,
                                     .resize = fallback_resize,
                                     .size = fallback_size,
                                     .record_stream = fallback_record_stream,
                                     .stats = fallback_stats,
                                     .trim = fallback_trim,
                                     .flush = fallback_flush,
                                     .pin = fallback_pin};
    TRY(weir_clear_result(resource));
    TRY(weir_resource_or_default(&first));
    TRY(weir_resource_or_default(&second));
    if (first->device != second->device) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "a resource of device %d cannot fall back on one of device %d", first->device,
                    second->device);
    }
    TRY(weir_adaptor_create(sizeof(fallback), &ops, first, resource));
    ((fallback *)*resource)->second = weir_retain(second);
    (*resource)->flags &= second->flags;
    return WEIR_OK;
}
