/** Turns NVRTC's log into one short sentence, in the terms of the user's own text. */
#ifndef WEIR_KERNELS_MESSAGES_H
#define WEIR_KERNELS_MESSAGES_H

#include "kernels/kernels.h"

/** Fails with the first error in the log of the kernel `name`. */
weir_status weir_fail_with_log(const char *log, const char *name, kernel_operators operators);

#endif
