#include "python/native/torch/snapshot.hpp"

#include <ranges>
#include <set>

#include "python/native/torch/figures.hpp"
#include "python/native/torch/growth.hpp"

namespace shim {
namespace {

/* Of the unused memory, as much counts as small as makes `small_bytes` with the small tensors, and
 * first what lies behind one of those. */
std::vector<segment_block> list_blocks(survey found, size_t small_bytes) {
    std::vector<segment_block> blocks;
    std::set<uintptr_t> starts;
    std::set<uintptr_t> small_ends;
    for (block &b : found.active) {
        const range at = range_of(b.memory.ptr, b.memory.bytes);
        const bool is_small = group_of(b.memory.bytes) == small;
        starts.insert(at.start);
        if (is_small) {
            small_ends.insert(at.end);
            small_bytes = excess(small_bytes, b.memory.bytes);
        }
        blocks.push_back({at.start, b.memory.bytes, b.requested_bytes, is_small, true, !b.is_freed,
                          b.stream, std::move(b.stack)});
    }
    std::erase_if(found.unused, [&](range r) { return starts.contains(r.start); });
    std::ranges::stable_partition(found.unused,
                                  [&](range r) { return small_ends.contains(r.start); });
    for (const range r : found.unused) {
        const size_t part = std::min(r.end - r.start, small_bytes);
        small_bytes -= part;
        blocks.push_back({r.start, part, 0, true, false, false, nullptr, {}});
        blocks.push_back(
            {r.start + part, r.end - r.start - part, 0, false, false, false, nullptr, {}});
    }
    std::erase_if(blocks, [](const segment_block &b) { return b.bytes == 0; });
    std::ranges::stable_sort(blocks, {}, &segment_block::address);
    return blocks;
}

bool suits(const snapshot_segment &run, const segment_block &b) {
    const bool is_foreign = b.is_active && run.active_bytes && b.stream != run.stream;
    return !is_foreign && b.is_small == run.blocks.front().is_small;
}

std::vector<snapshot_segment> list_runs(std::vector<segment_block> blocks) {
    std::vector<snapshot_segment> runs;
    uintptr_t end = 0;
    for (segment_block &b : blocks) {
        if (b.address < end) {
            continue; /* Another thread has changed the pool during the survey. */
        }
        snapshot_segment &run =
            b.address == end && suits(runs.back(), b) ? runs.back() : runs.emplace_back();
        end = b.address + b.bytes;
        run.bytes += b.bytes;
        run.active_bytes += b.is_active ? b.bytes : 0;
        run.allocated_bytes += b.is_allocated ? b.bytes : 0;
        run.requested_bytes += b.requested_bytes;
        run.stream = b.is_active ? b.stream : run.stream;
        run.blocks.push_back(std::move(b));
    }
    return runs;
}

/* PyTorch's viewer undoes the history from its end, and needs each mapped range within one segment.
 * So a segment_map is cut wherever a segment of a later time starts or ends. */
std::vector<event> cut_at_segments(const snapshot_part &whole) {
    std::set<uintptr_t> edges;
    for (const snapshot_segment &s : whole.segments) {
        edges.insert({s.blocks.front().address, s.blocks.front().address + s.bytes});
    }
    std::vector<event> cut;
    for (event e : whole.history.events | std::views::reverse) {
        const range at = range_of(e.ptr, e.bytes);
        if (e.what == action::segment_map || e.what == action::segment_unmap) {
            edges.insert({at.start, at.end});
        }
        while (e.what == action::segment_map && *std::prev(edges.find(at.end)) > at.start) {
            const uintptr_t edge = edges.extract(std::prev(edges.find(at.end))).value();
            event &piece = cut.emplace_back(e);
            piece.ptr = reinterpret_cast<void *>(edge);
            e.bytes = edge - at.start;
            piece.bytes -= e.bytes;
        }
        cut.push_back(std::move(e));
    }
    std::ranges::reverse(cut);
    return cut;
}

} // namespace

snapshot_part take_snapshot(device_index device, size_t private_bytes, size_t small_private_bytes,
                            bool with_events) {
    figures own = {};
    own.reserved_bytes[any_size].current = private_bytes;
    own.reserved_bytes[small].current = small_private_bytes;
    const size_t small_bytes =
        excess(whole_figures(device, own).reserved_bytes[small].current, small_private_bytes);
    auto [found, history] =
        with_events ? survey_with_history(device) : std::pair(take_survey(device), history_copy());
    snapshot_part part = {list_runs(list_blocks(std::move(found), small_bytes)),
                          std::move(history)};
    part.history.events = cut_at_segments(part);
    return part;
}

} // namespace shim
