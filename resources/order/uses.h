/** Who else uses a block: the streams that weir_record_stream() has named, and other processes. */
#ifndef WEIR_ORDER_USES_H
#define WEIR_ORDER_USES_H

#include "src/resource.h"

typedef struct stream_use {
    struct stream_use *next;
    weir_stream stream;
    stream_identity identity;
    int device;
    struct share *share; /**< If set, it stands for importers, and there is no stream. */
} stream_use;

/** Asks the driver about the stream, and makes a record that is in no list yet. */
weir_status weir_use_create(weir_stream stream, stream_use **use);

/** Adds a record to a list, or frees it if the list has that stream. */
void weir_uses_add(stream_use **list, stream_use *use);

/**
 * Whether the handle, whose identity is `now`, still means the stream that was named. A default
 * stream's handle means another stream on another thread or device.
 */
bool weir_use_is_same_stream(const stream_use *use, stream_identity now);

void weir_uses_free(stream_use *list);

#endif
