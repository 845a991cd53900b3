/** Anything that a script can be played on. */
#ifndef WEIR_TOOLS_ALLOCATOR_H
#define WEIR_TOOLS_ALLOCATOR_H

#include <weir/resource.h>

/** The functions return false on failure. */
typedef struct allocator {
    void *self;
    bool (*allocate)(void *self, size_t bytes, weir_stream stream, void **ptr);
    bool (*free)(void *self, void *ptr, size_t bytes, weir_stream stream);
} allocator;

#endif
