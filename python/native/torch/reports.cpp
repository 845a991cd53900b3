/* Makes C++'s getDeviceStats and snapshot whole. PyTorch's Python functions call those too. */
#include <utility>

#include "python/native/torch/figures.hpp"
#include "python/native/torch/layouts.hpp"
#include "python/native/torch/shim.hpp"
#include "python/native/torch/snapshot.hpp"

namespace shim {
namespace {

template <class Stats> Stats get_device_stats(allocator *object, device_index device) {
    Stats s = reinterpret_cast<Stats (*)(allocator *, device_index)>(native.get_device_stats)(
        object, device);
    const figures whole = whole_figures(
        device, {{s.allocation, s.allocated_bytes, s.active, s.active_bytes, s.requested_bytes},
                 s.reserved_bytes,
                 s.num_device_alloc,
                 s.num_device_free});
    std::tie(s.allocation, s.allocated_bytes, s.active, s.active_bytes, s.requested_bytes) =
        whole.blocks;
    s.reserved_bytes = whole.reserved_bytes;
    s.num_device_alloc = whole.acquisitions;
    s.num_device_free = whole.releases;
    return s;
}

template <class Segment> Segment converted(device_index device, const snapshot_segment &from) {
    Segment to;
    to.device = device;
    to.address = from.blocks.front().address;
    to.total_size = from.bytes;
    to.requested_size = from.requested_bytes;
    to.allocated_size = from.allocated_bytes;
    to.active_size = from.active_bytes;
    to.stream = from.stream;
    to.is_large = !from.blocks.front().is_small;
    to.is_expandable = true;
    for (const segment_block &b : from.blocks) {
        to.blocks.push_back({b.bytes, b.requested_bytes, 0, b.is_allocated, b.is_active, b.stack});
    }
    return to;
}

template <class Entry> Entry converted(device_index device, const event &e) {
    Entry to = {e.what, device, e.ptr, e.stack, e.stream, e.bytes, {}, e.microseconds, {"N/A"}};
    if constexpr (to.texts.size() > 1) {
        to.texts[1] = e.metadata ? *e.metadata : "";
    }
    return to;
}

template <class Entry>
void add_events(std::vector<Entry> &trace, device_index device, const history_copy &history) {
    std::vector<Entry> ours;
    ours.reserve(history.events.size());
    for (const event &e : history.events) {
        ours.push_back(converted<Entry>(device, e));
    }
    std::vector<Entry> all;
    std::ranges::merge(ours, trace, std::back_inserter(all), {}, &Entry::time, &Entry::time);
    all.erase(all.begin(), all.end() - std::min(all.size(), history.most_events));
    trace = std::move(all);
}

template <class Snapshot> void add_device(Snapshot &to, device_index device, bool with_events) {
    size_t bytes = 0;
    size_t small_bytes = 0;
    for (const auto &segment : to.segments) {
        bytes += segment.device == device ? segment.total_size : 0;
        small_bytes += segment.device == device && !segment.is_large ? segment.total_size : 0;
    }
    const snapshot_part part = take_snapshot(device, bytes, small_bytes, with_events);
    for (const snapshot_segment &segment : part.segments) {
        to.segments.push_back(converted<typename Snapshot::segment>(device, segment));
    }
    if (!part.history.events.empty()) {
        add_events(to.device_traces.at(static_cast<uint8_t>(device)), device, part.history);
    }
}

/* `Choice` is nothing, or from 2.11 on whether to include the history. */
template <class Snapshot, class... Choice>
Snapshot snapshot(allocator *object, pool_id id, Choice... with_events) {
    Snapshot found = reinterpret_cast<Snapshot (*)(allocator *, pool_id, Choice...)>(
        native.snapshot ? native.snapshot : native.snapshot_choosing)(object, id, with_events...);
    for (device_index device = 0; id == pool_id() && device < POOLS_MAX_DEVICES; device++) {
        if (pools_taken(device)) {
            add_device(found, device, (with_events && ...));
        }
    }
    std::ranges::sort(found.segments, {},
                      [](const auto &s) { return std::pair(s.device, s.address); });
    return found;
}

template <class Function> any_method untyped(Function *function) {
    return reinterpret_cast<any_method>(function);
}

template <int minor = oldest_minor> methods reports_of(int wanted) {
    if constexpr (minor > newest_minor) {
        return {};
    } else {
        methods ours = {};
        ours.get_device_stats = untyped(get_device_stats<device_stats<minor>>);
        ours.snapshot = untyped(snapshot<snapshot_info<minor>>);
        ours.snapshot_choosing = untyped(snapshot<snapshot_info<minor>, bool>);
        return wanted == minor ? ours : reports_of<minor + 1>(wanted);
    }
}

} // namespace

bool complete_reports(int minor) {
    const methods ours = reports_of(minor);
    const bool is_known = ours.get_device_stats && native.get_device_stats &&
                          (native.snapshot || native.snapshot_choosing);
    override_methods(is_known ? ours : methods());
    return is_known;
}

} // namespace shim
