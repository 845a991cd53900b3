#include "tools/log/array.h"

#include <stdlib.h>
#include <string.h>

/* The capacity is the next power of two, so it needs no field. */
bool array_reserve(void *items, size_t count, size_t item_size) {
    if (count & (count - 1)) {
        return true;
    }
    void *old = NULL;
    memcpy((void *)&old, items, sizeof old);
    void *grown = reallocarray(old, count ? 2 * count : 1, item_size);
    if (grown) {
        memcpy(items, (const void *)&grown, sizeof grown);
    }
    return grown != NULL;
}
