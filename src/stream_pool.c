/* A fixed set of streams, handed out in turn. */
#include <stdlib.h>

#include "src/driver/driver.h"

enum { DEFAULT_COUNT = 16, MOST_STREAMS = 1024 };

struct weir_stream_pool {
    _Atomic size_t next;
    size_t count;
    weir_stream streams[];
};

weir_status weir_stream_pool_create_sized(size_t options_size,
                                          const weir_stream_pool_options *options,
                                          weir_stream_pool **pool) {
    REQUIRE_ARGUMENT(pool, "the place for the stream pool");
    *pool = NULL;
    weir_stream_pool_options chosen;
    TRY(weir_read_sized(&chosen, sizeof chosen, options, options_size));
    size_t count = chosen.count ? chosen.count : DEFAULT_COUNT;
    if (count > MOST_STREAMS) {
        return FAIL(WEIR_INVALID_ARGUMENT, "a stream pool has at most %d streams, not %zu",
                    MOST_STREAMS, count);
    }
    int device = 0;
    TRY(weir_driver_resolve(chosen.device, &device));
    weir_stream_pool *made = calloc(1, sizeof *made + (count * sizeof(weir_stream)));
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    for (; made->count < count; made->count++) {
        weir_status status = weir_device_stream_create(device, &made->streams[made->count]);
        if (status != WEIR_OK) {
            weir_stream_pool_destroy(made);
            return status;
        }
    }
    *pool = made;
    return WEIR_OK;
}

size_t weir_stream_pool_count(const weir_stream_pool *pool) {
    return pool ? pool->count : 0;
}

weir_stream weir_stream_pool_at(const weir_stream_pool *pool, size_t index) {
    return pool ? pool->streams[index % pool->count] : NULL;
}

weir_stream weir_stream_pool_next(weir_stream_pool *pool) {
    return pool ? weir_stream_pool_at(pool, pool->next++) : NULL;
}

weir_status weir_stream_pool_wait(const weir_stream_pool *pool) {
    REQUIRE_ARGUMENT(pool, "the stream pool");
    for (size_t i = 0; i < pool->count; i++) {
        TRY(weir_stream_wait(pool->streams[i]));
    }
    return WEIR_OK;
}

weir_status weir_stream_pool_destroy(weir_stream_pool *pool) {
    weir_status status = WEIR_OK;
    for (size_t i = 0; pool && i < pool->count && !process_is_over(); i++) {
        weir_status destroyed = weir_driver.stream_destroy(pool->streams[i]);
        status = destroyed != WEIR_OK ? destroyed : status;
    }
    free(pool);
    return status;
}
