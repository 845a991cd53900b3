#include "resources/ledger.h"

#include <pthread.h>
#include <stdlib.h>

#include "resources/order/fences.h"
#include "resources/order/uses.h"
#include "src/map.h"
#include "src/reclaim.h"

enum { RECENT_FREES = 256 };

typedef struct entry {
    struct entry *next; /* At the same address. After a reset a dead block and a new one may be. */
    void *ptr;
    void *base; /* What the source returned; `ptr` may lie above it, for alignment. */
    size_t bytes, alignment;
    uintptr_t mark;
    uint64_t context;
    stream_use *uses;
    stream_use origin; /* The stream that allocated it. */
    /* Behind the allocation, which may itself be behind other work on the same memory. */
    fence_queue ready;
} entry;

typedef struct slot {
    map_entry base;
    entry *first;
} slot;

typedef struct ledger {
    weir_resource base;
    ledger_source source;
    pthread_mutex_t lock; /* Guards what follows. Never held while the source runs. */
    map by_address;
    size_t promised_bytes, promised_blocks; /* Live, or being allocated or freed. */
    weir_stats stats;
    void *recent[RECENT_FREES]; /* Tells a double free from a foreign pointer. */
    size_t recent_count;
    event_cache events; /* It has a lock of its own. */
} ledger;

static entry *first_at(const ledger *l, const void *ptr) {
    const slot *found = (const slot *)map_find(&l->by_address, (uintptr_t)ptr);
    return found ? found->first : NULL;
}

/* The map has room for every promised block. */
static void link_entry(ledger *l, entry *e) {
    e->next = first_at(l, e->ptr);
    ((slot *)map_put(&l->by_address, (uintptr_t)e->ptr, 0))->first = e;
}

static void unlink_entry(ledger *l, const entry *e) {
    slot *s = (slot *)map_find(&l->by_address, (uintptr_t)e->ptr);
    entry **link = &s->first;
    while (*link != e) {
        link = &(*link)->next;
    }
    *link = e->next;
    if (!s->first) {
        map_remove(&l->by_address, &s->base);
    }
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

static entry *find(const ledger *l, const request *r, weir_status *status) {
    const entry *near_miss = NULL;
    for (entry *e = first_at(l, r->ptr); e; e = e->next) {
        if (block_matches(e->mark, e->bytes, r)) {
            return e;
        }
        near_miss = e;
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
    weir_reclaim_nest(1);
    weir_status status = l->source.table.allocate(l->source.state, e->bytes + padding,
                                                  e->alignment - padding, stream, &e->base);
    weir_reclaim_nest(-1);
    TRY(status);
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
        return l->source.ignores_streams
                   ? WEIR_OK
                   : weir_note_shortage(weir_driver.stream_create(l->base.device, stream),
                                        l->base.device, 0);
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

static bool is_stream_ordered(const ledger *l, const entry *e) {
    return !l->source.ignores_streams && e->origin.identity.mode == STREAM_PLAIN;
}

/* Starts a queue with one fence, behind all that is on the stream now. */
static weir_status record_fence(ledger *l, weir_stream stream, fence_queue *q) {
    *q = (fence_queue){.cache = &l->events};
    weir_events_find_resets(&l->events);
    TRY(weir_driver.stream_device(stream, &q->device));
    return weir_fences_record(q, stream, 1);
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
            status = record_fence(l, stream, &e->ready);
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
    bool has_slot = fits && map_reserve(&l->by_address, l->promised_blocks);
    l->promised_bytes += has_slot ? bytes : 0;
    l->promised_blocks += has_slot;
    pthread_mutex_unlock(&l->lock);
    if (!fits) {
        return FAIL(WEIR_OUT_OF_MEMORY,
                    "the %s resource has no room for %zu bytes: %zu are live, and the limit is %zu",
                    l->source.name, bytes, live, l->source.max_bytes);
    }
    return has_slot ? WEIR_OK : FAIL_HOST_MEMORY();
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
    stats->live_blocks++;
}

/* With the lock held: undoes promise(), and frees the entry if there is one. */
static void drop_entry(ledger *l, entry *e, size_t bytes) {
    l->promised_bytes -= bytes;
    l->promised_blocks--;
    if (e) {
        weir_fences_clear(&e->ready);
        weir_uses_free(e->uses);
        free(e);
    }
}

static weir_status ledger_allocate(weir_resource *self, request *r) {
    ledger *l = (ledger *)self;
    TRY(promise(l, r->bytes));
    entry *e = malloc(sizeof *e);
    if (e) {
        *e = (entry){.bytes = r->bytes, .alignment = r->alignment};
    }
    weir_status status = e ? obtain(l, r, e) : FAIL_HOST_MEMORY();
    pthread_mutex_lock(&l->lock);
    if (status == WEIR_OK) {
        r->ptr = e->ptr;
        enter_block(l, e, r->owner);
    } else {
        drop_entry(l, e, r->bytes);
    }
    pthread_mutex_unlock(&l->lock);
    return status;
}

static weir_status follow(ledger *l, weir_stream stream, const stream_use *use) {
    stream_identity now;
    TRY(weir_driver.identify(use->stream, &now));
    if (!weir_use_is_same_stream(use, now)) {
        return weir_driver.device_wait(use->device);
    }
    fence_queue q;
    weir_status status = record_fence(l, use->stream, &q);
    status = status == WEIR_OK ? weir_fences_make_stream_wait(&q, stream) : status;
    weir_fences_clear(&q);
    return status;
}

/* Puts `stream` behind all other work that may use the block. */
static weir_status order_free(ledger *l, const request *r, const entry *e, weir_stream stream) {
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
        TRY(waits ? weir_driver.device_wait(use->device) : follow(l, stream, use));
    }
    return WEIR_OK;
}

/* A program that never used the block may free it on any stream, with no wait for the first. */
static weir_status follow_allocation(ledger *l, const entry *e, weir_stream stream) {
    stream_identity now;
    if (!is_stream_ordered(l, e)) {
        return WEIR_OK;
    }
    TRY(weir_driver.identify(stream, &now));
    if (now.mode != STREAM_PLAIN || now.id == e->origin.identity.id) {
        return WEIR_OK;
    }
    weir_events_find_resets(&l->events);
    return weir_fences_make_stream_wait(&e->ready, stream);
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
    entry *e = find(l, r, &status);
    if (e) {
        /* Out of the table, the block needs a reference of its own to keep the stack alive. */
        resource_pin(&e->mark, r->owner);
        unlink_entry(l, e);
        l->recent[l->recent_count++ % RECENT_FREES] = e->ptr;
    }
    pthread_mutex_unlock(&l->lock);
    if (!e) {
        return status;
    }

    status = give_back(l, r, e);
    pthread_mutex_lock(&l->lock);
    if (status == WEIR_OK) {
        l->stats.live_bytes -= e->bytes;
        l->stats.live_blocks--;
        r->bytes = e->bytes;
        r->unpins = true;
        drop_entry(l, e, e->bytes);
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
    entry *e = find(l, r, &status);
    if (e) {
        r->bytes = e->bytes;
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
    entry *e = find(l, r, &status);
    if (e) {
        weir_uses_add(&e->uses, use);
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
    for (size_t i = 0; i < l->by_address.capacity; i++) {
        const slot *s = (const slot *)map_slot(&l->by_address, i);
        for (entry *e = s->base.used ? s->first : NULL; e; e = e->next) {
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
    weir_events_destroy(&l->events);
    pthread_mutex_destroy(&l->lock);
    map_destroy(&l->by_address);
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
    if (!l) {
        return FAIL_HOST_MEMORY();
    }
    weir_resource_init(&l->base, &ops, source->upstream);
    l->base.device = source->device;
    l->base.flags = (uint32_t)source->table.flags;
    l->source = *source;
    l->by_address.extra_bytes = sizeof(slot) - sizeof(map_entry);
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
