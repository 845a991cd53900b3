#include "src/driver/driver.h"

weir_status weir_require_plain_stream(weir_stream stream, const char *what) {
    stream_identity identity;
    TRY(weir_driver.identify(stream, &identity));
    if (identity.mode != STREAM_PLAIN) {
        return FAIL(WEIR_CAPTURING, "stream %p is held by a graph capture, where %s",
                    (void *)stream, what);
    }
    return WEIR_OK;
}

weir_status (*_Atomic weir_stream_verifier)(weir_stream stream);

weir_status weir_stream_verify(weir_stream stream) {
    weir_status (*verify)(weir_stream) = weir_stream_verifier;
    return verify ? verify(stream) : WEIR_OK;
}

weir_status weir_stream_create(weir_stream *stream) {
    REQUIRE_ARGUMENT(stream, "the place for the stream");
    *stream = NULL;
    int device = 0;
    TRY(weir_driver_resolve(0, &device));
    return weir_device_stream_create(device, stream);
}

weir_status weir_stream_wait(weir_stream stream) {
    TRY(weir_driver_start());
    TRY(weir_require_plain_stream(stream, "nothing can wait for it"));
    TRY(weir_driver.stream_wait(stream));
    return weir_stream_verify(stream);
}

weir_status weir_stream_destroy(weir_stream stream) {
    if (stream_is_default(stream)) {
        return FAIL(WEIR_INVALID_ARGUMENT, "a default stream cannot be destroyed");
    }
    TRY(weir_driver_start());
    return weir_driver.stream_destroy(stream);
}
