/* Creates a pool. */
#include <stdlib.h>

#include <weir/adaptors.h>
#include <weir/direct.h>
#include <weir/pool.h>

#include "resources/pool/pool.h"

static weir_status pool_stats(weir_resource *self, bool reset_peaks, weir_stats *stats) {
    return weir_pool_stats((pool *)self, NULL, reset_peaks, stats);
}

static weir_status pool_trim(weir_resource *self, size_t keep_bytes) {
    weir_pools_finish_lingering();
    TRY(weir_pool_trim((pool *)self, NULL, keep_bytes));
    return resource_trim(self->upstream, keep_bytes);
}

/* It waits for busy memory only if it has none that is idle. */
static size_t give_back(reclaimer *self, size_t bytes) {
    pool *p = CONTAINER_OF(self, pool, reclaimer);
    weir_pool_lock_and_stop(p);
    size_t held = p->budget.held_bytes;
    for (effort most = EFFORT_POLL; most < EFFORT_SPENT && p->budget.held_bytes >= held; most++) {
        weir_pool_shrink(p, NULL, excess(held, bytes), most);
    }
    size_t given = excess(held, p->budget.held_bytes);
    weir_pool_unlock(p);
    return given;
}

static weir_status prefill(pool *p, size_t bytes) {
    lane *l = p->main_region->sync_lane;
    growth plan = {.lane = l,
                   .shape = shape_of(divide_up(bytes, GRANULE), GRANULE),
                   .tier = TIER_LARGE,
                   .allowance = PTRDIFF_MAX};
    heap_block *block = NULL;
    TRY(weir_pool_measure_room(p));
    weir_status status = plan.shape.size ? weir_pool_grow(p, &plan, &block) : WEIR_OUT_OF_MEMORY;
    if (status == WEIR_OUT_OF_MEMORY) {
        weir_note_own_shortage(&p->reclaimer, bytes);
        return FAIL(status, "the pool has no room for its initial %zu bytes", bytes);
    }
    TRY(status);
    weir_heap_release(lane_heap_of(l, plan.tier), block, 0);
    weir_region_collect_heap(l->region, l, plan.tier, true);
    return WEIR_OK;
}

static weir_status start_pool(pool *p, const weir_pool_options *options) {
    TRY(weir_events_watch(&p->events, p->base.device));
    size_t bytes = min_of(options->initial_bytes, p->budget.max_bytes / GRANULE * GRANULE);
    region_setup setup = {
        .backing = {p->base.upstream, p->base.device, !options->no_peer_access, p->red_zone > 0},
        .index = &p->index,
        .events = &p->events,
        .ranges = &p->ranges,
        .host_visible = p->base.flags & WEIR_HOST_VISIBLE,
        .is_untiered = p->budget.max_bytes <= MOST_UNTIERED_BYTES,
        .is_prefilled = bytes > 0};
    TRY(weir_region_new(&setup, "", pool_limit_from(p, 0), &p->main_region));
    list_append(&p->regions, &p->main_region->in_pool);
    if (bytes == 0) {
        return WEIR_OK;
    }
    weir_status status = WEIR_OK;
    do {
        weir_pool_lock_and_stop(p);
        status = prefill(p, bytes);
        weir_pool_unlock(p);
    } while (status == WEIR_OUT_OF_MEMORY && weir_reclaim());
    return status;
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

static void init_pool(pool *p, weir_resource *source, int device, size_t max_bytes) {
    static const resource_ops ops = {.allocate = weir_pool_allocate,
                                     .free = weir_pool_free,
                                     .destroy = weir_pool_destroy,
                                     .resize = weir_pool_resize,
                                     .size = weir_pool_size,
                                     .record_stream = weir_pool_record_stream,
                                     .stats = pool_stats,
                                     .trim = pool_trim,
                                     .pin = weir_pool_pin};
    weir_resource_init(&p->base, &ops, source);
    p->red_zone = (p->base.flags & RESOURCE_CUDA_MALLOC) && weir_driver.sanitized(device);
    p->base.flags = (p->base.flags & WEIR_HOST_VISIBLE) | WEIR_CAPTURE_SAFE;
    p->base.device = device;
    p->base.ranges = source ? p->base.ranges : &p->ranges;
    p->first_max_bytes = p->budget.max_bytes = pool_limit_from(p, max_bytes);
    p->room_bytes = pool_most_room(p);
    p->reclaimer = (reclaimer){.give_back = give_back, .device = device};
    weir_index_init(&p->index);
    list_init(&p->regions);
    list_init(&p->touched);
    list_init(&p->aliases);

    /* Most holders are done within a microsecond, so a thread spins briefly before it sleeps. */
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(&p->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_init(&p->device_wait_mutex, NULL);
    pthread_cond_init(&p->exchange_ended, NULL);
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
    init_pool(p, source, device, chosen.max_bytes);
    weir_release(source);
    weir_status status = start_pool(p, &chosen);
    if (status != WEIR_OK) {
        weir_release_quietly(&p->base);
        return status;
    }
    if (!(p->base.flags & WEIR_HOST_VISIBLE)) {
        weir_reclaimer_add(&p->reclaimer);
    }
    *resource = &p->base;
    return WEIR_OK;
}
