#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1 /* As nvcc --default-stream per-thread does. */

#include "tests/per_thread.h"

weir_status per_thread_alloc(weir_resource *resource, size_t bytes, void **ptr) {
    return weir_alloc(resource, bytes, 0, ptr);
}

weir_status per_thread_free(weir_resource *resource, void *ptr, size_t bytes) {
    return weir_free(resource, ptr, bytes, 0);
}

weir_policy per_thread_policy(weir_resource *resource) {
    return weir_exec_policy(0, resource);
}
