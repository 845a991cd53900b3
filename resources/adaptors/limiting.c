/* The limiting adaptor: a tally whose ceiling stands still. */
#include "resources/adaptors/tally.h"
#include "src/numbers.h"

static inline weir_status claim(tally *t, amount more) {
    if (likely(weir_tally_add(t, more, CEILING_REFUSES))) {
        return WEIR_OK;
    }
    tally_reading now = weir_tally_lock(t);
    weir_tally_unlock(t);
    return FAIL(
        WEIR_OUT_OF_MEMORY,
        "the limiting adaptor has no room for %zu bytes: %zu are live, and the limit is %zu",
        (size_t)more.of[BYTES], (size_t)now.live.of[BYTES], (size_t)now.ceiling.of[BYTES]);
}

static weir_status limiting_allocate(weir_resource *self, request *r) {
    amount block = {{r->bytes, 1}};
    TRY(claim((tally *)self, block));
    weir_status status = pass_allocate(self, r);
    if (unlikely(status != WEIR_OK)) {
        weir_tally_remove((tally *)self, block);
    }
    return status;
}

static weir_status limiting_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    TRY(resource_size(self->upstream, r));
    amount growth = {{excess(new_bytes, r->bytes), 0}};
    amount shrinkage = {{excess(r->bytes, new_bytes), 0}};
    TRY(claim((tally *)self, growth));
    weir_status status = resource_resize(self->upstream, r, new_bytes, done);
    weir_tally_remove((tally *)self, *done ? shrinkage : growth);
    return status;
}

static weir_status limiting_destroy(weir_resource *self) {
    weir_tally_settle((tally *)self);
    return weir_adaptor_destroy(self);
}

weir_status weir_limiting_create_sized(size_t options_size, weir_resource *upstream,
                                       const weir_limiting_options *options,
                                       weir_resource **resource) {
    static const resource_ops ops = {.allocate = limiting_allocate,
                                     .free = weir_tally_free,
                                     .destroy = limiting_destroy,
                                     .resize = limiting_resize};
    weir_limiting_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    if (!chosen.max_bytes) {
        return FAIL(WEIR_INVALID_ARGUMENT, "a limiting adaptor needs max_bytes");
    }
    TRY(weir_adaptor_create(sizeof(tally), &ops, upstream, resource));
    tally *t = (tally *)*resource;
    weir_tally_lock(t);
    weir_tally_set_ceiling(t, (amount){{chosen.max_bytes, PTRDIFF_MAX}});
    weir_tally_unlock(t);
    return WEIR_OK;
}
