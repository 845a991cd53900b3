/* The aligned adaptor. Keepers serve any alignment, so it only raises the request's. */
#include "resources/adaptors/adaptor.h"
#include "src/numbers.h"

typedef struct aligner {
    weir_resource base;
    weir_aligned_options options;
} aligner;

static size_t alignment_for(const weir_resource *self, size_t bytes) {
    const weir_aligned_options *options = &((const aligner *)self)->options;
    return bytes >= options->threshold_bytes ? options->alignment : 1;
}

static weir_status aligner_allocate(weir_resource *self, request *r) {
    r->alignment = max_of(r->alignment, alignment_for(self, r->bytes));
    return pass_allocate(self, r);
}

static weir_status aligner_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    size_t alignment = alignment_for(self, new_bytes);
    if ((uintptr_t)r->ptr % alignment) {
        return resource_size(self->upstream, r); /* It passes the threshold, so it has to move. */
    }
    r->alignment = max_of(r->alignment, alignment);
    return resource_resize(self->upstream, r, new_bytes, done);
}

weir_status weir_aligned_create_sized(size_t options_size, weir_resource *upstream,
                                      const weir_aligned_options *options,
                                      weir_resource **resource) {
    static const resource_ops ops = {.allocate = aligner_allocate,
                                     .free = pass_free,
                                     .destroy = weir_adaptor_destroy,
                                     .resize = aligner_resize};
    weir_aligned_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    TRY(check_alignment(chosen.alignment));
    TRY(weir_adaptor_create(sizeof(aligner), &ops, upstream, resource));
    ((aligner *)*resource)->options = chosen;
    return WEIR_OK;
}
