/*
 * The logging adaptor. It holds no lock while its upstream runs, and logs a free only once it has
 * succeeded. By then another thread may have been given the same memory. So frees under way are
 * listed, and an allocation that overlaps one writes that free's line before its own.
 */
#include <stdlib.h>

#include <weir/adaptors.h>

#include "resources/logging/log_file.h"

typedef struct pending_free {
    struct pending_free *next;
    request block;
    uint32_t thread;
    bool logged;
} pending_free;

typedef struct logger {
    weir_resource base;
    log_file *log;
    pending_free *pending; /* Under the log's lock. */
} logger;

static void log_allocation(logger *l, const request *r) {
    uintptr_t start = (uintptr_t)r->ptr;
    for (pending_free *p = l->pending; p; p = p->next) {
        uintptr_t freed = (uintptr_t)p->block.ptr;
        if (!p->logged && freed < start + r->bytes && start < freed + p->block.bytes) {
            weir_log_append(l->log, p->thread, LOG_FREE, &p->block);
            p->logged = true;
        }
    }
    weir_log_append(l->log, weir_log_thread(), LOG_ALLOCATE, r);
}

static weir_status logger_allocate(weir_resource *self, request *r) {
    logger *l = (logger *)self;
    weir_status status = self->upstream->ops->allocate(self->upstream, r);
    weir_log_lock(l->log);
    weir_status ready = weir_log_ready(l->log);
    if (ready == WEIR_OK && status == WEIR_OK) {
        log_allocation(l, r);
    } else if (ready == WEIR_OK) {
        weir_log_append(l->log, weir_log_thread(), LOG_FAILURE, r);
    }
    weir_log_unlock(l->log);
    if (unlikely(ready != WEIR_OK && status == WEIR_OK)) {
        self->upstream->ops->free(self->upstream, r);
        if (r->unpins) {
            weir_release(r->owner);
        }
    }
    return ready != WEIR_OK ? ready : status;
}

/* Another thread may have to write the line, so the size must be known beforehand. */
static weir_status begin_free(logger *l, request *r, pending_free *p) {
    if (r->bytes == WEIR_SIZE_UNKNOWN && !process_is_over()) {
        TRY(resource_size(l->base.upstream, r));
    }
    *p = (pending_free){.block = *r, .thread = weir_log_thread()};
    if (r->bytes == WEIR_SIZE_UNKNOWN) {
        p->block.bytes = 0; /* Past the end of CUDA, nobody can be asked. */
    }
    weir_log_lock(l->log);
    weir_status status = weir_log_ready(l->log);
    if (status == WEIR_OK) {
        p->next = l->pending;
        l->pending = p;
    }
    weir_log_unlock(l->log);
    return status;
}

/* Call with the lock held. */
static void end_free(logger *l, pending_free *p, bool happened) {
    pending_free **link = &l->pending;
    while (*link != p) {
        link = &(*link)->next;
    }
    *link = p->next;
    if (happened && !p->logged) {
        weir_log_append(l->log, p->thread, LOG_FREE, &p->block);
    }
}

static weir_status logger_free(weir_resource *self, request *r) {
    logger *l = (logger *)self;
    if (weir_process_state == PROCESS_FORKED) {
        return self->upstream->ops->free(self->upstream, r);
    }
    pending_free p;
    TRY(begin_free(l, r, &p));
    weir_status status = self->upstream->ops->free(self->upstream, r);
    weir_log_lock(l->log);
    end_free(l, &p, status == WEIR_OK || status == WEIR_SHUTDOWN);
    weir_log_unlock(l->log);
    return status;
}

/* The format has no resize, so one appears as a free and an allocation. */
static weir_status logger_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    logger *l = (logger *)self;
    pending_free p;
    TRY(begin_free(l, r, &p));
    weir_resource *layer = RESOURCE_WITH(self->upstream, resize);
    weir_status status = layer->ops->resize(layer, r, new_bytes, done);
    weir_log_lock(l->log);
    end_free(l, &p, *done);
    if (*done) {
        log_allocation(l, &(request){.ptr = r->ptr, .bytes = new_bytes, .stream = r->stream});
    }
    weir_log_unlock(l->log);
    return status;
}

static weir_status logger_destroy(weir_resource *self) {
    logger *l = (logger *)self;
    /* A free whose block did not pin this adaptor may still be on its way out. */
    for (bool busy = true; busy;) {
        weir_log_lock(l->log);
        busy = l->pending != NULL;
        weir_log_unlock(l->log);
    }
    weir_status status = weir_log_close(l->log);
    free(l);
    return status;
}

static const resource_ops logger_ops = {.allocate = logger_allocate,
                                        .free = logger_free,
                                        .destroy = logger_destroy,
                                        .resize = logger_resize};

weir_status weir_logging_create_sized(size_t options_size, weir_resource *upstream,
                                      const weir_logging_options *options,
                                      weir_resource **resource) {
    REQUIRE_ARGUMENT(resource, "the place for the new resource");
    *resource = NULL;
    weir_logging_options chosen;
    TRY(weir_read_sized(&chosen, sizeof chosen, options, options_size));
    REQUIRE_ARGUMENT(chosen.path, "the log's path");
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&upstream));
    logger *l = calloc(1, sizeof *l);
    if (!l) {
        return FAIL_HOST_MEMORY();
    }
    weir_status status = weir_log_open(chosen.path, chosen.flush_each_line, &l->log);
    if (status != WEIR_OK) {
        free(l);
        return status;
    }
    weir_resource_init(&l->base, &logger_ops, upstream);
    *resource = &l->base;
    return WEIR_OK;
}

weir_status weir_logging_flush(weir_resource *resource) {
    if (weir_process_state == PROCESS_FORKED) {
        return FAIL_SHUTDOWN();
    }
    TRY(weir_resource_or_default(&resource));
    for (; resource; resource = resource->upstream) {
        if (resource->ops == &logger_ops) {
            log_file *log = ((logger *)resource)->log;
            weir_log_lock(log);
            weir_status status = weir_log_flush(log);
            weir_log_unlock(log);
            TRY(status);
        }
    }
    return WEIR_OK;
}
