/*
 * The wait for a whole device.
 *
 * cuCtxSynchronize would invalidate other threads' captures. Other calls wait as long, and leave
 * captures intact:
 *  - cuModuleUnload, which lets other threads go on. But to load a module waits too, and holds up
 *    their launches. So a stock of empty modules is loaded when the device has just been idle,
 *    as when weir has just started its context.
 *  - cuMemFreeHost, which holds them up. It serves while there is no stock. cuMemFree,
 *    cuMemHostUnregister and cuArrayDestroy hold them up just as long.
 * CUDA promises neither wait, so the first use of each checks that it does wait.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "src/clock.h"
#include "src/driver/cuda_api.h"
#include "src/numbers.h"
#include "src/thread.h"

enum { STOCK = 16, POLL_NS = 50000 };

/* A load or a wait that takes longer has met running work. */
#define QUICK_NS MILLISECOND_NS
#define EXIT_PATIENCE_NS SECOND_NS

typedef struct device_waits {
    uint64_t context; /* That the modules belong to. A reset takes them. */
    CUmodule modules[STOCK];
    size_t module_count;
    uint64_t last_mark, passed_mark;
} device_waits;

typedef struct known_event {
    driver_event event;
    int device;
    uint64_t context;
} known_event;

/* Guards what follows. It is never held during a wait. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t mark_ended = PTHREAD_COND_INITIALIZER;
static device_waits waits[DRIVER_MAX_DEVICES];
static size_t marks_under_way;

static pthread_mutex_t events_lock = PTHREAD_MUTEX_INITIALIZER;
static void *known_events;

/* The stock of modules. */

static device_waits *lock_device(int device) {
    uint64_t context = weir_cuda_context_id(device);
    pthread_mutex_lock(&lock);
    device_waits *w = &waits[device];
    w->module_count = w->context == context ? w->module_count : 0;
    w->context = context;
    return w;
}

static CUmodule take_module(int device) {
    device_waits *w = lock_device(device);
    CUmodule module = w->module_count ? w->modules[--w->module_count] : NULL;
    pthread_mutex_unlock(&lock);
    return module;
}

static size_t modules_in_stock(int device) {
    size_t count = lock_device(device)->module_count;
    pthread_mutex_unlock(&lock);
    return count;
}

/* Compiling takes milliseconds where CUDA has no cache folder, so it is done once. */
static const void *empty_module(int device) {
    static char text[] = ".version 6.3\n.target sm_75\n.address_size 64\n";
    static void *_Atomic images[DRIVER_MAX_DEVICES];
    CUlinkState linker = NULL;
    void *image = images[device];
    size_t bytes = 0;
    if (image || weir_cu.cuLinkCreate(0, NULL, NULL, &linker) != CUDA_SUCCESS) {
        return image;
    }
    if (weir_cu.cuLinkAddData(linker, CU_JIT_INPUT_PTX, text, sizeof text, "weir", 0, NULL, NULL) ==
            CUDA_SUCCESS &&
        weir_cu.cuLinkComplete(linker, &image, &bytes) == CUDA_SUCCESS) {
        void *copy = malloc(bytes);
        images[device] = copy ? memcpy(copy, image, bytes) : NULL;
    }
    weir_cu.cuLinkDestroy(linker);
    return images[device];
}

/* It stops at a load that has met running work. */
void weir_cuda_stock_modules(int device) {
    const void *image = empty_module(device);
    for (bool quick = true; image && quick && modules_in_stock(device) < STOCK;) {
        uint64_t began = now_ns();
        CUmodule module = NULL;
        if (weir_cu.cuModuleLoadData(&module, image) != CUDA_SUCCESS) {
            return;
        }
        device_waits *w = lock_device(device);
        bool fits = w->module_count < STOCK;
        if (fits) {
            w->modules[w->module_count++] = module;
        }
        pthread_mutex_unlock(&lock);
        if (!fits) {
            weir_cu.cuModuleUnload(module);
        }
        quick = now_ns() - began < QUICK_NS;
    }
}

/* During a long wait other threads may have queued work, which a load would hold them up for. */
static void restock_after_wait(int device, uint64_t began) {
    if (modules_in_stock(device) == 0 || now_ns() - began < QUICK_NS) {
        weir_cuda_stock_modules(device);
    }
}

void weir_cuda_prepare_waits(int device) {
    if (weir_cuda_enter(device) == WEIR_OK) {
        RELAXED(weir_cuda_stock_modules(device));
        weir_cuda_leave();
    }
}

/* Known events. Once they have passed, little is left for cuMemFreeHost to wait for. */

static int compare_events(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const known_event *)a)->event;
    uintptr_t second = (uintptr_t)((const known_event *)b)->event;
    return (first > second) - (first < second);
}

void weir_cuda_forget_event(driver_event event) {
    known_event key = {.event = event};
    pthread_mutex_lock(&events_lock);
    known_event *const *node = (known_event *const *)tfind(&key, &known_events, compare_events);
    known_event *found = node ? *node : NULL;
    tdelete(&key, &known_events, compare_events);
    pthread_mutex_unlock(&events_lock);
    free(found);
}

void weir_cuda_note_event(int device, driver_event event) {
    weir_cuda_forget_event(event); /* A reset may have freed one with this handle. */
    known_event *made = malloc(sizeof *made);
    if (made) {
        *made = (known_event){event, device, weir_cuda_context_id(device)};
        pthread_mutex_lock(&events_lock);
        if (!tsearch(made, &known_events, compare_events)) {
            free(made);
        }
        pthread_mutex_unlock(&events_lock);
    }
}

/* Finds the first pending event whose handle is at least that of `from`, and moves `from` there. */
typedef struct event_search {
    known_event from;
    bool found;
} event_search;

static void look_at_event(const void *node, VISIT visit, void *state) {
    const known_event *e = *(known_event *const *)node;
    event_search *s = state;
    if ((visit == postorder || visit == leaf) && !s->found && e->device == s->from.device &&
        e->context == s->from.context && compare_events(e, &s->from) >= 0 &&
        weir_cu.cuEventQuery(e->event) == CUDA_ERROR_NOT_READY) {
        *s = (event_search){*e, true};
    }
}

/* It polls, since an event may be destroyed at any time. Others may record theirs again without
 * end, so it stops after a while. */
static void await_known_events(int device) {
    event_search s = {{NULL, device, weir_cuda_context_id(device)}, true};
    for (uint64_t deadline = now_ns() + SECOND_NS; s.found && now_ns() < deadline;) {
        s.found = false;
        pthread_mutex_lock(&events_lock);
        twalk_r(known_events, look_at_event, &s);
        pthread_mutex_unlock(&events_lock);
        if (s.found) {
            sleep_ns(POLL_NS);
        }
    }
}

/* The waits, with the device current. */

static weir_status unload_or_free(int device, CUmodule module) {
    if (module) {
        return CU(cuModuleUnload, module);
    }
    /* One byte stays in each context, or else CUDA would pin a new page for every wait. */
    static _Atomic uint64_t anchored[DRIVER_MAX_DEVICES];
    uint64_t context = weir_cuda_context_id(device);
    void *token = NULL;
    if (atomic_exchange(&anchored[device], context) != context) {
        TRY(CU(cuMemHostAlloc, &token, 1, 0));
    }
    TRY(CU(cuMemHostAlloc, &token, 1, 0));
    return CU(cuMemFreeHost, token);
}

static void keep_stream_busy(void *unused) {
    (void)unused;
    sleep_ns(2 * MILLISECOND_NS);
}

/* Makes the wait behind a busy stream of its own, which must be idle afterwards. */
static weir_status wait_on_trial(int device, CUmodule module, bool *waited) {
    CUstream stream = NULL;
    TRY(CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    weir_status status = CU(cuLaunchHostFunc, stream, keep_stream_busy, NULL);
    status = status == WEIR_OK ? unload_or_free(device, module) : status;
    *waited = weir_cu.cuStreamQuery(stream) == CUDA_SUCCESS;
    weir_cu.cuStreamDestroy(stream);
    return status;
}

static weir_status wait_with(int device, CUmodule module) {
    static _Atomic enum { UNTRIED, WAITS, RETURNS_EARLY } verdicts[2];
    size_t way = module != NULL;
    if (verdicts[way] == UNTRIED) {
        bool waited = false;
        TRY(wait_on_trial(device, module, &waited));
        verdicts[way] = waited ? WAITS : RETURNS_EARLY;
    } else {
        TRY(unload_or_free(device, module));
    }
    return verdicts[way] == WAITS ? WEIR_OK
                                  : cuda_check(weir_cu.cuCtxSynchronize(), "cuCtxSynchronize");
}

static weir_status wait_here(int device) {
    uint64_t began = now_ns();
    CUmodule module = take_module(device);
    if (!module) {
        await_known_events(device);
    }
    TRY(wait_with(device, module));
    restock_after_wait(device, began);
    return WEIR_OK;
}

weir_status weir_cuda_device_wait(int device) {
    weir_status status = WEIR_OK;
    ON_DEVICE(device, status = wait_here(device));
    return status;
}

/* Marks. Each is a wait on a thread of its own, so that the caller can give up. */

typedef struct mark_job {
    int device;
    uint64_t mark;
    CUmodule module;
} mark_job;

static weir_status wait_for_job(const mark_job *job) {
    weir_status status = WEIR_OK;
    ON_DEVICE(job->device, status = wait_with(job->device, job->module));
    return status;
}

static void end_job(mark_job *job, bool passed) {
    pthread_mutex_lock(&lock);
    device_waits *w = &waits[job->device];
    w->passed_mark = max_of(w->passed_mark, passed ? job->mark : 0);
    marks_under_way--;
    pthread_cond_broadcast(&mark_ended);
    pthread_mutex_unlock(&lock);
    free(job);
}

static void *run_job(void *job) {
    end_job(job, wait_for_job(job) == WEIR_OK);
    return NULL;
}

static bool await_an_end(uint64_t deadline) {
    struct timespec until = timespec_of(deadline);
    return pthread_cond_clockwait(&mark_ended, &lock, CLOCK_MONOTONIC, &until) == 0;
}

/* A thread should not be inside CUDA while that shuts down. */
static void finish_marks(void) {
    if (!process_is_over()) {
        pthread_mutex_lock(&lock);
        for (uint64_t end = now_ns() + EXIT_PATIENCE_NS; marks_under_way && await_an_end(end);) {
        }
        pthread_mutex_unlock(&lock);
    }
}

static void finish_marks_at_exit(void) {
    (void)atexit(finish_marks);
}

weir_status weir_cuda_device_mark(int device, uint64_t *mark) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, finish_marks_at_exit);
    mark_job *job = malloc(sizeof *job);
    if (!job) {
        return FAIL_HOST_MEMORY();
    }
    *job = (mark_job){.device = device, .module = take_module(device)};
    *mark = job->mark = ++lock_device(device)->last_mark;
    marks_under_way++;
    pthread_mutex_unlock(&lock);
    if (!job->module || weir_thread_start(run_job, job) != 0) {
        end_job(job, false);
        return FAIL(WEIR_DRIVER_ERROR, "device %d cannot be watched in the background now", device);
    }
    return WEIR_OK;
}

bool weir_cuda_device_mark_passed(int device, uint64_t mark, uint64_t patience_ns) {
    uint64_t began = now_ns();
    pthread_mutex_lock(&lock);
    bool passed_before = waits[device].passed_mark >= mark;
    while (waits[device].passed_mark < mark && patience_ns && marks_under_way &&
           await_an_end(began + patience_ns)) {
    }
    bool passed = waits[device].passed_mark >= mark;
    pthread_mutex_unlock(&lock);
    if (passed && !passed_before && weir_cuda_enter(device) == WEIR_OK) {
        RELAXED(restock_after_wait(device, began));
        weir_cuda_leave();
    }
    return passed;
}
