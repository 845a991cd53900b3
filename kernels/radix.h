/** The radix sort's kernels. Each takes kernel_arguments. */
#ifndef WEIR_KERNELS_RADIX_H
#define WEIR_KERNELS_RADIX_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { RADIX_DIGITS = 256, RADIX_TEAM_BYTES = 256 };

typedef struct radix_kernel {
    const void *function;
    unsigned threads, tile;
} radix_kernel;

typedef struct radix_kernels {
    /**
     * In place in out[], with arrays as large at in[]. The scratch has RADIX_TEAM_BYTES of zeros,
     * and then 4 bytes a tile and digit. Small tiles first.
     */
    radix_kernel at_once[2];
    /**
     * These two share zeroed scratch: 8 bytes a digit, for each pass and then for each tile. They
     * share a zeroed word at `result` too.
     */
    radix_kernel count_digits, pass;
} radix_kernels;

/** `value_size` is 0, 1, 2, 4 or 8. */
radix_kernels weir_radix_kernels(size_t key_size, bool floats, size_t value_size);

#ifdef __cplusplus
}
#endif

#endif
