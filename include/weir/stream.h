/** Streams. Any `cudaStream_t` works everywhere in weir, with no registration. */
#ifndef WEIR_STREAM_H
#define WEIR_STREAM_H

#include <weir/device.h>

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

/** A fixed set of non-blocking streams, for work that is too short to make its own. */
typedef struct weir_stream_pool weir_stream_pool;

typedef struct weir_stream_pool_options {
    size_t count;       /**< Up to 1024. Default: 16. */
    weir_device device; /**< Default: the current device. */
} weir_stream_pool_options;

/** `weir_stream_pool_create(options, &pool)` */
#define weir_stream_pool_create(...) \
    weir_stream_pool_create_sized(sizeof(weir_stream_pool_options), __VA_ARGS__)
WEIR_API weir_status weir_stream_pool_create_sized(size_t options_size,
                                                   const weir_stream_pool_options *options,
                                                   weir_stream_pool **pool);

/** Borrows its streams in turn. Any thread may call it. A NULL pool gives the default stream. */
WEIR_API weir_stream weir_stream_pool_next(weir_stream_pool *pool);
/** Borrows the stream at `index`, modulo the count. */
WEIR_API weir_stream weir_stream_pool_at(const weir_stream_pool *pool, size_t index);
WEIR_API size_t weir_stream_pool_count(const weir_stream_pool *pool);
/** Waits for each of its streams. */
WEIR_API weir_status weir_stream_pool_wait(const weir_stream_pool *pool);
/** Destroys its streams without waiting. NULL does nothing, and it is safe at exit. */
WEIR_API weir_status weir_stream_pool_destroy(weir_stream_pool *pool);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define weir_stream_wait(stream) weir_stream_wait(weir_stream_here(stream))
#endif

#endif
