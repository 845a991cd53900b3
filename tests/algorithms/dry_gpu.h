/** What a test can set and see of the GPU that dry_gpu.c pretends to be. */
#ifndef WEIR_TESTS_DRY_GPU_H
#define WEIR_TESTS_DRY_GPU_H

/** The major number of its compute capability. */
extern int dry_gpu_generation;

/** Whether the last compiled kernel came as PTX, and not as machine code. */
extern bool dry_gpu_got_ptx;

#endif
