/**
 * PyTorch's structs for statistics and snapshots, by the minor version of each release. They change
 * too often to guess those of any other build. tests/python/torch_abi.cpp checks them.
 */
#ifndef WEIR_PYTHON_TORCH_LAYOUTS_HPP
#define WEIR_PYTHON_TORCH_LAYOUTS_HPP

#include "python/native/torch/abi.hpp"
#include "python/native/torch/counts.hpp"

namespace torch_abi {

constexpr int oldest_minor = 8;
constexpr int newest_minor = 16;

/** Members that the shim has no use for. */
template <size_t count> struct unused_words {
    size_t words[count]{};
};

template <> struct unused_words<0> {};

/**
 * For a struct of which the shim knows only the first members. It may lie only in a result that the
 * caller has made room for. This constructor has no definition, so a copy would fail to link.
 */
struct in_place {
    in_place(const in_place &); // NOLINT(performance-trivially-copyable)
};

template <size_t map_words> struct device_stats_with : in_place {
    shim::by_size allocation, segment, active, inactive_split, allocated_bytes, reserved_bytes;
    [[no_unique_address]] unused_words<map_words> reserved_bytes_by_private_pools;
    shim::by_size active_bytes, inactive_split_bytes, requested_bytes;
    size_t num_alloc_retries, num_ooms;
    shim::count oversize_allocations, oversize_segments;
    size_t num_sync_all_streams, num_device_alloc, num_device_free;
};

struct block_info {
    size_t size, requested_size;
    int32_t gc_counter;
    bool allocated, active;
    context context_when_allocated;
};

template <size_t expandable_words> struct segment_info_with {
    device_index device = 0;
    int32_t registration_counter = -1; /* Padding before 2.11. */
    size_t address = 0, total_size = 0, requested_size = 0, allocated_size = 0, active_size = 0;
    weir_stream stream = nullptr;
    bool is_large = false, is_expandable = false;
    [[no_unique_address]] unused_words<expandable_words> expandable;
    pool_id owner_private_pool_id;
    std::vector<block_info> blocks;
    context context_when_allocated;
};

template <size_t text_count> struct trace_entry_with {
    torch_abi::action action;
    device_index device;
    void *addr;
    torch_abi::context context;
    weir_stream stream;
    size_t size;
    pool_id mempool;
    int64_t time; /* In a snapshot, microseconds since 1970. */
    /* The compile context, the user's metadata, and PyTorch's own. */
    std::array<std::string, text_count> texts;
};

template <class Segment, class Entry> struct snapshot_info_with : in_place {
    using segment = Segment;
    using entry = Entry;
    std::vector<Segment> segments;
    std::vector<std::vector<Entry>> device_traces;
};

template <int minor> using device_stats = device_stats_with<minor >= 13 ? 4 : 0>;
template <int minor> using segment_info = segment_info_with<minor >= 16 ? 4 : 0>;
template <int minor> using trace_entry = trace_entry_with<1 + (minor >= 10) + (minor >= 15)>;
template <int minor>
using snapshot_info = snapshot_info_with<segment_info<minor>, trace_entry<minor>>;

} // namespace torch_abi

#endif
