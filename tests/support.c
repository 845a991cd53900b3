#include "tests/support.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

void assert_status_at(weir_status got, weir_status expected, const char *words, const char *file,
                      int line) {
    if (got != expected || !strstr(weir_last_error(), words)) {
        print_error("expected %s \"%s\", got %s \"%s\"\n", weir_status_name(expected), words,
                    weir_status_name(got), weir_last_error());
        _fail(file, line);
    }
}

int rig_teardown(void **state) {
    (void)state;
    rig_stop_failing();
    assert_no_faults();
    return 0;
}

weir_resource *pool_over(weir_resource *upstream, size_t max_bytes) {
    weir_resource *made = NULL;
    assert_ok(weir_pool_create(upstream, &(weir_pool_options){.max_bytes = max_bytes}, &made));
    weir_release(upstream);
    return made;
}

weir_resource *make_pool(size_t max_bytes) {
    return pool_over(NULL, max_bytes);
}

weir_resource *make_cuda(void) {
    weir_resource *made = NULL;
    assert_ok(weir_cuda_create(NULL, &made));
    return made;
}

weir_resource *tolerant_over(weir_resource *upstream) {
    weir_resource *made = NULL;
    assert_ok(weir_shutdown_tolerant_create(upstream, &made));
    weir_release(upstream);
    return made;
}

weir_resource *logger_over(weir_resource *upstream, const char *path) {
    weir_resource *made = NULL;
    assert_ok(weir_logging_create(upstream, &(weir_logging_options){.path = path}, &made));
    weir_release(upstream);
    return made;
}

static weir_status forward_allocate(void *state, size_t bytes, size_t alignment, weir_stream stream,
                                    void **ptr) {
    return weir_alloc_aligned(state, bytes, alignment, stream, ptr);
}

static weir_status forward_free(void *state, void *ptr, size_t bytes, size_t alignment,
                                weir_stream stream) {
    return weir_free_aligned(state, ptr, bytes, alignment, stream);
}

static void forward_destroy(void *state) {
    weir_release(state);
}

static weir_status forward_trim(void *state, size_t keep_bytes) {
    return weir_trim(state, keep_bytes);
}

weir_status forwarder_create(weir_resource *upstream, weir_resource **made) {
    weir_status status = weir_custom_create(
        &(weir_custom_table){forward_allocate, forward_free, forward_destroy, forward_trim, 0},
        upstream, made);
    weir_retain(status == WEIR_OK ? upstream : NULL);
    return status;
}

void *must_alloc(weir_resource *resource, size_t bytes, weir_stream stream) {
    void *ptr = NULL;
    assert_ok(weir_alloc(resource, bytes, stream, &ptr));
    return ptr;
}

weir_stats stats_of(weir_resource *resource) {
    weir_stats stats;
    assert_ok(weir_get_stats(resource, &stats));
    return stats;
}

size_t device_free_bytes(void) {
    weir_device_info info;
    assert_ok(weir_get_device_info(0, &info));
    return info.free_bytes;
}

void wear_in(weir_resource *pool, weir_stream stream) {
    for (int i = 0; i < 300; i++) {
        assert_ok(weir_free(pool, must_alloc(pool, 1, stream), 1, stream));
    }
}

void destroy_streams(const weir_stream *streams, size_t count) {
    for (size_t i = 0; i < count; i++) {
        rig_stream_destroy(streams[i]);
    }
}

void run_in_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
    pthread_join(thread, NULL);
}

const char *scratch_path(void) {
    static char path[64];
    if (!path[0]) {
        (void)snprintf(path, sizeof path, "%s/weir-test-%d.csv", P_tmpdir, (int)getpid());
    }
    return path;
}

char *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    char *text = NULL;
    size_t capacity = 0;
    assert_true(file && getdelim(&text, &capacity, 0, file) > 0);
    if (file) {
        fclose(file);
    }
    return text;
}

size_t count_in(const char *text, const char *words) {
    size_t count = 0;
    size_t length = strlen(words);
    for (; *text; text++) {
        count += *text == *words && strncmp(text, words, length) == 0;
    }
    return count;
}

uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}
