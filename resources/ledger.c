#include "resources/ledger.h"

#include <pthread.h>
#include <stdlib.h>

#include "resources/uses.h"

enum { FIRST_BUCKETS = 64, RECENT_FREES = 256 };

typedef struct entry {
    struct entry *next;
    void *ptr;
    void *base; /* What the source returned; `ptr` may lie above it, for alignment. */
    size_t bytes, alignment;
    uintptr_t mark;
    uint64_t context;
    stream_use *uses;
    stream_use origin; /* The stream that allocated it. */
    /* Behind the allocation, which may itself be behind other work on the same memory. */
    driver_event ready;
    uint64_t ready_context;
} entry;

typedef struct ledger {
    weir_resource base;
    ledger_source source;
    pthread_mutex_t lock; /* Guards what follows. Never held while the source runs. */
    entry **buckets;
    size_t bucket_count;
    size_t promised_bytes; /* Live, or being allocated. */
    weir_stats stats;
    void *recent[RECENT_FREES]; /* Tells a double free from a foreign pointer. */
    size_t recent_count;
    entry *spares; /* Unused entries, which keep their events. */
} ledger;

static entry **bucket_for(const ledger *l, const void *ptr) {
    return &l->buckets[(((uintptr_t)ptr * UINT64_C(0x9E3779B97F4A7C15)) >> 32) &
                       (l->bucket_count - 1)];
}

static void link_entry(ledger *l, entry *e) {
    entry **bucket = bucket_for(l, e->ptr);
    e->next = *bucket;
    *bucket = e;
}

/* If host memory is short, the chains just get longer. */
static void grow_table(ledger *l) {
    entry **old = l->buckets;
    size_t old_count = l->bucket_count;
    entry **buckets = (entry **)calloc(2 * old_count, sizeof *buckets);
    if (!buckets) {
        return;
    }
    l->buckets = buckets;
    l->bucket_count = 2 * old_count;
    for (size_t i = 0; i < old_count; i++) {
        for (entry *e = old[i], *next = NULL; e; e = next) {
            next = e->next;
            link_entry(l, e);
        }
    }
    free((void *)old);
}

static weir_status fail_not_live(const ledger *l, void *ptr) {
    for (size_t i = 0; i < RECENT_FREES; i++) {
        if (l->recent[i] == ptr) {
            return FAIL(WEIR_DOUBLE_FREE, "%p is already free", ptr);
        }
    }
    return FAIL(WEIR_FOREIGN_POINTER, "%p is not a live block of the %s resource", ptr,
                l->source.name);
}

/* After a reset a dead block and a new one may share an address, so all entries get a look. */
static entry **find(const ledger *l, const request *r, weir_status *status) {
    const entry *near_miss = NULL;
    for (entry **link = bucket_for(l, r->ptr); *link; link = &(*link)->next) {
        if ((*link)->ptr == r->ptr) {
            if (block_matches((*link)->mark, (*link)->bytes, r)) {
                return link;
            }
            near_miss = *link;
        }
    }
    *status = near_miss ? weir_fail_mismatch(near_miss->mark, near_miss->bytes, r)
                        : fail_not_live(l, r->ptr);
    return NULL;
}

static size_t padding_of(const ledger *l, const entry *e) {
    size_t native = l->source.alignment;
    return native && e->alignment > native ? e->alignment - native : 0;
}

static weir_status source_allocate(ledger *l, entry *e, weir_stream stream) {
    size_t padding = padding_of(l, e);
    TRY(l->source.table.allocate(l->source.state, e->bytes + padding, e->alignment - padding,
                                 stream, &e->base));
    e->ptr = padding ? (char *)e->base + (-(uintptr_t)e->base & (e->alignment - 1)) : e->base;
    return WEIR_OK;
}

static weir_status source_free(ledger *l, const entry *e, weir_stream stream) {
    size_t padding = padding_of(l, e);
    return l->source.table.free(l->source.state, e->base, e->bytes + padding,
                                e->alignment - padding, stream);
}

/* Picks the stream for the source. A call that names none gets a stream of its own. */
static weir_status open_stream(const ledger *l, const request *r, weir_stream *stream) {
    *stream = r->stream;
    if (r->order != ORDER_STREAM) {
        return l->source.ignores_streams ? WEIR_OK
                                         : weir_driver.stream_create(l->base.device, stream);
    }
    if (l->base.flags & WEIR_CAPTURE_SAFE) {
        return WEIR_OK;
    }
    return weir_require_plain_stream(r->stream, "this resource cannot work; a pool can");
}

static void close_stream(const ledger *l, const request *r, weir_stream stream) {
    if (r->order != ORDER_STREAM && !l->source.ignores_streams) {
        weir_driver.stream_destroy(stream);
    }
}

static weir_status check_new_block(const ledger *l, const request *r, const entry *e,
                                   weir_stream stream) {
    if (!e->ptr) {
        return FAIL(WEIR_OUT_OF_MEMORY, "the %s resource returned NULL for %zu bytes",
                    l->source.name, e->bytes);
    }
    if ((uintptr_t)e->ptr & (e->alignment - 1)) {
        return FAIL(WEIR_BAD_ALIGNMENT, "the %s resource returned %p for an alignment of %zu",
                    l->source.name, e->ptr, e->alignment);
    }
    return r->order == ORDER_SYNC && !l->source.ignores_streams ? weir_driver.stream_wait(stream)
                                                                : WEIR_OK;
}

static bool has_event(const entry *e) {
    return e->ready && e->ready_context == weir_driver.context_id(e->origin.device);
}

static void destroy_event(entry *e) {
    if (has_event(e)) {
        weir_driver.event_destroy(e->ready);
    }
    e->ready = NULL;
}

static bool is_stream_ordered(const ledger *l, const entry *e) {
    return !l->source.ignores_streams && e->origin.identity.mode == STREAM_PLAIN;
}

static weir_status record_allocation(entry *e, weir_stream stream) {
    int device = 0;
    TRY(weir_driver.stream_device(stream, &device));
    if (device != e->origin.device || !has_event(e)) {
        destroy_event(e);
        e->origin.device = device;
        TRY(weir_driver.event_create(device, &e->ready));
        e->ready_context = weir_driver.context_id(device);
    }
    return weir_driver.event_record(e->ready, stream);
}

static weir_status obtain(ledger *l, const request *r, entry *e) {
    weir_stream stream = NULL;
    e->origin.stream = r->stream;
    e->origin.identity.mode = STREAM_UNUSABLE;
    if (r->order == ORDER_STREAM) {
        TRY(weir_driver.identify(r->stream, &e->origin.identity));
    }
    TRY(open_stream(l, r, &stream));
    weir_status status = source_allocate(l, e, stream);
    if (status == WEIR_OK) {
        status = check_new_block(l, r, e, stream);
        if (status == WEIR_OK && is_stream_ordered(l, e)) {
            status = record_allocation(e, stream);
        }
        if (status != WEIR_OK && e->base) {
            source_free(l, e, stream);
        }
    }
    close_stream(l, r, stream);
    e->context = l->source.dies_at_reset ? weir_driver.context_id(l->base.device) : 0;
    return status;
}

static weir_status promise(ledger *l, size_t bytes) {
    pthread_mutex_lock(&l->lock);
    size_t live = l->promised_bytes;
    bool fits = !l->source.max_bytes || bytes <= l->source.max_bytes - live;
    l->promised_bytes += fits ? bytes : 0;
    pthread_mutex_unlock(&l->lock);
    if (!fits) {
        return FAIL(WEIR_OUT_OF_MEMORY,
                    "the %s resource has no room for %zu bytes: %zu are live, and the limit is %zu",
                    l->source.name, bytes, live, l->source.max_bytes);
    }
    return WEIR_OK;
}

static void enter_block(ledger *l, entry *e, weir_resource *owner) {
    e->mark = resource_mark(owner);
    link_entry(l, e);
    weir_stats *stats = &l->stats;
    stats->allocations++;
    stats->live_bytes += e->bytes;
    if (stats->live_bytes > stats->peak_live_bytes) {
        stats->peak_live_bytes = stats->live_bytes;
    }
    if (++stats->live_blocks > l->bucket_count) {
        grow_table(l);
    }
}

static entry *new_entry(ledger *l, const request *r) {
    pthread_mutex_lock(&l->lock);
    entry *e = l->spares;
    l->spares = e ? e->next : NULL;
    pthread_mutex_unlock(&l->lock);
    e = e ? e : calloc(1, sizeof *e);
    if (e) {
        *e = (entry){.bytes = r->bytes,
                     .alignment = r->alignment,
                     .origin.device = e->origin.device,
                     .ready = e->ready,
                     .ready_context = e->ready_context};
    }
    return e;
}

static void keep_entry(ledger *l, entry *e) {
    if (e) {
        e->next = l->spares;
        l->spares = e;
    }
}

static weir_status ledger_allocate(weir_resource *self, request *r) {
    ledger *l = (ledger *)self;
    TRY(promise(l, r->bytes));
    entry *e = new_entry(l, r);
    weir_status status = e ? obtain(l, r, e) : FAIL_HOST_MEMORY();
    pthread_mutex_lock(&l->lock);
    if (status == WEIR_OK) {
        r->ptr = e->ptr;
        enter_block(l, e, r->owner);
    } else {
        l->promised_bytes -= r->bytes;
        keep_entry(l, e);
    }
    pthread_mutex_unlock(&l->lock);
    return status;
}

static weir_status follow(weir_stream stream, const stream_use *use) {
    stream_identity now;
    TRY(weir_driver.identify(use->stream, &now));
    if (!weir_use_is_same_stream(use, now)) {
        return weir_driver.device_wait(use->device);
    }
    driver_event event = NULL;
    TRY(weir_driver.event_create(use->device, &event));
    weir_status status = weir_driver.event_record(event, use->stream);
    if (status == WEIR_OK) {
        status = weir_driver.stream_wait_event(stream, event);
    }
    weir_driver.event_destroy(event);
    return status;
}

/* Puts `stream` behind all other work that may use the block. */
static weir_status order_free(const ledger *l, const request *r, const entry *e,
                              weir_stream stream) {
    bool must_be_idle = l->source.ignores_streams && (l->base.flags & WEIR_HOST_VISIBLE);
    if (r->order == ORDER_DETACHED && (must_be_idle || !l->source.ignores_streams)) {
        TRY(weir_driver.device_wait(l->base.device));
    }
    if (r->order == ORDER_STREAM && must_be_idle) {
        TRY(weir_driver.stream_wait(stream));
    }
    if (e->uses && r->order == ORDER_STREAM) {
        TRY(weir_require_plain_stream(stream, "this resource cannot wait for recorded streams"));
    }
    for (const stream_use *use = e->uses; use; use = use->next) {
        bool waits = l->source.ignores_streams || r->late;
        TRY(waits ? weir_driver.device_wait(use->device) : follow(stream, use));
    }
    return WEIR_OK;
}

/* A program that never used the block may free it on any stream, with no wait for the first. */
static weir_status follow_allocation(const ledger *l, const entry *e, weir_stream stream) {
    stream_identity now;
    if (!is_stream_ordered(l, e)) {
        return WEIR_OK;
    }
    TRY(weir_driver.identify(stream, &now));
    bool is_elsewhere = now.mode == STREAM_PLAIN && now.id != e->origin.identity.id;
    return is_elsewhere && has_event(e) ? weir_driver.stream_wait_event(stream, e->ready) : WEIR_OK;
}

static weir_status aim_at_origin(request *r, const stream_use *origin) {
    stream_identity now;
    TRY(weir_driver.identify(r->stream, &now));
    /* Any stream may still read a library's block. */
    if ((r->library && now.mode == STREAM_PLAIN) || now.mode == STREAM_UNUSABLE ||
        now.mode != origin->identity.mode || now.id != origin->identity.id ||
        (now.mode == STREAM_CAPTURING && r->stream != origin->stream)) {
        r->order = ORDER_DETACHED;
    }
    return WEIR_OK;
}

static weir_status give_back(ledger *l, request *r, const entry *e) {
    if (l->source.dies_at_reset && e->context != weir_driver.context_id(l->base.device)) {
        return WEIR_OK;
    }
    if (r->on_origin && r->order == ORDER_STREAM) {
        TRY(aim_at_origin(r, &e->origin));
    }
    weir_stream stream = NULL;
    TRY(open_stream(l, r, &stream));
    weir_status status = order_free(l, r, e, stream);
    status = status == WEIR_OK ? follow_allocation(l, e, stream) : status;
    if (status == WEIR_OK) {
        status = source_free(l, e, stream);
    }
    close_stream(l, r, stream);
    return status;
}

static weir_status ledger_free(weir_resource *self, request *r) {
    ledger *l = (ledger *)self;
    REQUIRE_RUNNING();
    REQUIRE_NO_CALLBACK();
    weir_status status = WEIR_OK;
    pthread_mutex_lock(&l->lock);
    entry **link = find(l, r, &status);
    entry *e = link ? *link : NULL;
    if (e) {
        /* Out of the table, the block needs a reference of its own to keep the stack alive. */
        resource_pin(&e->mark, r->owner);
        *link = e->next;
        l->recent[l->recent_count++ % RECENT_FREES] = e->ptr;
    }
    pthread_mutex_unlock(&l->lock);
    if (!e) {
        return status;
    }

    status = give_back(l, r, e);
    pthread_mutex_lock(&l->lock);
    if (status == WEIR_OK) {
        l->promised_bytes -= e->bytes;
        l->stats.live_bytes -= e->bytes;
        l->stats.live_blocks--;
        r->bytes = e->bytes;
        r->unpins = true;
        weir_uses_free(e->uses);
        keep_entry(l, e);
    } else {
        link_entry(l, e);
    }
    pthread_mutex_unlock(&l->lock);
    return status;
}

static weir_status ledger_size(weir_resource *self, request *r) {
    ledger *l = (ledger *)self;
    weir_status status = WEIR_OK;
    pthread_mutex_lock(&l->lock);
    entry **link = find(l, r, &status);
    if (link) {
        r->bytes = (*link)->bytes;
    }
    pthread_mutex_unlock(&l->lock);
    return status;
}

static weir_status ledger_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    TRY(ledger_size(self, r));
    *done = r->bytes == new_bytes;
    return WEIR_OK;
}

static weir_status ledger_record_stream(weir_resource *self, request *r) {
    ledger *l = (ledger *)self;
    TRY(weir_require_plain_stream(r->stream, "this resource cannot follow its work; a pool can"));
    stream_use *use = NULL;
    TRY(weir_use_create(r->stream, &use));
    weir_status status = WEIR_OK;
    pthread_mutex_lock(&l->lock);
    entry **link = find(l, r, &status);
    if (link) {
        weir_uses_add(&(*link)->uses, use);
    } else {
        weir_uses_free(use);
    }
    pthread_mutex_unlock(&l->lock);
    return status;
}

static weir_status ledger_stats(weir_resource *self, bool reset_peaks, weir_stats *stats) {
    ledger *l = (ledger *)self;
    pthread_mutex_lock(&l->lock);
    if (reset_peaks) {
        l->stats.peak_live_bytes = l->stats.live_bytes;
    }
    *stats = l->stats;
    pthread_mutex_unlock(&l->lock);
    stats->held_bytes = stats->live_bytes;
    stats->peak_held_bytes = stats->peak_live_bytes;
    return l->source.held ? l->source.held(l->source.state, reset_peaks, &stats->held_bytes,
                                           &stats->peak_held_bytes)
                          : WEIR_OK;
}

static weir_status ledger_trim(weir_resource *self, size_t keep_bytes) {
    ledger *l = (ledger *)self;
    return l->source.table.trim ? l->source.table.trim(l->source.state, keep_bytes)
                                : resource_trim(self->upstream, keep_bytes);
}

static void ledger_pin(weir_resource *self, weir_resource *owner) {
    ledger *l = (ledger *)self;
    pthread_mutex_lock(&l->lock);
    for (size_t i = 0; i < l->bucket_count; i++) {
        for (entry *e = l->buckets[i]; e; e = e->next) {
            resource_pin(&e->mark, owner);
        }
    }
    pthread_mutex_unlock(&l->lock);
}

static weir_status ledger_destroy(weir_resource *self) {
    ledger *l = (ledger *)self;
    if (l->source.table.destroy) {
        l->source.table.destroy(l->source.state);
    }
    for (entry *e = l->spares, *next = NULL; e; e = next) {
        next = e->next;
        destroy_event(e);
        free(e);
    }
    pthread_mutex_destroy(&l->lock);
    free((void *)l->buckets);
    free(l);
    return WEIR_OK;
}

weir_status weir_ledger_create(const ledger_source *source, weir_resource **resource) {
    static const resource_ops ops = {.allocate = ledger_allocate,
                                     .free = ledger_free,
                                     .destroy = ledger_destroy,
                                     .resize = ledger_resize,
                                     .size = ledger_size,
                                     .record_stream = ledger_record_stream,
                                     .stats = ledger_stats,
                                     .trim = ledger_trim,
                                     .pin = ledger_pin};
    ledger *l = calloc(1, sizeof *l);
    entry **buckets = (entry **)calloc(FIRST_BUCKETS, sizeof *buckets);
    if (!l || !buckets) {
        free(l);
        free((void *)buckets);
        return FAIL_HOST_MEMORY();
    }
    weir_resource_init(&l->base, &ops, source->upstream);
    l->base.device = source->device;
    l->base.flags = (uint32_t)source->table.flags;
    l->source = *source;
    l->buckets = buckets;
    l->bucket_count = FIRST_BUCKETS;
    pthread_mutex_init(&l->lock, NULL);
    *resource = &l->base;
    return WEIR_OK;
}

weir_status weir_ledger_read_options(size_t options_size, const weir_cuda_options *options,
                                     ledger_source *source, weir_resource **resource) {
    weir_cuda_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    source->max_bytes = chosen.max_bytes;
    source->alignment = WEIR_DEFAULT_ALIGNMENT;
    source->ignores_streams = true;
    return weir_driver_resolve(chosen.device, &source->device);
}
