/** Streams. Any `cudaStream_t` works everywhere in weir, with no registration. */
#ifndef WEIR_STREAM_H
#define WEIR_STREAM_H

#include <weir/status.h>

/** The same type as `cudaStream_t` and `CUstream`. */
typedef struct CUstream_st *weir_stream;

#define WEIR_STREAM_LEGACY ((weir_stream)0x1)     /**< `cudaStreamLegacy` */
#define WEIR_STREAM_PER_THREAD ((weir_stream)0x2) /**< `cudaStreamPerThread` */

/** The stream that this file means by `stream`: 0 depends on how the file is compiled. */
static inline weir_stream weir_stream_here(weir_stream stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    return stream ? stream : WEIR_STREAM_PER_THREAD;
#else
    return stream;
#endif
}

/** Creates a non-blocking stream on the current device. */
WEIR_API weir_status weir_stream_create(weir_stream *stream);

/** Waits for everything queued on the stream. Refuses a stream that is being captured. */
WEIR_API weir_status weir_stream_wait(weir_stream stream);

/** Destroys the handle at once. Work that is still queued runs to its end. */
WEIR_API weir_status weir_stream_destroy(weir_stream stream);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define weir_stream_wait(stream) weir_stream_wait(weir_stream_here(stream))
#endif

#endif
