/** Checks on type tags and on the numbers that come with them. */
#ifndef WEIR_POLICIES_SCALAR_H
#define WEIR_POLICIES_SCALAR_H

#include <weir/types.h>

weir_status weir_check_number_type(weir_type type);

/**
 * Converts a scalar to `type`, and leaves it in the widest type of that kind. A value that an
 * integer type cannot hold is refused, except that a small negative one wraps, as in C.
 */
weir_status weir_scalar_convert(weir_scalar *scalar, weir_type type, const char *name);

/** A converted scalar as the bytes of an element, in the low end of a word. */
uint64_t weir_scalar_bits(weir_scalar scalar, weir_type type);

#endif
