/* The thread-safe adaptor: one lock around each call that can reach a user's functions. */
#include <pthread.h>

#include "resources/adaptors/adaptor.h"

typedef struct serial {
    weir_resource base;
    pthread_mutex_t lock; /* Recursive, for callbacks below that free through this stack. */
} serial;

static void lock(weir_resource *self) {
    pthread_mutex_lock(&((serial *)self)->lock);
}

static weir_status unlock(weir_resource *self, weir_status status) {
    pthread_mutex_unlock(&((serial *)self)->lock);
    return status;
}

static weir_status serial_allocate(weir_resource *self, request *r) {
    lock(self);
    return unlock(self, pass_allocate(self, r));
}

static weir_status serial_free(weir_resource *self, request *r) {
    if (process_is_over()) {
        return pass_free(self, r);
    }
    REQUIRE_NO_CALLBACK(); /* The lock's holder may be waiting for the device. */
    lock(self);
    return unlock(self, pass_free(self, r));
}

static weir_status serial_resize(weir_resource *self, request *r, size_t new_bytes, bool *done) {
    lock(self);
    return unlock(self, resource_resize(self->upstream, r, new_bytes, done));
}

static weir_status serial_trim(weir_resource *self, size_t keep_bytes) {
    lock(self);
    return unlock(self, resource_trim(self->upstream, keep_bytes));
}

static weir_status serial_destroy(weir_resource *self) {
    lock(self); /* The last free may still be on its way out. */
    unlock(self, WEIR_OK);
    pthread_mutex_destroy(&((serial *)self)->lock);
    return weir_adaptor_destroy(self);
}

weir_status weir_thread_safe_create(weir_resource *upstream, weir_resource **resource) {
    static const resource_ops ops = {.allocate = serial_allocate,
                                     .free = serial_free,
                                     .destroy = serial_destroy,
                                     .resize = serial_resize,
                                     .trim = serial_trim};
    TRY(weir_adaptor_create(sizeof(serial), &ops, upstream, resource));
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&((serial *)*resource)->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return WEIR_OK;
}
