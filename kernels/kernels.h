/** The C interface of the device code. On the host back end the same calls run through Thrust. */
#ifndef WEIR_KERNELS_KERNELS_H
#define WEIR_KERNELS_KERNELS_H

#include <weir/algorithms.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    KERNEL_TICKETS = 1024,
    /** The largest element that a fill carries in its launch. */
    KERNEL_PATTERN_BYTES = 256
};

/**
 * Host words that a kernel posts to when it is done. Each holds half of a 64-bit value below the
 * call's serial number, so that each says by itself that it has arrived.
 */
typedef struct kernel_mailbox {
    uint64_t words[2];
} kernel_mailbox;

typedef struct kernel_launch {
    weir_stream stream;
    bool on_host;
    int multiprocessors;
    kernel_mailbox *mailbox; /**< NULL if nobody polls. */
    uint32_t serial;
    uint32_t ticket; /**< With a mailbox: which of the self-resetting block counters to use. */
} kernel_launch;

/** CUDA's text for a failed launch, or NULL. */
typedef const char *kernel_error;

/** `start` and `step` have the widest type of the element's kind. */
kernel_error weir_kernel_sequence(const kernel_launch *launch, weir_type type, void *out,
                                  size_t count, weir_scalar start, weir_scalar step);

/** Not for the host back end, nor for elements above KERNEL_PATTERN_BYTES. */
kernel_error weir_kernel_fill(const kernel_launch *launch, void *out, size_t count,
                              size_t element_size, const void *value);

typedef struct kernel_reduction {
    weir_type type, result_type;
    weir_op op;
    const void *in;
    size_t count;     /**< At least 1. */
    weir_scalar init; /**< Has the widest type of the element's kind. */
    void *result;     /**< Or NULL to send it to the mailbox alone. */
    void *scratch;
} kernel_reduction;

size_t weir_kernel_reduce_scratch(const kernel_launch *launch, size_t input_bytes);
kernel_error weir_kernel_reduce(const kernel_launch *launch, const kernel_reduction *reduction);

/** Each loads one file's kernels onto the current device. */
kernel_error weir_kernel_preload_writes(void);
kernel_error weir_kernel_preload_reductions(void);

#ifdef __cplusplus
}
#endif

#endif
