/** Where blocks come from. Equal origins are one object, which lives until exit. */
#ifndef WEIR_RESOURCES_ORIGINS_H
#define WEIR_RESOURCES_ORIGINS_H

#include "src/status.h"

enum { ORIGIN_MAX_FRAMES = 32 };

typedef struct origin {
    const char *tag;
    void *const *frames;
    size_t frame_count;
} origin;

/** This thread's tag, with no frames. Never NULL. */
const origin *weir_origin_tagged(void);

/** The same, with the call stack. NULL if host memory is short. */
const origin *weir_origin_traced(void);

#endif
