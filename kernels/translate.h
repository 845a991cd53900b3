/** NVRTC reads C++. This rewrites the C that would mean something else there, or nothing. */
#ifndef WEIR_KERNELS_TRANSLATE_H
#define WEIR_KERNELS_TRANSLATE_H

#include <stdio.h>

#include "kernels/scope.h"

/** Writes one of the texts in a scope. What the GPU cannot do becomes a compile error. */
void weir_translate(FILE *out, const scope *s, const char *text);

/** The same for a shared function's whole definition. */
void weir_translate_function(FILE *out, const scope *s, const char *text);

#endif
