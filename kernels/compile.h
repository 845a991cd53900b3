/** Compiles the kernels that are not prebuilt, inside kernels/. */
#ifndef WEIR_KERNELS_COMPILE_H
#define WEIR_KERNELS_COMPILE_H

#include "kernels/kernels.h"

/** The status for a result of the CUDA runtime. */
weir_status weir_kernel_check(int cuda_error, const char *what);

/** The whole text that NVRTC gets, with the kernel as `weir_kernel`. The caller frees it. */
weir_status weir_kernel_source(const char *name, kernel_operators operators, char **source);

/**
 * Machine code for one architecture, such as 90, or PTX if NVRTC does not know that one. The caller
 * frees it. It comes from the disk cache, or else is compiled and stored there. It needs no GPU,
 * and threads may call it at once.
 */
weir_status weir_kernel_build(const char *name, kernel_operators operators, int architecture,
                              char **code);

/** The result stays loaded until exit. */
weir_status weir_kernel_compile(const char *name, kernel_operators operators, int device,
                                const void **function);

/** False only if the operator can reach no memory but its own variables. */
bool weir_operator_may_write(const weir_operator *op);

#endif
