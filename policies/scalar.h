/** Checks on type tags and on the numbers that come with them. */
#ifndef WEIR_POLICIES_SCALAR_H
#define WEIR_POLICIES_SCALAR_H

#include <weir/types.h>

/** Checks that a tag and a size agree. `name` is like "the input". */
weir_status weir_check_element(weir_element element, const char *name);

/**
 * Converts a scalar to `type`, and leaves it in the widest type of that kind. A value that an
 * integer type cannot hold is refused, except that a small negative one wraps, as in C.
 */
weir_status weir_scalar_convert(weir_scalar *scalar, weir_type type, const char *name);

/** Checks a value for this kind of element, and writes it as one. */
weir_status weir_scalar_store(weir_scalar scalar, weir_element element, const char *name, void *to);

/** The number at `from`, in the widest type of its kind. */
weir_scalar weir_number_read(const void *from, weir_type type);

/** Converts as C does. */
void weir_number_write(weir_scalar number, weir_type type, void *to);

#endif
