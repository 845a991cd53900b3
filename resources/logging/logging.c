/* The logging adaptor. It holds no lock while its upstream runs. */
#include <stdlib.h>

#include "resources/adaptors/adaptor.h"
#include "resources/logging/journal.h"
#include "src/postponed.h"

typedef struct logger {
    weir_resource base;
    journal *journal;
} logger;

static weir_status logger_allocate(weir_resource *self, request *r) {
    weir_status status = pass_allocate(self, r);
    weir_journal_add(((logger *)self)->journal, status == WEIR_OK ? LOG_ALLOCATE : LOG_FAILURE, r);
    return status;
}

/* Another thread may have to write the line, so the size must be known beforehand. */
static weir_status begin_free(weir_resource *self, request *r, pending_free *p) {
    if (unlikely(r->bytes == WEIR_SIZE_UNKNOWN) && !process_is_over()) {
        TRY(resource_size(self->upstream, r));
    }
    weir_journal_begin_free(((logger *)self)->journal, r, p);
    return WEIR_OK;
}

static weir_status logger_free(weir_resource *self, request *r) {
    if (in_forked_child()) {
        return pass_free(self, r);
    }
    journal *j = ((logger *)self)->journal;
    pending_free p;
    TRY(begin_free(self, r, &p));
    weir_status status = pass_free(self, r);
    weir_journal_end_free(j, &p, counts_as_freed(status));
    return status;
}

/* The format has no resize, so one appears as a free and an allocation. */
static weir_status logger_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    journal *j = ((logger *)self)->journal;
    pending_free p;
    TRY(begin_free(self, r, &p));
    weir_status status = resource_resize(self->upstream, r, new_bytes, done);
    weir_journal_end_free(j, &p, *done);
    if (*done) {
        weir_journal_add(j, LOG_ALLOCATE,
                         &(request){.ptr = r->ptr, .bytes = new_bytes, .stream = r->stream});
    }
    return status;
}

static weir_status logger_flush(weir_resource *self) {
    TRY(weir_journal_flush(((logger *)self)->journal));
    return resource_flush(self->upstream);
}

static weir_status logger_destroy(weir_resource *self) {
    journal *j = ((logger *)self)->journal;
    weir_status status = j ? weir_journal_close(j) : WEIR_OK;
    free(self);
    return status;
}

weir_status weir_logging_create_sized(size_t options_size, weir_resource *upstream,
                                      const weir_logging_options *options,
                                      weir_resource **resource) {
    static const resource_ops ops = {.allocate = logger_allocate,
                                     .free = logger_free,
                                     .destroy = logger_destroy,
                                     .resize = logger_resize,
                                     .flush = logger_flush};
    weir_logging_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    REQUIRE_ARGUMENT(chosen.path, "the log's path");
    TRY(weir_adaptor_create(sizeof(logger), &ops, upstream, resource));
    return weir_adaptor_finish(
        weir_journal_open(chosen.path, chosen.flush_each_line, &((logger *)*resource)->journal),
        resource);
}

weir_status weir_logging_flush(weir_resource *resource) {
    if (in_forked_child()) {
        return FAIL_SHUTDOWN();
    }
    TRY(weir_resource_or_default(&resource));
    weir_postponed_wait();
    return resource_flush(resource);
}
