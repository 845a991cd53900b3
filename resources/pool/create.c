/* Creates a pool, with its calls on the whole pool. */
#include <stdlib.h>

#include <weir/adaptors.h>
#include <weir/direct.h>
#include <weir/pool.h>

#include "resources/pool/supply.h"

enum { FIRST_PATIENCE = 256 };

static weir_status pool_stats(weir_resource *self, bool reset_peaks, weir_stats *stats) {
    pool *p = (pool *)self;
    weir_pool_enter(p);
    *stats = weir_pool_count(p).stats;
    stats->largest_free_bytes = weir_pool_largest_free(p);
    if (reset_peaks) {
        p->peak_live_bytes = stats->live_bytes;
        p->peak_held_bytes = stats->held_bytes;
    }
    weir_pool_leave(p);
    return WEIR_OK;
}

static weir_status pool_trim(weir_resource *self, size_t keep_bytes) {
    pool *p = (pool *)self;
    weir_pools_finish_lingering();
    weir_pool_enter(p);
    weir_pool_enter_lane(p, p->commons);
    weir_status status = weir_pool_shrink(p, keep_bytes);
    weir_pool_leave(p);
    TRY(status);
    return resource_trim(self->upstream, keep_bytes);
}

static void pool_pin(weir_resource *self, weir_resource *owner) {
    pool *p = (pool *)self;
    weir_pool_enter(p);
    for (lane *l = p->lanes; l; l = l->next) {
        lane_visit(p, l);
        for (heap_block *b = NULL; l->live_bytes && (b = weir_heap_next_live(&l->heap, b));) {
            resource_pin(&b->tenant.owner, owner);
        }
        lane_unvisit(p, l);
    }
    weir_pool_leave(p);
}

static weir_status start_pool(pool *p, const weir_pool_options *options) {
    TRY(weir_pool_meet_device(p, p->base.device));
    TRY(weir_lane_create(p, LANE_COMMONS, &p->commons));
    TRY(weir_lane_create(p, LANE_LIMBO, &p->limbo));
    uint64_t peers = options->no_peer_access ? 0 : weir_driver_facts[p->base.device].peers;
    TRY(p->base.upstream ? weir_chunks_create(p)
                         : weir_pages_create(p, peers | UINT64_C(1) << p->base.device));
    p->first_max_bytes = p->max_bytes;
    size_t bytes = min_of(options->initial_bytes, p->max_bytes / GRANULE * GRANULE);
    if (bytes == 0) {
        return WEIR_OK;
    }
    weir_pool_enter_lane(p, p->commons);
    heap_block *range = NULL;
    return weir_pool_provide(p, want_of(divide_up(bytes, GRANULE), GRANULE), bytes, NULL, &range);
}

/*
 * The resource that the pool takes chunks from, or NULL for its own pages. A private layer owns the
 * chunks, so that nothing that the program frees through the upstream can be one of them.
 */
static weir_status chunk_source(weir_resource *upstream, const weir_pool_options *options,
                                int device, weir_resource **source) {
    if (upstream) {
        return weir_shutdown_tolerant_create(upstream, source);
    }
    /* compute-sanitizer sees blocks only inside cudaMalloc memory. */
    bool below_a_page = options->max_bytes && options->max_bytes < DRIVER_PAGE;
    if (below_a_page || !weir_driver_facts[device].maps || weir_driver.sanitized(device)) {
        return weir_cuda_create(&(weir_cuda_options){.device = WEIR_DEVICE(device)}, source);
    }
    return WEIR_OK;
}

static weir_status check_options(const weir_resource *upstream, const weir_pool_options *options,
                                 int *device) {
    if (options->max_bytes && options->initial_bytes > options->max_bytes) {
        return FAIL(WEIR_INVALID_ARGUMENT, "initial_bytes, %zu, is above max_bytes, %zu",
                    options->initial_bytes, options->max_bytes);
    }
    size_t bytes = 0;
    TRY(weir_count_bytes(options->initial_bytes, 1, &bytes));
    TRY(weir_driver_resolve(
        upstream && !options->device ? WEIR_DEVICE(upstream->device) : options->device, device));
    if (upstream && upstream->device != *device) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "a pool on device %d cannot have an upstream on device %d", *device,
                    upstream->device);
    }
    return WEIR_OK;
}

#define POOL_OPS(allocate_block, free_block)   \
    {.allocate = (allocate_block),             \
     .free = (free_block),                     \
     .destroy = weir_pool_destroy,             \
     .resize = weir_pool_resize,               \
     .size = weir_pool_size,                   \
     .record_stream = weir_pool_record_stream, \
     .stats = pool_stats,                      \
     .trim = pool_trim,                        \
     .pin = pool_pin}

static const resource_ops device_ops = POOL_OPS(weir_pool_allocate, weir_pool_free);
static const resource_ops host_visible_ops =
    POOL_OPS(weir_pool_allocate_idle, weir_pool_free_to_rest);

weir_status weir_pool_under(weir_resource **resource, const char *to, pool **found) {
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(resource));
    weir_resource *keeper = RESOURCE_WITH(*resource, pin);
    if (keeper->ops->pin != pool_pin) {
        return FAIL(WEIR_UNSUPPORTED, "only a pool, with no guard or fallback above it, can %s",
                    to);
    }
    *found = (pool *)keeper;
    return WEIR_OK;
}

weir_status weir_pool_set_max_bytes(weir_resource *resource, size_t max_bytes) {
    pool *p = NULL;
    TRY(weir_pool_under(&resource, "change its limit", &p));
    size_t unit = p->base.upstream ? 1 : DRIVER_PAGE;
    max_bytes = max_bytes ? min_of(max_bytes, PTRDIFF_MAX) / unit * unit : p->first_max_bytes;
    if (max_bytes > p->first_max_bytes) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "a pool that was made with a limit of %zu bytes cannot get one of %zu",
                    p->first_max_bytes, max_bytes);
    }
    weir_pool_enter(p);
    weir_pool_enter_lane(p, p->commons);
    weir_status status = weir_pool_shrink(p, max_bytes);
    p->max_bytes = status == WEIR_OK ? max_bytes : p->max_bytes;
    weir_pool_note_excess(p);
    weir_pool_leave(p);
    return status;
}

weir_status weir_pool_create_sized(size_t options_size, weir_resource *upstream,
                                   const weir_pool_options *options, weir_resource **resource) {
    weir_pool_options chosen;
    int device = 0;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    TRY(check_options(upstream, &chosen, &device));
    weir_pools_finish_lingering();

    weir_resource *source = NULL;
    TRY(chunk_source(upstream, &chosen, device, &source));
    pool *p = calloc(1, sizeof *p);
    if (!p) {
        weir_release(source);
        return FAIL_HOST_MEMORY();
    }
    bool host_visible = source && (source->flags & WEIR_HOST_VISIBLE);
    weir_resource_init(&p->base, host_visible ? &host_visible_ops : &device_ops, source);
    weir_release(source);
    p->red_zone = (p->base.flags & RESOURCE_CUDA_MALLOC) && weir_driver.sanitized(device);
    p->base.flags = (p->base.flags & WEIR_HOST_VISIBLE) | WEIR_CAPTURE_SAFE;
    p->base.device = device;
    p->max_bytes = chosen.max_bytes ? min_of(chosen.max_bytes, PTRDIFF_MAX) : PTRDIFF_MAX;
    p->lane_budget = LEAST_LANE_BUDGET;
    p->patience = FIRST_PATIENCE;
    pthread_mutex_init(&p->mutex, NULL);
    pthread_mutex_init(&p->device_wait_mutex, NULL);

    weir_pool_enter(p);
    weir_status status = start_pool(p, &chosen);
    weir_pool_leave(p);
    if (status != WEIR_OK) {
        weir_release_quietly(&p->base);
        return status;
    }
    *resource = &p->base;
    return WEIR_OK;
}
