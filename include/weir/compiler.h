/** What a program can ask of the compiler that builds its operators for the GPU. */
#ifndef WEIR_COMPILER_H
#define WEIR_COMPILER_H

#include <weir/operators.h>
#include <weir/status.h>

/**
 * At the start of an operator's body, lets the GPU fuse a multiply and an add into one instruction,
 * which rounds once. A call is fused only if all your operators in it have the marker, and it has
 * no WEIR_MULTIPLIES and is no histogram. On the host the marker does nothing.
 *
 *     WEIR_OPERATOR(square_plus, float, (float x, float y), (), WEIR_FUSED return x * x + y;)
 */
#define WEIR_FUSED (void)"WEIR_FUSED";

/**
 * Compiles an operator for the GPU, to find the mistakes that the host's compiler lets pass. It
 * needs NVRTC, but no GPU and no driver, and it starts no back end. A built-in operator passes.
 *
 * Cost: one compilation, unless the disk cache has the result.
 * Threads: any thread may call it.
 *
 * @retval WEIR_INVALID_ARGUMENT  It does not compile. weir_last_error() names the mistake.
 * @retval WEIR_DRIVER_ERROR      NVRTC is not on the library path.
 */
WEIR_API weir_status weir_check_operator(weir_op op);

#endif
