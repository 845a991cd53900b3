/** Calls with stream 0, from a file that is built for per-thread default streams. */
#ifndef WEIR_TESTS_PER_THREAD_H
#define WEIR_TESTS_PER_THREAD_H

#include <weir/weir.h>

weir_status per_thread_alloc(weir_resource *resource, size_t bytes, void **ptr);
weir_status per_thread_free(weir_resource *resource, void *ptr, size_t bytes);
weir_policy per_thread_policy(weir_resource *resource);

#endif
