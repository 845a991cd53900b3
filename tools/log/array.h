/** Arrays that grow one item at a time. */
#ifndef WEIR_TOOLS_ARRAY_H
#define WEIR_TOOLS_ARRAY_H

#include <stddef.h>

/** Makes room for one more item at `*items`, which holds `count`. False if memory is short. */
bool array_reserve(void *items, size_t count, size_t item_size);

#endif
