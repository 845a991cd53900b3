/*
 * The host filling of the driver table: mmap for memory, and streams that finish at once.
 * Its one device is as large as the host's memory, and at least as large as an 80 GiB card, so that
 * a log from a GPU replays anywhere. Memory is committed only when it is written.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/clock.h"
#include "src/driver/driver.h"

/* A block's size stands in the page before it. */
enum { HEADER_BYTES = 4096, FIRST_STREAM = 0x100, STREAM_STRIDE = 0x10 };

static _Atomic size_t used_bytes;
static _Atomic uintptr_t next_stream = FIRST_STREAM;

/* Pages lie in one sparse file, so that exporting them needs no descriptor each. -1 if none. */
static int page_file = -1;
static _Atomic uint64_t next_page_offset;

static bool open_page_file(void) {
    struct rlimit limit; /* To pass a limit on file sizes would end the process. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY) {
        page_file = memfd_create("weir", MFD_CLOEXEC);
    }
    if (page_file >= 0 && ftruncate(page_file, INT64_C(1) << 62) != 0) {
        close(page_file);
        page_file = -1;
    }
    return page_file >= 0;
}

static weir_status start(int *device_count, device_facts facts[DRIVER_MAX_DEVICES]) {
    const size_t least = (size_t)80 << 30;
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    *device_count = 1;
    facts[0] = (device_facts){.name = "host memory",
                              .total_bytes = physical > least ? physical : least,
                              .multiprocessors = 1,
                              .reads_pageable = true,
                              .maps = true,
                              .shares_managed = true,
                              .exports = open_page_file()};
    return WEIR_OK;
}

static weir_status map_file(void *at, size_t bytes, int protection, int flags, int file,
                            uint64_t offset, void **ptr) {
    flags |= MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0);
    *ptr = mmap(at, bytes, protection, flags, file, file < 0 ? 0 : (off_t)offset);
    if (*ptr == MAP_FAILED) {
        *ptr = NULL;
        return FAIL(WEIR_OUT_OF_MEMORY, "mmap of %zu bytes failed: %s", bytes, strerror(errno));
    }
    return WEIR_OK;
}

static weir_status map_anonymous(void *at, size_t bytes, int protection, int flags, void **ptr) {
    return map_file(at, bytes, protection, flags, -1, 0, ptr);
}

static weir_status count_memory(size_t bytes) {
    size_t total = weir_driver_facts[0].total_bytes * (size_t)weir_driver_devices;
    size_t used = used_bytes;
    do {
        if (bytes > total - used) {
            return FAIL(WEIR_OUT_OF_MEMORY, "the host device has %zu bytes free", total - used);
        }
    } while (!atomic_compare_exchange_weak(&used_bytes, &used, used + bytes));
    return WEIR_OK;
}

static weir_status device_alloc(int device, size_t bytes, void **ptr) {
    (void)device;
    void *base = NULL;
    TRY(count_memory(bytes));
    weir_status status =
        map_anonymous(NULL, HEADER_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, &base);
    if (status != WEIR_OK) {
        used_bytes -= bytes;
        return status;
    }
    *(size_t *)base = bytes;
    *ptr = (char *)base + HEADER_BYTES;
    return WEIR_OK;
}

static size_t size_of(const void *ptr) {
    return *(const size_t *)((const char *)ptr - HEADER_BYTES);
}

static weir_status device_free(int device, void *ptr) {
    (void)device;
    size_t bytes = size_of(ptr);
    munmap((char *)ptr - HEADER_BYTES, HEADER_BYTES + bytes);
    used_bytes -= bytes;
    return WEIR_OK;
}

static weir_status shared_alloc(int device, shared_kind kind, size_t bytes, void **ptr) {
    (void)kind;
    return device_alloc(device, bytes, ptr);
}

static weir_status shared_free(int device, shared_kind kind, void *ptr) {
    (void)kind;
    return device_free(device, ptr);
}

static weir_status prefetch(const void *ptr, size_t bytes, int device, weir_stream stream) {
    (void)ptr, (void)bytes, (void)device, (void)stream;
    return WEIR_OK;
}

static weir_status set_bytes(void *ptr, uint8_t value, size_t bytes, weir_stream stream) {
    (void)stream;
    memset(ptr, value, bytes);
    return WEIR_OK;
}

static weir_status free_bytes(int device, size_t *bytes) {
    *bytes = weir_driver_facts[device].total_bytes - used_bytes;
    return WEIR_OK;
}

static weir_status locate(const void *ptr, memory_place *place) {
    (void)ptr;
    *place = (memory_place){MEMORY_SHARED, 0};
    return WEIR_OK;
}

static weir_status copy(void *to, const void *from, size_t bytes, weir_stream stream) {
    (void)stream;
    memcpy(to, from, bytes);
    return WEIR_OK;
}

/* Virtual memory. A handle is a shared mapping, which mremap can show at a second address. */

typedef struct host_pages {
    void *home;
    size_t bytes;
    uint64_t offset; /* In the page file. */
    bool imported;
} host_pages;

static weir_status reserve(size_t bytes, uintptr_t *address) {
    void *ptr = NULL;
    TRY(map_anonymous(NULL, bytes + DRIVER_PAGE, PROT_NONE, MAP_PRIVATE, &ptr));
    size_t head = -(uintptr_t)ptr % DRIVER_PAGE;
    *address = (uintptr_t)ptr + head;
    munmap(ptr, head);
    munmap((void *)(*address + bytes), DRIVER_PAGE - head);
    return WEIR_OK;
}

static void unreserve(uintptr_t address, size_t bytes) {
    munmap((void *)address, bytes);
}

static weir_status open_pages(int file, host_pages shape, driver_pages *pages) {
    host_pages *made = malloc(sizeof *made);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    *made = shape;
    weir_status status = map_file(NULL, shape.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                                  shape.offset, &made->home);
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    *pages = (uintptr_t)made;
    return WEIR_OK;
}

static weir_status pages_create(int device, size_t bytes, bool rdma, driver_pages *pages) {
    (void)device, (void)rdma;
    TRY(count_memory(bytes));
    host_pages shape = {.bytes = bytes, .offset = atomic_fetch_add(&next_page_offset, bytes)};
    weir_status status = open_pages(page_file, shape, pages);
    used_bytes -= status == WEIR_OK ? 0 : bytes;
    return status;
}

static void pages_release(driver_pages pages) {
    host_pages *made = (host_pages *)pages;
    if (!made->imported) {
        madvise(made->home, made->bytes, MADV_REMOVE);
        used_bytes -= made->bytes;
    }
    munmap(made->home, made->bytes);
    free(made);
}

static weir_status pages_export(driver_pages pages, int *descriptor, uint64_t *tag) {
    *tag = ((host_pages *)pages)->offset;
    *descriptor = fcntl(page_file, F_DUPFD_CLOEXEC, 0);
    return *descriptor < 0 ? FAIL(WEIR_IO_ERROR, "fcntl failed: %s", strerror(errno)) : WEIR_OK;
}

static weir_status pages_import(int device, int descriptor, uint64_t tag, size_t bytes,
                                driver_pages *pages) {
    (void)device;
    return open_pages(descriptor, (host_pages){.bytes = bytes, .offset = tag, .imported = true},
                      pages);
}

static weir_status map(uintptr_t address, size_t bytes, driver_pages pages, uint64_t devices) {
    (void)devices;
    void *home = ((host_pages *)pages)->home;
    if (mremap(home, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)address) == MAP_FAILED) {
        return FAIL(WEIR_OUT_OF_MEMORY, "mremap of %zu bytes failed: %s", bytes, strerror(errno));
    }
    return WEIR_OK;
}

static weir_status unmap(uintptr_t address, size_t bytes) {
    void *ptr = NULL;
    return map_anonymous((void *)address, bytes, PROT_NONE, MAP_PRIVATE | MAP_FIXED, &ptr);
}

/* A stream-ordered CUDA pool. With streams that finish at once, it has nothing to keep. */

struct CUmemPoolHandle_st {
    _Atomic size_t held, peak;
};

static weir_status async_create(int device, size_t max_bytes, driver_pool *pool) {
    (void)device, (void)max_bytes;
    *pool = calloc(1, sizeof **pool);
    return *pool ? WEIR_OK : FAIL_HOST_MEMORY();
}

static void async_destroy(driver_pool pool) {
    free(pool);
}

static weir_status async_alloc(driver_pool pool, size_t bytes, weir_stream stream, void **ptr) {
    (void)stream;
    TRY(device_alloc(0, bytes, ptr));
    size_t held = pool->held += bytes;
    size_t peak = pool->peak;
    while (peak < held && !atomic_compare_exchange_weak(&pool->peak, &peak, held)) {
    }
    return WEIR_OK;
}

static weir_status async_free(driver_pool pool, void *ptr, weir_stream stream) {
    (void)stream;
    pool->held -= size_of(ptr);
    return device_free(0, ptr);
}

static weir_status async_trim(driver_pool pool, size_t keep_bytes) {
    (void)pool, (void)keep_bytes;
    return WEIR_OK;
}

static weir_status async_held(driver_pool pool, bool reset_peak, size_t *held, size_t *peak) {
    *held = pool->held;
    if (reset_peak) {
        pool->peak = *held;
    }
    *peak = pool->peak;
    return WEIR_OK;
}

/* Streams and events. A handle is a number that is never used again, so it is its own id. */

static weir_status identify(weir_stream stream, stream_identity *identity) {
    static thread_local char per_thread;
    *identity =
        (stream_identity){stream ? (uintptr_t)stream : (uintptr_t)WEIR_STREAM_LEGACY, STREAM_PLAIN};
    if (stream == WEIR_STREAM_PER_THREAD) {
        identity->id = (uintptr_t)&per_thread;
    }
    return WEIR_OK;
}

static weir_status stream_create(int device, weir_stream *stream) {
    (void)device;
    *stream = (weir_stream)atomic_fetch_add(&next_stream, STREAM_STRIDE);
    return WEIR_OK;
}

static weir_status current_device(int *device) {
    *device = 0;
    return WEIR_OK;
}

static weir_status stream_device(weir_stream stream, int *device) {
    (void)stream;
    return current_device(device);
}

static weir_status device_is_ready(int device) {
    (void)device;
    return WEIR_OK;
}

static void do_nothing(void) {
}

static void range_push(const char *name, size_t bytes) {
    (void)name, (void)bytes;
}

static uint64_t context_id(int device) {
    (void)device;
    return 1;
}

static weir_status stream_is_done(weir_stream stream) {
    (void)stream;
    return WEIR_OK;
}

static bool stream_idle(weir_stream stream) {
    (void)stream;
    return true;
}

static weir_status stream_wait_event(weir_stream stream, driver_event event) {
    (void)stream, (void)event;
    return WEIR_OK;
}

static bool in_callback(void) {
    return false;
}

static void prepare_waits(int device) {
    (void)device;
}

static weir_status device_mark(int device, uint64_t *mark) {
    *mark = 0;
    return device_is_ready(device);
}

static bool device_mark_passed(int device, uint64_t mark, uint64_t patience_ns) {
    (void)device, (void)mark, (void)patience_ns;
    return true;
}

static weir_status host_register(int device, void *ptr, size_t bytes, uintptr_t *address) {
    (void)device, (void)bytes;
    *address = (uintptr_t)ptr;
    return WEIR_OK;
}

static void host_unregister(int device, void *ptr) {
    (void)device, (void)ptr;
}

static weir_status stream_write_word(weir_stream stream, uintptr_t address, uint32_t value) {
    (void)stream;
    *(_Atomic uint32_t *)address = value;
    return WEIR_OK;
}

static weir_status stream_wait_word(weir_stream stream, uintptr_t address, uint32_t value) {
    (void)stream;
    const _Atomic uint32_t *word = (const _Atomic uint32_t *)address;
    while ((int32_t)(atomic_load(word) - value) < 0) {
        sleep_ns(MILLISECOND_NS);
    }
    return WEIR_OK;
}

static weir_status event_create(int device, driver_event *event) {
    (void)device;
    *event = (driver_event)1;
    return WEIR_OK;
}

static void event_destroy(driver_event event) {
    (void)event;
}

static weir_status event_record(driver_event event, weir_stream stream) {
    return stream_wait_event(stream, event);
}

static bool event_passed(driver_event event) {
    (void)event;
    return true;
}

static weir_status event_wait(driver_event event) {
    (void)event;
    return WEIR_OK;
}

static bool sanitized(int device) {
    (void)device;
    return false;
}

/* Nothing captures and no sanitizer watches, so the calls for those are never made. */
const driver_table weir_host_driver = {
    .backend = WEIR_BACKEND_HOST,
    .start = start,
    .current_device = current_device,
    .enter = device_is_ready,
    .leave = do_nothing,
    .context_id = context_id,
    .free_bytes = free_bytes,
    .in_callback = in_callback,
    .device_wait = device_is_ready,
    .prepare_waits = prepare_waits,
    .device_mark = device_mark,
    .device_mark_passed = device_mark_passed,
    .identify = identify,
    .stream_device = stream_device,
    .stream_create = stream_create,
    .stream_destroy = stream_is_done,
    .stream_wait = stream_is_done,
    .stream_idle = stream_idle,
    .stream_wait_event = stream_wait_event,
    .host_register = host_register,
    .host_unregister = host_unregister,
    .stream_write_word = stream_write_word,
    .stream_wait_word = stream_wait_word,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_passed = event_passed,
    .event_wait = event_wait,
    .device_alloc = device_alloc,
    .device_free = device_free,
    .pinned_alloc = device_alloc,
    .shared_alloc = shared_alloc,
    .shared_free = shared_free,
    .prefetch = prefetch,
    .set_bytes = set_bytes,
    .locate = locate,
    .copy = copy,
    .async_create = async_create,
    .async_destroy = async_destroy,
    .async_alloc = async_alloc,
    .async_free = async_free,
    .async_trim = async_trim,
    .async_held = async_held,
    .reserve = reserve,
    .unreserve = unreserve,
    .pages_create = pages_create,
    .pages_release = pages_release,
    .pages_export = pages_export,
    .pages_import = pages_import,
    .map = map,
    .unmap = unmap,
    .sanitized = sanitized,
    .range_push = range_push,
    .range_pop = do_nothing,
};
