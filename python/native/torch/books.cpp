#include "python/native/torch/books.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include <weir/region.h>

namespace shim {
namespace {

/* It is held for nanoseconds, and a mutex would take a sixth of an allocation's time. */
class spin_lock {
  public:
    void lock() {
        while (is_held.test_and_set(std::memory_order_acquire)) {
            std::this_thread::yield();
        }
    }

    void unlock() {
        is_held.clear(std::memory_order_release);
    }

  private:
    std::atomic_flag is_held;
};

struct all_books {
    spin_lock lock;
    std::unordered_map<void *, block> blocks;
    decltype(blocks)::node_type spare; /* The last free's entry, which saves a malloc. */
    /* Freed blocks that are still active, in the order of their frees; and their turns in that. */
    std::map<uint64_t, block> waiting;
    std::map<void *, uint64_t> turns;
    uint64_t last_turn = 0;
    std::array<device_counts, POOLS_MAX_DEVICES> totals{};
    std::array<std::deque<event>, POOLS_MAX_DEVICES> events;
    history_options history;
    /* Copies of two of those, for before the lock is taken. */
    std::atomic<context (*)()> gather{nullptr};
    std::atomic<stacks> level{stacks::never};
};

/* Never destroyed: tensors are still freed while the process exits. */
all_books &books() {
    static auto *const made = new all_books;
    return *made;
}

thread_local std::shared_ptr<const std::string> thread_metadata;

size_t index_of(device_index device) {
    return static_cast<uint8_t>(device);
}

block_size size_of(const block &b) {
    return {b.memory.bytes, b.requested_bytes};
}

void tell_profiler(void *ptr, int64_t change, size_t allocated, device_index device) {
    torch.report_to_profiler(ptr, change, allocated,
                             account_held_bytes(account_of(device, WEIR_LIBRARY_PYTORCH)),
                             {device_type_cuda, device});
}

/* The rest of this namespace needs the lock. */

/* Returns the bytes that are then allocated on the block's device. */
template <void (counts::*change)(block_size)> size_t tally(const block &b) {
    device_counts &totals = books().totals[index_of(b.device)];
    (totals.all.*change)(size_of(b));
    if (is_private(b)) {
        (totals.of_private_pools.*change)(size_of(b));
    }
    return totals.all.allocated_bytes();
}

/* PyTorch records its private pools' events itself. */
void record(action what, const block &b, const context &stack,
            const std::shared_ptr<const std::string> &metadata) {
    const history_options &h = books().history;
    const std::vector<std::string> &skipped = h.skipped_actions;
    if (is_private(b) || std::ranges::contains(skipped, name_of(what))) {
        return;
    }
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    std::deque<event> &events = books().events[index_of(b.device)];
    events.push_back({what, b.memory.ptr, b.requested_bytes, b.stream,
                      std::chrono::duration_cast<std::chrono::microseconds>(now).count(),
                      h.level >= stacks::allocations ? stack : nullptr, metadata});
    while (events.size() > h.most_events) {
        events.pop_front();
    }
}

void complete_free(const block &b, const context &stack) {
    tally<&counts::end_activity>(b);
    if (books().history.enabled) {
        record(action::free_completed, b, stack, thread_metadata);
    }
}

void end_wait(uint64_t turn) {
    if (const auto ended = books().waiting.extract(turn)) {
        books().turns.erase(ended.mapped().memory.ptr);
        complete_free(ended.mapped(), ended.mapped().stack);
    }
}

/* The pool has reused the memory, so these waits are over. */
void end_waits_under(const account_block &memory) {
    char *const start = static_cast<char *>(memory.ptr);
    for (auto after = books().turns.lower_bound(start + memory.bytes);
         after != books().turns.begin();) {
        const uint64_t turn = std::prev(after)->second;
        const account_block &last = books().waiting.at(turn).memory;
        if (static_cast<char *>(last.ptr) + last.bytes <= start) {
            return;
        }
        end_wait(turn);
    }
}

/* Asks the pool about the oldest waits, until so many go on. It lets go of the lock meanwhile. */
void poll_waits(std::unique_lock<spin_lock> &locked, size_t most_pending) {
    for (auto next = books().waiting.begin(); most_pending && next != books().waiting.end();) {
        const uint64_t turn = next->first;
        const account_block memory = next->second.memory;
        bool is_pending = false;
        locked.unlock();
        weir_pool_is_pending(memory.resource, memory.ptr, &is_pending);
        locked.lock();
        if (is_pending) {
            most_pending--;
        } else {
            end_wait(turn);
        }
        next = books().waiting.upper_bound(turn);
    }
}

/* PyTorch asks at each allocation. Here that is put off until a figure would show it. */
void end_waits_before(const block &b, std::unique_lock<spin_lock> &locked) {
    constexpr size_t most_pending = 4;
    end_waits_under(b.memory);
    if (books().history.enabled ||
        books().totals[index_of(b.device)].all.would_raise_an_active_peak(size_of(b))) {
        poll_waits(locked, most_pending);
    }
}

} // namespace

const char *name_of(action what) {
    switch (what) {
    case action::alloc:
        return "alloc";
    case action::free_requested:
        return "free_requested";
    case action::free_completed:
        return "free_completed";
    case action::segment_map:
        return "segment_map";
    case action::segment_unmap:
        return "segment_unmap";
    default:
        return "annotate";
    }
}

void add_block(block b) {
    const account_block memory = b.memory;
    const device_index device = b.device;
    std::unique_lock locked(books().lock);
    if (!books().waiting.empty()) {
        end_waits_before(b, locked);
    }
    const size_t allocated = tally<&counts::allocate>(b);
    if (books().history.enabled) {
        record(action::alloc, b, b.stack, thread_metadata);
    }
    if (auto &spare = books().spare) {
        spare.key() = memory.ptr;
        spare.mapped() = std::move(b);
        books().blocks.insert(std::move(spare));
    } else {
        books().blocks.emplace(memory.ptr, std::move(b));
    }
    locked.unlock();
    tell_profiler(memory.ptr, static_cast<int64_t>(memory.bytes), allocated, device);
}

std::optional<block> remove_block(void *ptr, bool of_private_pool) {
    const context stack = of_private_pool ? nullptr : gather_stack(stacks::frees);
    std::unique_lock locked(books().lock);
    const auto found = books().blocks.find(ptr);
    if (found == books().blocks.end() || is_private(found->second) != of_private_pool) {
        return std::nullopt;
    }
    block b = std::move(found->second);
    books().spare = books().blocks.extract(found);
    const size_t allocated = tally<&counts::end_allocation>(b);
    if (books().history.enabled) {
        record(action::free_requested, b, stack ? stack : b.stack, thread_metadata);
    }
    b.is_freed = true;
    if (b.is_recorded) {
        books().turns[ptr] = ++books().last_turn;
        books().waiting.emplace(books().last_turn, b);
    } else {
        complete_free(b, stack ? stack : b.stack);
    }
    locked.unlock();
    tell_profiler(ptr, -static_cast<int64_t>(b.memory.bytes), allocated, b.device);
    return b;
}

std::optional<block> record_block(void *ptr, weir_stream stream) {
    const std::scoped_lock locked(books().lock);
    const auto found = books().blocks.find(ptr);
    if (found == books().blocks.end()) {
        return std::nullopt;
    }
    block &b = found->second;
    b.is_recorded = b.is_recorded || (stream != b.stream && !is_private(b));
    return b;
}

std::optional<block> find_block(void *ptr) {
    const std::scoped_lock locked(books().lock);
    const auto found = books().blocks.find(ptr);
    return found == books().blocks.end() ? std::nullopt : std::optional(found->second);
}

void keep_ipc_handle(void *ptr, const std::string &handle) {
    const std::scoped_lock locked(books().lock);
    books().blocks.at(ptr).ipc_handle = std::make_shared<const std::string>(handle);
}

context gather_stack(stacks level) {
    context (*const gather)() = books().level >= level ? books().gather.load() : nullptr;
    return gather ? gather() : nullptr;
}

void set_history(history_options options, bool clear) {
    const std::scoped_lock locked(books().lock);
    options.most_events = std::max<size_t>(options.most_events, 1);
    books().gather = options.gather;
    books().level = options.enabled ? options.level : stacks::never;
    if (clear || !options.enabled) {
        books().events = {};
    }
    books().history = std::move(options);
}

void set_metadata(const std::string &text) {
    thread_metadata = std::make_shared<const std::string>(text);
}

bool annotate(void *ptr, const std::string &text) {
    const context stack = gather_stack(stacks::allocations);
    const std::optional<block> b = find_block(ptr);
    const std::scoped_lock locked(books().lock);
    if (b && books().history.enabled) {
        record(action::annotate, *b, stack, std::make_shared<const std::string>(text));
    }
    return b && !is_private(*b);
}

void record_ranges(action what, device_index device, const std::vector<range> &ranges,
                   weir_stream stream, const context &stack) {
    weir_resource *const resource = pools_taken(device);
    const std::scoped_lock locked(books().lock);
    for (const auto [start, end] : ranges) {
        const account_block memory = {reinterpret_cast<void *>(start), end - start, resource,
                                      false};
        if (books().history.enabled) {
            record(what, {memory, memory.bytes, stream, device, false, {}, {}}, stack,
                   thread_metadata);
        }
    }
}

void end_finished_waits() {
    std::unique_lock locked(books().lock);
    poll_waits(locked, SIZE_MAX);
}

device_counts read_counts(device_index device) {
    const std::scoped_lock locked(books().lock);
    return books().totals[index_of(device)];
}

void reset_peaks(device_index device) {
    end_finished_waits();
    const std::scoped_lock locked(books().lock);
    books().totals[index_of(device)].all.reset_peaks();
}

void reset_totals(device_index device) {
    end_finished_waits();
    const std::scoped_lock locked(books().lock);
    books().totals[index_of(device)].all.reset_totals();
}

std::vector<block> copy_blocks(device_index device) {
    const std::scoped_lock locked(books().lock);
    std::vector<block> copy;
    for (const auto &[turn, b] : books().waiting) {
        if (b.device == device) {
            copy.push_back(b);
        }
    }
    for (const auto &[ptr, b] : books().blocks) {
        if (b.device == device && !is_private(b)) {
            copy.push_back(b);
        }
    }
    return copy;
}

history_copy copy_history(device_index device) {
    const std::scoped_lock locked(books().lock);
    const std::deque<event> &events = books().events[index_of(device)];
    return {{events.begin(), events.end()}, books().history.most_events};
}

} // namespace shim
