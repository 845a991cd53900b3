/* The checking driver: its life, its faults, and the calls that fail on demand. */
#include "tests/rig/checking.h"

#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const bool rig_is_gpu = false;

size_t checking_objects;
thread_local int checking_device;
thread_local bool checking_in_callback;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char first_fault[256];
static atomic_bool gone;
static uint64_t contexts[CHECKING_DEVICES] = {1, 2};
static thread_local unsigned calls_to_failure;
static thread_local bool has_failed, is_broken;
static _Atomic size_t host_bytes;

/* The driver's lock orders all calls of all threads. If ThreadSanitizer saw that, it would find no
 * race in the library. So it is made to look away while a thread is inside the driver. */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreSyncBegin(const char *file, int line);
void AnnotateIgnoreSyncEnd(const char *file, int line);
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define LOOK_AWAY(when) \
    (AnnotateIgnoreSync##when(__FILE__, __LINE__), AnnotateIgnoreWrites##when(__FILE__, __LINE__))
#else
#define LOOK_AWAY(when) (void)0
#endif

void checking_lock(void) {
    if (gone) {
        fputs("a driver call came after exit or fork\n", stderr);
        abort();
    }
    LOOK_AWAY(Begin);
    pthread_mutex_lock(&lock);
}

void checking_unlock(void) {
    pthread_mutex_unlock(&lock);
    LOOK_AWAY(End);
}

void checking_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!first_fault[0]) {
        (void)vsnprintf(first_fault, sizeof first_fault, format, arguments);
    }
    va_end(arguments);
}

bool checking_call_fails(void) {
    bool fails = calls_to_failure == 1;
    calls_to_failure -= calls_to_failure > 0;
    has_failed = has_failed || fails;
    return fails;
}

bool checking_driver_call_fails(void) {
    return checking_in_callback || is_broken || checking_call_fails();
}

void rig_break_device(bool on) {
    is_broken = on;
}

void rig_fail_call(unsigned n) {
    calls_to_failure = n;
    has_failed = false;
}

bool rig_stop_failing(void) {
    calls_to_failure = 0;
    return has_failed;
}

/* The linker sends the library's heap calls here. */
// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage)
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *ptr, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void __real_free(void *ptr);

static void count_host_bytes(size_t change) {
    atomic_fetch_add_explicit(&host_bytes, change, memory_order_relaxed);
}

static void *counted(void *ptr) {
    count_host_bytes(malloc_usable_size(ptr));
    return ptr;
}

void *__wrap_malloc(size_t bytes) {
    return checking_call_fails() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t size) {
    return checking_call_fails() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return checking_call_fails() ? NULL : counted(__real_aligned_alloc(alignment, bytes));
}

void *__wrap_realloc(void *ptr, size_t bytes) {
    if (checking_call_fails()) {
        return NULL;
    }
    count_host_bytes(-malloc_usable_size(ptr));
    return counted(__real_realloc(ptr, bytes));
}

void __wrap_free(void *ptr) {
    count_host_bytes(-malloc_usable_size(ptr));
    __real_free(ptr);
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)

void *checking_resize(void *ptr, size_t bytes) {
    ptr = __real_realloc(ptr, bytes);
    if (!ptr) {
        abort();
    }
    return ptr;
}

void checking_release(void *ptr) {
    __real_free(ptr);
}

size_t rig_host_bytes(void) {
    return host_bytes;
}

size_t rig_driver_objects(void) {
    LOCKED;
    return checking_objects;
}

static void go(void) {
    gone = true;
}

static weir_status start(int *device_count, device_facts facts[DRIVER_MAX_DEVICES]) {
    *device_count = CHECKING_DEVICES;
    for (int i = 0; i < CHECKING_DEVICES; i++) {
        facts[i] = (device_facts){.name = "checking device",
                                  .total_bytes = CHECKING_DEVICE_BYTES,
                                  .multiprocessors = 1,
                                  .maps = true,
                                  .shares_managed = true,
                                  .exports = true,
                                  .peers = UINT64_C(1) << (1 - i)};
    }
    return atexit(go) == 0 && pthread_atfork(NULL, NULL, go) == 0 ? WEIR_OK : WEIR_NO_DEVICE;
}

static weir_status current_device(int *device) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *device = checking_device;
    return WEIR_OK;
}

static thread_local int outer_devices[4], depth;

static weir_status enter(int device) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    outer_devices[depth++] = checking_device;
    checking_device = device;
    return WEIR_OK;
}

static void leave(void) {
    checking_device = outer_devices[--depth];
}

static uint64_t context_id(int device) {
    LOCKED;
    return checking_in_callback ? 0 : contexts[device];
}

static bool in_callback(void) {
    return checking_in_callback;
}

static thread_local char ranges[256];
static thread_local size_t ranges_used;

static void range_push(const char *name, size_t bytes) {
    if (ranges_used < sizeof ranges) {
        ranges_used += (size_t)snprintf(ranges + ranges_used, sizeof ranges - ranges_used,
                                        "%s %zu(", name, bytes);
    }
}

static void range_pop(void) {
    if (ranges_used + 1 < sizeof ranges) {
        memcpy(ranges + ranges_used++, ")", 2);
    }
}

const char *rig_ranges(void) {
    ranges_used = 0;
    return ranges;
}

bool rig_start(void) {
    static driver_table table;
    table = weir_host_driver;
    table.start = start;
    table.current_device = current_device;
    table.enter = enter;
    table.leave = leave;
    table.context_id = context_id;
    table.in_callback = in_callback;
    table.range_push = range_push;
    table.range_pop = range_pop;
    checking_fill_streams(&table);
    checking_fill_memory(&table);
    return weir_driver_select(&table) == WEIR_OK;
}

const char *rig_finish(void) {
    static char found[sizeof first_fault];
    LOCKED;
    for (int device = 0; device < CHECKING_DEVICES; device++) {
        checking_wait_for_device(device, true);
    }
    memcpy(found, first_fault, sizeof found);
    first_fault[0] = 0;
    return found;
}

void rig_set_device(int device) {
    checking_device = device;
}

int rig_current_device(void) {
    return checking_device;
}

void rig_reset_device(void) {
    LOCKED;
    checking_wait_for_device(checking_device, true);
    checking_reset_streams(checking_device);
    checking_reset_memory(checking_device);
    contexts[checking_device] += CHECKING_DEVICES;
}
