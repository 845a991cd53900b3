#include "python/native/torch/growth.hpp"

#include <weir/region.h>

namespace shim {
namespace {

/* In order of address. No two touch. */
using ranges = std::vector<range>;

struct growth_state {
    std::mutex lock;
    std::array<ranges, POOLS_MAX_DEVICES> known;
};

growth_state &state() {
    static auto *const made = new growth_state;
    return *made;
}

std::atomic<bool> is_following;

ranges joined(std::vector<range> parts) {
    std::ranges::sort(parts, {}, &range::start);
    ranges whole;
    for (const range part : parts) {
        if (!whole.empty() && part.start <= whole.back().end) {
            whole.back().end = std::max(whole.back().end, part.end);
        } else {
            whole.push_back(part);
        }
    }
    return whole;
}

ranges without(const ranges &from, const ranges &holes) {
    ranges left;
    for (range rest : from) {
        for (auto hole = std::ranges::upper_bound(holes, rest.start, {}, &range::end);
             hole != holes.end() && hole->start < rest.end; ++hole) {
            left.push_back({rest.start, hole->start});
            rest.start = hole->end;
        }
        left.push_back(rest);
    }
    std::erase_if(left, [](range r) { return r.start >= r.end; });
    return left;
}

std::vector<range> addresses_of(const survey &found) {
    std::vector<range> all = found.unused;
    for (const block &b : found.active) {
        all.push_back(range_of(b.memory.ptr, b.memory.bytes));
    }
    return all;
}

bool has_a_pool(device_index device) {
    bool is_pending = false;
    return weir_pool_is_pending(pools_taken(device), nullptr, &is_pending) != WEIR_UNSUPPORTED;
}

/* With the lock held. */
void record_changes(device_index device, std::vector<range> held, weir_stream stream,
                    const context &stack) {
    ranges &known = state().known[static_cast<uint8_t>(device)];
    ranges now = joined(std::move(held));
    /* PyTorch's viewer joins unmapped memory to any segment of the same stream beside it, and would
     * then lose track of a private pool's. None of those has this handle. */
    record_ranges(action::segment_unmap, device, without(known, now), WEIR_STREAM_LEGACY, stack);
    record_ranges(action::segment_map, device, without(now, known), stream, stack);
    known = std::move(now);
}

} // namespace

void follow_growth(bool enabled) {
    const std::scoped_lock locked(state().lock);
    if (is_following.exchange(enabled) || !enabled) {
        return;
    }
    for (device_index device = 0; device < POOLS_MAX_DEVICES; device++) {
        state().known[static_cast<uint8_t>(device)] =
            pools_taken(device) ? joined(addresses_of(take_survey(device))) : ranges();
    }
}

void note_growth(device_index device, const context &stack) {
    if (is_following) {
        const std::scoped_lock locked(state().lock);
        record_changes(device, addresses_of(take_survey(device)), nullptr, stack);
    }
}

std::unique_lock<std::mutex> note_growth_for(const block &b) {
    if (!is_following) [[likely]] {
        return {};
    }
    std::unique_lock locked(state().lock);
    const ranges &known = state().known[static_cast<uint8_t>(b.device)];
    const range wanted = range_of(b.memory.ptr, b.memory.bytes);
    if (!without({wanted}, known).empty()) {
        /* With no pool, nearly every block is new memory, and a survey for each would be slow. */
        std::vector<range> held =
            has_a_pool(b.device) ? addresses_of(take_survey(b.device)) : known;
        held.push_back(wanted);
        record_changes(b.device, std::move(held), b.stream, b.stack);
    }
    return locked;
}

std::pair<survey, history_copy> survey_with_history(device_index device) {
    const std::scoped_lock locked(state().lock);
    survey found = take_survey(device);
    if (is_following) {
        record_changes(device, addresses_of(found), nullptr, nullptr);
    }
    return {std::move(found), copy_history(device)};
}

} // namespace shim
