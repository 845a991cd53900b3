/**
 * What a test does to a device, beside calling weir. Every scenario is built twice: against the
 * checking driver, which proves ordering by happens-before, and against a real GPU.
 *
 * Any thread may call these. Faults are collected, and rig_finish() gives the first.
 */
#ifndef WEIR_TESTS_RIG_H
#define WEIR_TESTS_RIG_H

#include <weir/weir.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rig_gate rig_gate;
typedef struct rig_graph rig_graph;

typedef enum rig_capture_mode { RIG_GLOBAL, RIG_THREAD_LOCAL, RIG_RELAXED } rig_capture_mode;

extern const bool rig_is_gpu;

/** False if there is no GPU. */
bool rig_start(void);

/** Waits for all work. Returns the first fault since the last call, or "". */
const char *rig_finish(void);

weir_stream rig_stream(void);
/** A stream that synchronizes with the legacy stream. */
weir_stream rig_blocking_stream(void);
void rig_stream_destroy(weir_stream stream);
/** Makes one stream wait for what is queued on another now. In a capture it forks or joins. */
void rig_follow(weir_stream follower, weir_stream leader);

/** Holds a stream's later work. A host wait for that work is a fault until the gate is ajar. */
rig_gate *rig_stall(weir_stream stream);
/** The gate opens by itself: when the host waits for it, or on a GPU after a short while. */
void rig_leave_ajar(rig_gate *gate);
/** A stall that is ajar from the start, so that other threads may wait for it at any moment. */
rig_gate *rig_delay(weir_stream stream);
void rig_open(rig_gate *gate);

/** Queues a write of a pattern. It is a fault if it may race with an earlier access. */
void rig_write(weir_stream stream, void *ptr, size_t bytes, uint8_t value);
/** Queues a check that a write from the same start is still there. */
void rig_expect(weir_stream stream, const void *ptr, size_t bytes, uint8_t value);
/** The same write, by the CPU and at once, to host-visible memory. */
void rig_host_write(void *ptr, size_t bytes, uint8_t value);

/** Runs a function as a stream callback, where CUDA refuses calls, and waits for it. */
void rig_callback(weir_stream stream, void (*function)(void *), void *argument);

/** Asks for a device that does, or does not, reach ordinary host memory. Says which it got. */
bool rig_reach_pageable(bool on);
/** Whether this managed block, the latest, has been prefetched to device 0. */
bool rig_was_prefetched(const void *ptr, size_t bytes);
/** A CUDA pool that the program owns. */
struct CUmemPoolHandle_st *rig_cuda_pool(void);
/** The NVTX ranges since the last call, as "name payload(inner ranges)". NULL on a GPU. */
const char *rig_ranges(void);

void rig_capture_begin(weir_stream stream, rig_capture_mode mode);
/** An invalidated capture is a fault. */
rig_graph *rig_capture_end(weir_stream stream);
void rig_launch(rig_graph *graph, weir_stream stream);
void rig_graph_destroy(rig_graph *graph);
/** After rig_finish(): waits until CUDA has told everyone about the destroyed graphs. */
void rig_await_graph_ends(void);

void rig_set_device(int device);
int rig_current_device(void);
void rig_reset_device(void);

/* A GPU alone. */

/** Holds all but so many multiprocessors, from its return until the gate opens. */
rig_gate *rig_crowd(int left_free);
/** A stream of a green context with the fewest multiprocessors that one can have. */
weir_stream rig_green_stream(void);

/* The checking driver alone. */

/** Makes the Nth driver or malloc call from now fail, on this thread. 0 makes none fail. */
void rig_fail_call(unsigned n);
/** Stops that, and says whether the call came. */
bool rig_stop_failing(void);
/** Makes every call that can fail do so, on this thread, as after a kernel's fault. */
void rig_break_device(bool on);
/** Events, memory, mappings and ranges that weir has not given back to the driver. */
size_t rig_driver_objects(void);
size_t rig_host_bytes(void);
size_t rig_fences(void);
/** How often a stream was asked whether it is idle. */
size_t rig_queries(void);
/** Waits for a whole device, and marks on one. */
size_t rig_device_waits(void);
/** Acts as compute-sanitizer for pools made from now on: access outside a block is a fault. */
void rig_sanitize(bool on);

#ifdef __cplusplus
}
#endif

#endif
