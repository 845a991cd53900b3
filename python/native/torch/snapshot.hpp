/** What ordinary tensors add to PyTorch's memory snapshot, which has only its private pools. */
#ifndef WEIR_PYTHON_TORCH_SNAPSHOT_HPP
#define WEIR_PYTHON_TORCH_SNAPSHOT_HPP

#include "python/native/torch/books.hpp"

namespace shim {

struct segment_block {
    uintptr_t address;
    size_t bytes, requested_bytes;
    bool is_small, is_active, is_allocated;
    weir_stream stream; /**< Of an active one. */
    context stack;
};

/** A run of one stream's small or large tensors, with the unused memory around them. */
struct snapshot_segment {
    std::vector<segment_block> blocks;
    size_t bytes = 0, active_bytes = 0, allocated_bytes = 0, requested_bytes = 0;
    weir_stream stream = nullptr;
};

struct snapshot_part {
    std::vector<snapshot_segment> segments;
    history_copy history;
};

/** The sizes are those of the private pools' segments on this device: all, and the small ones. */
snapshot_part take_snapshot(device_index device, size_t private_bytes, size_t small_private_bytes,
                            bool with_events);

} // namespace shim

#endif
