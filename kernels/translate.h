/** NVRTC reads C++. This rewrites the C that would mean something else there, or nothing. */
#ifndef WEIR_KERNELS_TRANSLATE_H
#define WEIR_KERNELS_TRANSLATE_H

#include <stdio.h>

#include <weir/operators.h>

/** Writes one of an operator's texts. What the GPU cannot do becomes a compile error. */
void weir_translate(FILE *out, const weir_operator *op, const char *text);

/** False only if this text of the operator declares no pointer and casts to none. */
bool weir_may_make_pointers(const weir_operator *op, const char *text);

#endif
