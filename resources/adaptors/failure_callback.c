/* The failure callback adaptor. */
#include "resources/adaptors/adaptor.h"

typedef struct retrier {
    weir_resource base;
    weir_failure_callback_options options;
} retrier;

static bool wants_retry(const retrier *self, size_t bytes, uint64_t failures) {
    weir_failure failure; /* The callback's own calls must not replace the sentence. */
    weir_failure_save(&failure);
    bool retry = self->options.callback(self->options.state, bytes, failures);
    weir_failure_restore(&failure);
    return retry;
}

static weir_status retrier_allocate(weir_resource *self, request *r) {
    for (uint64_t failures = 1;; failures++) {
        weir_status status = pass_allocate(self, r);
        if (likely(status != WEIR_OUT_OF_MEMORY) ||
            !wants_retry((retrier *)self, r->bytes, failures)) {
            return status;
        }
    }
}

static weir_status retrier_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    for (uint64_t failures = 1;; failures++) {
        weir_status status = resource_resize(self->upstream, r, new_bytes, done);
        if (status != WEIR_OUT_OF_MEMORY || !wants_retry((retrier *)self, new_bytes, failures)) {
            return status;
        }
    }
}

weir_status weir_failure_callback_create_sized(size_t options_size, weir_resource *upstream,
                                               const weir_failure_callback_options *options,
                                               weir_resource **resource) {
    static const resource_ops ops = {.allocate = retrier_allocate,
                                     .free = pass_free,
                                     .destroy = weir_adaptor_destroy,
                                     .resize = retrier_resize};
    weir_failure_callback_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    REQUIRE_ARGUMENT(chosen.callback, "the callback");
    TRY(weir_adaptor_create(sizeof(retrier), &ops, upstream, resource));
    ((retrier *)*resource)->options = chosen;
    return WEIR_OK;
}
