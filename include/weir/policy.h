/** The execution policy that every algorithm takes first. */
#ifndef WEIR_POLICY_H
#define WEIR_POLICY_H

#include <weir/resource.h>

/**
 * Where a call runs: launches and copies go to `stream`, on that stream's device, and scratch
 * memory comes from `resource`. A policy is a plain value that borrows both.
 */
typedef struct weir_policy {
    weir_stream stream;
    weir_resource *resource;
    uint64_t nosync;     /**< Nonzero leaves out the closing wait. */
    const size_t *bound; /**< See weir_bounded(). */
} weir_policy;

/**
 * A call under this policy is done when it returns: its reads are finished and its writes are
 * visible to every stream. A NULL resource is resolved now, to the stream's device's default.
 */
WEIR_API weir_policy weir_exec_policy(weir_stream stream, weir_resource *resource);

/** A call under this policy waits only if it must hand a value to the host. */
WEIR_API weir_policy weir_exec_policy_nosync(weir_stream stream, weir_resource *resource);

/** The waiting policy on the default stream, with the default resource. */
#define WEIR_DEFAULT_POLICY weir_exec_policy(NULL, NULL)

/**
 * The same policy, under which an algorithm's count is at most `*count`. That is device memory,
 * read in stream order: so what one `_into` call counts can bound the next call, with no wait
 * between.
 */
static inline weir_policy weir_bounded(weir_policy policy, const size_t *count) {
    policy.bound = count;
    return policy;
}

/** Waits for everything queued on the policy's stream. */
WEIR_API weir_status weir_policy_wait(weir_policy policy);

/**
 * Loads every built-in kernel onto the policy's device now. CUDA loads a kernel at its first
 * launch, and loading waits for running kernels: call this first if a kernel of yours waits for the
 * host.
 */
WEIR_API weir_status weir_preload(weir_policy policy);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define weir_exec_policy(s, r) weir_exec_policy(weir_stream_here(s), r)
#define weir_exec_policy_nosync(s, r) weir_exec_policy_nosync(weir_stream_here(s), r)
#endif

#endif
