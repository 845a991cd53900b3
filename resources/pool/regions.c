/*
 * The resource that stands for a region. It is an adaptor that names the region in each request, so
 * the layers between it and the pool see its blocks like any other.
 */
#include <string.h>

#include <weir/pool.h>
#include <weir/region.h>

#include "resources/adaptors/adaptor.h"
#include "resources/pool/pool.h"

typedef struct region_handle {
    weir_resource base;
    pool *pool;
    region *region;
    size_t first_max_bytes;
} region_handle;

static request *in_region(weir_resource *self, request *r) {
    r->region = ((region_handle *)self)->region;
    return r;
}

static weir_status region_allocate(weir_resource *self, request *r) {
    return pass_allocate(self, in_region(self, r));
}

static weir_status region_free(weir_resource *self, request *r) {
    return pass_free(self, in_region(self, r));
}

static weir_status region_stats(weir_resource *self, bool reset_peaks, weir_stats *stats) {
    region_handle *h = (region_handle *)self;
    return weir_pool_stats(h->pool, h->region, reset_peaks, stats);
}

static weir_status region_trim(weir_resource *self, size_t keep_bytes) {
    region_handle *h = (region_handle *)self;
    return weir_pool_trim(h->pool, h->region, keep_bytes);
}

/* What graphs or importers still use goes at a later trim or shortage of the pool. */
static weir_status region_destroy(weir_resource *self) {
    region_handle *h = (region_handle *)self;
    weir_status status = WEIR_OK;
    if (h->region) {
        weir_pool_lock_and_stop(h->pool);
        status = weir_pool_shrink(h->pool, h->region, 0, EFFORT_DEVICES);
        h->region->is_released = true;
        weir_pool_delete_regions(h->pool);
        weir_pool_unlock(h->pool);
    }
    weir_adaptor_destroy(self);
    return status;
}

static const resource_ops ops = {.allocate = region_allocate,
                                 .free = region_free,
                                 .destroy = region_destroy,
                                 .stats = region_stats,
                                 .trim = region_trim};

/* The search ends at the first pool: a region under that is only its upstream. */
static region_handle *handle_in(weir_resource *resource) {
    while (resource->ops != &ops && !resource->ops->pin) {
        resource = resource->upstream;
    }
    return resource->ops == &ops ? (region_handle *)resource : NULL;
}

region *weir_region_under(weir_resource *resource) {
    const region_handle *h = handle_in(resource);
    return h ? h->region : NULL;
}

static weir_status add_region(region_handle *h, const char *name) {
    pool *p = h->pool;
    region_setup setup = p->main_region->setup;
    setup.is_untiered |= h->first_max_bytes <= MOST_UNTIERED_BYTES;
    setup.is_prefilled = false;
    weir_pool_lock(p);
    weir_status status = weir_region_new(&setup, name, h->first_max_bytes, &h->region);
    if (status == WEIR_OK) {
        list_append(&p->regions, &h->region->in_pool);
    }
    weir_pool_unlock(p);
    return status;
}

weir_status weir_region_create_sized(size_t options_size, weir_resource *stack,
                                     const weir_region_options *options, weir_resource **resource) {
    weir_region_options chosen;
    pool *p = NULL;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    const char *name = chosen.name ? chosen.name : "";
    if (strnlen(name, WEIR_MAX_REGION_NAME + 1) > WEIR_MAX_REGION_NAME) {
        return FAIL(WEIR_INVALID_ARGUMENT, "a region's name has at most %d bytes",
                    WEIR_MAX_REGION_NAME);
    }
    TRY(weir_pool_under(&stack, "have regions", &p));
    if (handle_in(stack)) {
        return FAIL(WEIR_INVALID_ARGUMENT, "a region cannot be made in a region; pass its pool");
    }
    if (chosen.max_bytes && pool_limit_from(p, chosen.max_bytes) == 0) {
        return FAIL(
            WEIR_INVALID_ARGUMENT,
            "a region of this pool holds whole pages of 2 MiB, so its max_bytes cannot be %zu",
            chosen.max_bytes);
    }
    TRY(weir_adaptor_create(sizeof(region_handle), &ops, stack, resource));
    region_handle *h = (region_handle *)*resource;
    h->pool = p;
    h->first_max_bytes = pool_limit_from(p, chosen.max_bytes);
    return weir_adaptor_finish(add_region(h, name), resource);
}

weir_status weir_pool_set_max_bytes(weir_resource *resource, size_t max_bytes) {
    pool *p = NULL;
    TRY(weir_pool_under(&resource, "change its limit", &p));
    const region_handle *h = handle_in(resource);
    size_t first = h ? h->first_max_bytes : p->first_max_bytes;
    max_bytes = max_bytes ? pool_limit_from(p, max_bytes) : first;
    if (max_bytes > first) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "a %s that was made with a limit of %zu bytes cannot get one of %zu",
                    h ? "region" : "pool", first, max_bytes);
    }
    return weir_pool_set_limit(p, h ? h->region : NULL, max_bytes);
}
