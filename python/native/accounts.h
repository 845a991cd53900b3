/**
 * Each framework's own counts and limit, in a pool that it shares with the others.
 *
 * What a framework *holds* stands for the size of its own cache. It rises by what the pool grows
 * for that framework, and is at least its live bytes. It falls when the pool gives that memory
 * back, or when other libraries' live blocks take its place.
 */
#ifndef WEIR_PYTHON_ACCOUNTS_H
#define WEIR_PYTHON_ACCOUNTS_H

#include <weir/library.h>

#include "python/native/pools.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Kernels and textures rely on what the frameworks' own allocators give: whole units of this. */
#define FRAMEWORK_ALIGNMENT ((size_t)512)

/** A size too large to round is left for weir to refuse. */
static inline size_t framework_size(size_t bytes) {
    return bytes > PTRDIFF_MAX ? bytes : (bytes + FRAMEWORK_ALIGNMENT - 1) & -FRAMEWORK_ALIGNMENT;
}

/** The books of PyTorch or CuPy on one device. */
typedef struct account account;

/** The device must exist. */
account *account_of(int device, weir_library library);

typedef struct account_block {
    void *ptr;
    size_t bytes; /**< As rounded. */
    weir_resource *resource;
    bool grew; /**< The pool took memory from the driver for it. */
} account_block;

weir_status account_allocate(account *a, size_t bytes, weir_stream stream, account_block *block);

/** `current` is a stream that still exists, as for weir_library_free(). */
void account_free(account *a, account_block block, weir_stream current);

typedef struct account_figures {
    size_t live_bytes, held_bytes, peak_held_bytes;
    size_t acquired_bytes, released_bytes; /**< The rises and falls of `held_bytes`, added up. */
    size_t acquisitions, releases;
    size_t max_bytes; /**< SIZE_MAX is no limit. */
} account_figures;

/** It asks the pool, which holds up other threads for a moment. */
account_figures account_read(account *a);

/** As of the last growth or reading. It takes no lock. */
size_t account_held_bytes(const account *a);

void account_reset_peak(account *a);
void account_reset_totals(account *a);

/** Limits both the live and the held bytes. Live blocks stay. */
weir_status account_set_limit(account *a, size_t max_bytes);

typedef struct explanation {
    char text[1536];
} explanation;

/** For a request that has just failed for lack of room: the figures, and what to do next. */
explanation account_explain(account *a, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
