/**
 * The only door to CUDA outside kernels/. It has three fillings: CUDA, the host, and the tests'
 * checking driver.
 *
 * Every call works from any thread, whichever device is current, and leaves that unchanged.
 * None disturbs a capture on a stream that it does not name. Failures set weir_last_error().
 */
#ifndef WEIR_SRC_DRIVER_H
#define WEIR_SRC_DRIVER_H

#include <weir/device.h>
#include <weir/stream.h>

#include "src/process.h"

enum { DRIVER_MAX_DEVICES = 64 };

/** Virtual memory is mapped in multiples of this. */
#define DRIVER_PAGE ((size_t)2 << 20)

/** The largest physical handle that weir makes. */
#define DRIVER_MOST_PAGES_BYTES (64 * DRIVER_PAGE)

typedef struct CUevent_st *driver_event;
typedef struct CUgraphNode_st *driver_node;
typedef struct CUmemPoolHandle_st *driver_pool;
typedef uint64_t driver_pages; /**< A handle on physical memory. Never 0. */

typedef enum stream_mode {
    STREAM_PLAIN,
    STREAM_CAPTURING,
    /** Its capture has failed, or it is the legacy stream while a blocking stream captures. */
    STREAM_UNUSABLE
} stream_mode;

typedef struct stream_identity {
    uint64_t id; /**< Of a plain stream, or of the capture. Never reused, unlike a handle. */
    stream_mode mode;
} stream_identity;

typedef enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_SHARED,  /**< Pinned or managed: both the CPU and the GPU reach it. */
    MEMORY_PAGEABLE /**< Unknown to CUDA. */
} memory_kind;

typedef struct memory_place {
    memory_kind kind;
    int device;
} memory_place;

/** Memory that both the CPU and the GPU reach, at one address. */
typedef enum shared_kind { SHARED_PINNED, SHARED_MANAGED, SHARED_SYSTEM } shared_kind;

typedef struct device_facts {
    char name[256];
    size_t total_bytes;
    int multiprocessors;
    bool reads_pageable;
    bool maps;       /**< It has virtual memory, which some virtual GPUs lack. */
    bool exports;    /**< Its pages can go to other processes. */
    bool integrated; /**< Its memory is the host's. */
    /** The CPU may touch managed memory while kernels run, and that memory can be prefetched. */
    bool shares_managed;
    /* The driver may claim more of these two than works. Mapping pages then corrects them. */
    atomic_bool rdma;       /**< Network cards can reach its pages. */
    _Atomic uint64_t peers; /**< A bit for each other device that can reach this one's memory. */
} device_facts;

typedef struct driver_table {
    weir_backend backend;

    /** Fills one entry for each device. It makes no context. */
    weir_status (*start)(int *device_count, device_facts facts[DRIVER_MAX_DEVICES]);
    weir_status (*current_device)(int *device);
    /** Makes a device current until the matching `leave`, for launches. */
    weir_status (*enter)(int device);
    void (*leave)(void);
    /** Changes at each reset of the device, and is 0 until it starts again. */
    uint64_t (*context_id)(int device);
    weir_status (*free_bytes)(int device, size_t *bytes);
    /** Whether this thread runs a stream callback. No other call here is allowed in one. */
    bool (*in_callback)(void);

    /** Waits for all streams of the device, destroyed ones too. */
    weir_status (*device_wait)(int device);
    /** Lets later waits run beside other threads' calls. It may wait for the device itself. */
    void (*prepare_waits)(int device);
    /** Like an event, recorded on all streams of the device at once. It needs prepare_waits. */
    weir_status (*device_mark)(int device, uint64_t *mark);
    /** Whether the work before a mark has finished. It waits up to `patience_ns` for that. */
    bool (*device_mark_passed)(int device, uint64_t mark, uint64_t patience_ns);

    /** The fast path's only call. It is safe on a capturing stream. */
    weir_status (*identify)(weir_stream stream, stream_identity *identity);
    weir_status (*stream_device)(weir_stream stream, int *device);
    weir_status (*stream_create)(int device, weir_stream *stream);
    weir_status (*stream_destroy)(weir_stream stream);
    weir_status (*stream_wait)(weir_stream stream);
    /** Whether all its work has finished. False after a failure too. */
    bool (*stream_idle)(weir_stream stream);
    weir_status (*stream_wait_event)(weir_stream stream, driver_event event);
    /** Calls `gone`, on any thread, once the graph being captured can never run again. */
    weir_status (*capture_watch)(weir_stream stream, void (*gone)(void *), void *argument);
    /** The nodes that a capturing stream's next node will depend on, until its next call. */
    weir_status (*capture_tips)(weir_stream stream, const driver_node **nodes, size_t *count);
    /** The nodes that one depends on. With NULL it counts them, and else it gives `*count`. */
    weir_status (*node_parents)(driver_node node, driver_node *parents, size_t *count);

    /** Pins host memory, which processes may share, so that streams reach it at `*address`. */
    weir_status (*host_register)(int device, void *ptr, size_t bytes, uintptr_t *address);
    void (*host_unregister)(int device, void *ptr);
    /** Queues a write to a registered word. */
    weir_status (*stream_write_word)(weir_stream stream, uintptr_t address, uint32_t value);
    /** Holds the stream until the word has reached `value`, in an order that wraps around. */
    weir_status (*stream_wait_word)(weir_stream stream, uintptr_t address, uint32_t value);

    weir_status (*event_create)(int device, driver_event *event);
    void (*event_destroy)(driver_event event);
    weir_status (*event_record)(driver_event event, weir_stream stream);
    /** False after a failure too. */
    bool (*event_passed)(driver_event event);
    weir_status (*event_wait)(driver_event event);

    weir_status (*device_alloc)(int device, size_t bytes, void **ptr);
    /** Waits for the device first. */
    weir_status (*device_free)(int device, void *ptr);
    /** Pinned host memory that every device reaches at the same address. */
    weir_status (*pinned_alloc)(int device, size_t bytes, void **ptr);
    weir_status (*shared_alloc)(int device, shared_kind kind, size_t bytes, void **ptr);
    /** The memory must be idle. */
    weir_status (*shared_free)(int device, shared_kind kind, void *ptr);
    /** Starts to move managed memory to the device, and does nothing to any other kind. */
    weir_status (*prefetch)(const void *ptr, size_t bytes, int device, weir_stream stream);
    weir_status (*set_bytes)(void *ptr, uint8_t value, size_t bytes, weir_stream stream);
    weir_status (*locate)(const void *ptr, memory_place *place);
    weir_status (*copy)(void *to, const void *from, size_t bytes, weir_stream stream);

    weir_status (*async_create)(int device, size_t max_bytes, driver_pool *pool);
    void (*async_destroy)(driver_pool pool);
    weir_status (*async_alloc)(driver_pool pool, size_t bytes, weir_stream stream, void **ptr);
    weir_status (*async_free)(driver_pool pool, void *ptr, weir_stream stream);
    weir_status (*async_trim)(driver_pool pool, size_t keep_bytes);
    weir_status (*async_held)(driver_pool pool, bool reset_peak, size_t *held, size_t *peak);

    weir_status (*reserve)(size_t bytes, uintptr_t *address);
    void (*unreserve)(uintptr_t address, size_t bytes);
    weir_status (*pages_create)(int device, size_t bytes, bool rdma, driver_pages *pages);
    void (*pages_release)(driver_pages pages);
    /** The caller closes the descriptor. `tag` must travel with it. */
    weir_status (*pages_export)(driver_pages pages, int *descriptor, uint64_t *tag);
    weir_status (*pages_import)(int device, int descriptor, uint64_t tag, size_t bytes,
                                driver_pages *pages);
    /** `devices` has a bit for each device that may read and write. */
    weir_status (*map)(uintptr_t address, size_t bytes, driver_pages pages, uint64_t devices);
    /** Does not wait for running kernels. */
    weir_status (*unmap)(uintptr_t address, size_t bytes);

    /** Whether compute-sanitizer watches this process. The calls below tell it about blocks. */
    bool (*sanitized)(int device);
    void *(*sanitizer_add_heap)(void *ptr, size_t bytes);
    void (*sanitizer_remove_heap)(void *heap);
    void (*sanitizer_add_block)(void *heap, void *ptr, size_t bytes);
    void (*sanitizer_remove_block)(void *ptr);

    /** This thread's NVTX ranges. `bytes` is the payload, unless it is 0. */
    void (*range_push)(const char *name, size_t bytes);
    void (*range_pop)(void);
} driver_table;

extern const driver_table weir_cuda_driver;
extern const driver_table weir_host_driver;

/** The running filling and its devices. Valid once weir_driver_start() has succeeded. */
WEIR_INTERNAL extern driver_table weir_driver;
WEIR_INTERNAL extern int weir_driver_devices;
WEIR_INTERNAL extern device_facts weir_driver_facts[DRIVER_MAX_DEVICES];

/** Starts the chosen back end at first use. Fails once CUDA is gone. */
WEIR_INTERNAL weir_status weir_driver_start(void);

/** Starts this filling, unless another runs already. */
weir_status weir_driver_select(const driver_table *table);

/** Starts the back end, and turns a weir_device into a checked ordinal. */
WEIR_INTERNAL weir_status weir_driver_resolve(weir_device device, int *ordinal);

/** The algorithms' library sets this, to start its CUDA runtime together with the driver. */
WEIR_INTERNAL extern void (*_Atomic weir_driver_on_start)(void);

/** What a device could still allocate. */
weir_status weir_device_free_bytes(int device, size_t *bytes);

/** `stream_create`, for which idle memory is given back if need be. */
weir_status weir_device_stream_create(int device, weir_stream *stream);

static inline bool stream_is_default(weir_stream stream) {
    return !stream || stream == WEIR_STREAM_LEGACY || stream == WEIR_STREAM_PER_THREAD;
}

/** For a call that takes a lock or needs the driver. A free is then finished elsewhere. */
#define REQUIRE_NO_CALLBACK()                                                           \
    do {                                                                                \
        if (unlikely(weir_driver.in_callback())) {                                      \
            return FAIL(WEIR_DRIVER_ERROR, "CUDA allows no call in a stream callback"); \
        }                                                                               \
    } while (0)

/** Fails with WEIR_CAPTURING unless the stream is plain. `what` ends the sentence. */
WEIR_INTERNAL weir_status weir_require_plain_stream(weir_stream stream, const char *what);

/** After a wait for a stream: fails if that stream went on without the work of a dead exporter. */
WEIR_INTERNAL weir_status weir_stream_verify(weir_stream stream);
/** Who answers that. It is NULL unless an import may be behind its exporter. */
extern weir_status (*_Atomic weir_stream_verifier)(weir_stream stream);

#endif
