#include "resources/order/uses.h"

#include <stdlib.h>

weir_status weir_use_create(weir_stream stream, stream_use **use) {
    stream_use found = {.stream = stream};
    TRY(weir_driver.identify(stream, &found.identity));
    TRY(weir_driver.stream_device(stream, &found.device));
    *use = malloc(sizeof **use);
    if (!*use) {
        return FAIL_HOST_MEMORY();
    }
    **use = found;
    return WEIR_OK;
}

void weir_uses_add(stream_use **list, stream_use *use) {
    for (const stream_use *known = *list; known; known = known->next) {
        /* All streams of a capture have its id. */
        if (!known->share && known->identity.id == use->identity.id &&
            known->identity.mode == use->identity.mode &&
            (use->identity.mode == STREAM_PLAIN || known->stream == use->stream)) {
            free(use);
            return;
        }
    }
    use->next = *list;
    *list = use;
}

bool weir_use_is_same_stream(const stream_use *use, stream_identity now) {
    if (use->identity.mode == STREAM_PLAIN) {
        return now.mode == STREAM_PLAIN && now.id == use->identity.id;
    }
    return !stream_is_default(use->stream); /* It had no id to ask for. */
}

void weir_uses_free(stream_use *list) {
    while (list) {
        stream_use *use = list;
        list = use->next;
        free(use);
    }
}
