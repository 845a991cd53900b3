/*
 * Offers a block to other processes. Its share stands among its uses, so that its memory is pending
 * until the importers are done, and so that its pages never move.
 */
#include <stdlib.h>
#include <string.h>

#include "resources/pool/pool.h"

static weir_status exporting_pool(weir_resource **resource, pool **p) {
    TRY(weir_pool_under(resource, "export blocks", p));
    if ((*p)->base.upstream) {
        return FAIL(WEIR_UNSUPPORTED,
                    "only a pool with its own pages can export blocks; this one has an upstream, a "
                    "limit below 2 MiB, or runs under compute-sanitizer");
    }
    if (!weir_driver_facts[(*p)->base.device].exports) {
        return FAIL(WEIR_UNSUPPORTED, "device %d cannot share its memory with other processes",
                    (*p)->base.device);
    }
    return WEIR_OK;
}

weir_status weir_ipc_check(weir_resource *resource) {
    pool *p = NULL;
    return exporting_pool(&resource, &p);
}

static weir_status share_of(backing *b, heap_block *block, share **found) {
    for (const stream_use *use = block->tenant.uses; use; use = use->next) {
        if (use->share) {
            *found = use->share;
            return WEIR_OK;
        }
    }
    stream_use *use = calloc(1, sizeof *use);
    if (!use) {
        return FAIL_HOST_MEMORY();
    }
    share_unit *units = NULL;
    size_t count = 0;
    weir_status status = weir_backing_list_handles(b, heap_range_of(block), &units, &count);
    if (status == WEIR_OK) {
        status = weir_share_create(units, count, &use->share);
    }
    if (status != WEIR_OK) {
        free(use);
        return status;
    }
    use->next = block->tenant.uses;
    block->tenant.uses = use;
    *found = use->share;
    return WEIR_OK;
}

static weir_status offer(const pool *p, block_place at, const request *r, wire_handle *handle) {
    heap_block *block = at.block;
    backing *b = at.lane->region->backing;
    if (!mark_names(block->tenant.owner, r->owner)) {
        return weir_fail_mismatch(block->tenant.owner, block->tenant.bytes, r);
    }
    size_t left = excess(block->tenant.bytes, (uintptr_t)r->ptr - (block->start * GRANULE));
    handle->bytes = r->bytes == WEIR_SIZE_UNKNOWN ? left : r->bytes;
    if (!left || handle->bytes > left) {
        return FAIL(WEIR_WRONG_SIZE, "the block has only %zu bytes from %p on", left, r->ptr);
    }
    share *s = NULL;
    TRY(share_of(b, block, &s));
    handle->offset = (uintptr_t)r->ptr - (weir_backing_unit_start(b, block->start) * GRANULE);
    return weir_share_offer(s, p->base.device, r->stream, handle);
}

static weir_status check_stream(const pool *p, weir_stream stream) {
    int device = 0;
    TRY(weir_require_plain_stream(stream, "another process cannot follow it"));
    TRY(weir_driver.stream_device(stream, &device));
    if (device != p->base.device) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "the stream is on device %d, and the block to export on device %d", device,
                    p->base.device);
    }
    return WEIR_OK;
}

weir_status weir_ipc_export(weir_resource *resource, const void *ptr, size_t bytes,
                            weir_stream stream, weir_ipc_handle *handle) {
    REQUIRE_ARGUMENT(handle, "the place for the handle");
    *handle = (weir_ipc_handle){{}};
    if (!bytes) {
        return FAIL(WEIR_INVALID_ARGUMENT, "there is nothing to export in 0 bytes");
    }
    pool *p = NULL;
    TRY(exporting_pool(&resource, &p));
    TRY(check_stream(p, stream));
    request r = {.ptr = (void *)ptr, .bytes = bytes, .stream = stream, .owner = resource};
    wire_handle made = {.magic = WIRE_MAGIC};
    weir_pool_lock(p);
    block_place at = weir_pool_find_around(p, ptr);
    weir_status status =
        at.block ? offer(p, at, &r, &made)
                 : FAIL(WEIR_FOREIGN_POINTER, "%p is not in a live block of this pool", ptr);
    weir_pool_unlock(p);
    TRY(status);
    memcpy(handle, &made, sizeof made);
    return WEIR_OK;
}
