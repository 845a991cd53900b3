/* Vectors. The program's struct is copied in and out, since its `data` has another type. */
#include <string.h>

#include <weir/algorithms.h>
#include <weir/vector.h>

#include "policies/call.h"
#include "src/numbers.h"

typedef WEIR_VECTOR(char) vector;

static weir_status set_capacity(vector *v, weir_policy policy, size_t bytes, size_t alignment) {
    void *data = v->data;
    TRY(weir_resource_realloc(policy.resource, &data, v->state.capacity_bytes, bytes, alignment,
                              policy.stream));
    if (!v->data) {
        weir_retain(policy.resource);
    }
    v->data = data;
    v->state = (weir_vector_state){bytes, policy.resource, policy.stream, v->state.stream_id};
    return WEIR_OK;
}

static weir_status resize(vector *v, call *c, size_t bytes, size_t used_bytes, size_t element_size,
                          size_t alignment, const void *fill) {
    weir_policy policy = c->policy;
    policy.resource = v->data ? v->state.resource : policy.resource;
    TRY(weir_resource_or_default(&policy.resource));
    if (fill) {
        TRY(weir_call_check_host(fill, "the fill value"));
    }
    size_t capacity = v->state.capacity_bytes;
    if (bytes > capacity) {
        /* Spare room makes many small steps cheap, but is not worth a failure. */
        size_t roomy = min_of(capacity + (capacity / 2), PTRDIFF_MAX);
        if (roomy <= bytes || set_capacity(v, policy, roomy, alignment) != WEIR_OK) {
            TRY(set_capacity(v, policy, bytes, alignment));
        }
    }
    v->state.stream = policy.stream;
    v->state.stream_id = c->identity.mode == STREAM_PLAIN ? c->identity.id : 0;
    if (bytes <= used_bytes) {
        return WEIR_OK;
    }
    size_t size = fill ? element_size : 1;
    // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a vector with capacity has data.
    const void *end = v->data + used_bytes;
    return weir_fill_tagged(weir_bounded(policy, NULL), weir_array_of(end, size, WEIR_OTHER),
                            (bytes - used_bytes) / size, fill ? fill : "");
}

/* Frees the memory as the request says, and leaves an empty vector. */
static weir_status empty(vector *v, request r) {
    r.ptr = v->data;
    r.bytes = v->state.capacity_bytes;
    r.owner = v->state.resource;
    weir_status status = weir_resource_free(&r);
    TRY(status == WEIR_SHUTDOWN ? WEIR_OK : status);
    *v = (vector){};
    return weir_release(r.owner);
}

weir_status weir_vector_resize_untyped(weir_policy policy, void *vector_address, size_t count,
                                       size_t element_size, size_t alignment, const void *fill) {
    REQUIRE_ARGUMENT(vector_address, "the vector");
    size_t bytes = 0;
    TRY(weir_count_bytes(count, element_size, &bytes));
    vector v;
    memcpy(&v, vector_address, sizeof v);
    call c;
    TRY(weir_call_begin(&c, policy, false));
    weir_status status =
        bytes ? resize(&v, &c, bytes, v.size * element_size, element_size, alignment, fill)
              : empty(&v, (request){.stream = policy.stream});
    v.size = status == WEIR_OK ? count : v.size;
    memcpy(vector_address, &v, sizeof v);
    return weir_call_end(&c, status, NULL);
}

weir_status weir_vector_destroy_untyped(void *vector_address) {
    REQUIRE_ARGUMENT(vector_address, "the vector");
    vector v;
    memcpy(&v, vector_address, sizeof v);
    weir_status status = empty(&v, (request){.stream = v.state.stream,
                                             .stream_id = v.state.stream_id,
                                             .order = ORDER_DETACHED});
    memcpy(vector_address, &v, sizeof v);
    return status;
}
