/** Figures that Linux gives only as text. */
#ifndef WEIR_SRC_PROC_H
#define WEIR_SRC_PROC_H

#include <stddef.h>

/** The bytes that a line such as "VmSize: 12 kB" near the top of a file names, or else 0. */
size_t weir_proc_bytes(const char *path, const char *label);

#endif
