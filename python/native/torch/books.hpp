/** Each live tensor's block, and the counts and history that PyTorch's own allocator would keep. */
#ifndef WEIR_PYTHON_TORCH_BOOKS_HPP
#define WEIR_PYTHON_TORCH_BOOKS_HPP

#include <optional>

#include "python/native/accounts.h"
#include "python/native/torch/counts.hpp"
#include "python/native/torch/link.hpp"

namespace shim {

struct block {
    account_block memory; /**< It has no resource if PyTorch cut it from a private pool. */
    size_t requested_bytes;
    weir_stream stream;
    device_index device;
    bool is_stream_lasting; /**< PyTorch never destroys its own streams. Others' may go. */
    context stack;
    std::shared_ptr<const std::string> ipc_handle;
    bool is_recorded = false; /**< On another stream, which its free then waits for. */
    bool is_freed = false;
};

inline bool is_private(const block &b) {
    return !b.memory.resource;
}

struct device_counts {
    counts all;
    counts of_private_pools; /**< These stop being active at their free: PyTorch keeps the waits. */
};

struct range {
    uintptr_t start, end;
};

inline range range_of(const void *ptr, size_t bytes) {
    return {reinterpret_cast<uintptr_t>(ptr), reinterpret_cast<uintptr_t>(ptr) + bytes};
}

/** As a snapshot names it. */
const char *name_of(action what);

struct event {
    action what;
    void *ptr;
    size_t bytes;
    weir_stream stream;
    int64_t microseconds;
    context stack;
    std::shared_ptr<const std::string> metadata;
};

struct history_options {
    bool enabled = false;
    context (*gather)() = nullptr;
    stacks level = stacks::never;
    size_t most_events = 1;
    std::vector<std::string> skipped_actions;
};

/* Each of these takes the books' lock, under which nothing of PyTorch's or weir's is called. */

/** Counts a new block, and tells the profiler. */
void add_block(block b);
/** The same for a free. It passes over a block of the other kind. */
std::optional<block> remove_block(void *ptr, bool of_private_pool);
std::optional<block> find_block(void *ptr);
/** The same for a block that is recorded on this stream. */
std::optional<block> record_block(void *ptr, weir_stream stream);
void keep_ipc_handle(void *ptr, const std::string &handle);

/** The stack of this call, if the history wants one for that. It may take the interpreter's lock.
 */
context gather_stack(stacks level);

void set_history(history_options options, bool clear);
/** For this thread's events from now on. */
void set_metadata(const std::string &text);
/** Adds an event with that text for a block. False if it is none of weir's. */
bool annotate(void *ptr, const std::string &text);
/** Adds an event for each range of the pool's addresses. */
void record_ranges(action what, device_index device, const std::vector<range> &ranges,
                   weir_stream stream, const context &stack);

/** Brings the active figures up to date. It asks the pool, with the lock let go. */
void end_finished_waits();

device_counts read_counts(device_index device);
void reset_peaks(device_index device);
void reset_totals(device_index device);

/** The active ones. PyTorch lists those of private pools itself. */
std::vector<block> copy_blocks(device_index device);

struct history_copy {
    std::vector<event> events;
    size_t most_events = 0;
};

history_copy copy_history(device_index device);

} // namespace shim

#endif
