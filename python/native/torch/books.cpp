#include "python/native/torch/books.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <unordered_map>

namespace shim {
namespace {

struct all_books {
    std::mutex lock;
    std::unordered_map<void *, block> blocks;
    std::array<counts, POOLS_MAX_DEVICES> totals{};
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

/* With the lock held. Returns the bytes that are then allocated on the block's device. */
size_t tally(const block &b, bool is_new) {
    constexpr size_t most_small_bytes = 1 << 20;
    const size_t amounts[] = {1, b.memory.bytes, b.requested_bytes};
    counts &totals = books().totals[index_of(b.device)];
    for (size_t measure = 0; measure < totals.size(); measure++) {
        for (const size_t group : {0, b.memory.bytes <= most_small_bytes ? 1 : 2}) {
            count &c = totals[measure][group];
            c.current += is_new ? amounts[measure] : -amounts[measure];
            (is_new ? c.allocated : c.freed) += amounts[measure];
            c.peak = std::max(c.peak, c.current);
        }
    }
    return totals[1][0].current;
}

/* With the lock held. PyTorch records its private pools' events itself. */
void record(const char *action, const block &b, const context &stack,
            const std::shared_ptr<const std::string> &metadata) {
    const history_options &h = books().history;
    const std::vector<std::string> &skipped = h.skipped_actions;
    if (is_private(b) || std::find(skipped.begin(), skipped.end(), action) != skipped.end()) {
        return;
    }
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    std::deque<event> &events = books().events[index_of(b.device)];
    events.push_back({action, b.memory.ptr, b.requested_bytes, b.stream,
                      std::chrono::duration_cast<std::chrono::microseconds>(now).count(),
                      h.level >= stacks::allocations ? stack : nullptr, metadata});
    while (events.size() > h.most_events) {
        events.pop_front();
    }
}

void tell_profiler(void *ptr, int64_t change, size_t allocated, device_index device) {
    torch.report_to_profiler(ptr, change, allocated,
                             account_held_bytes(account_of(device, WEIR_LIBRARY_PYTORCH)),
                             {device_type_cuda, device});
}

} // namespace

void add_block(block b) {
    const account_block memory = b.memory;
    const device_index device = b.device;
    std::unique_lock locked(books().lock);
    const size_t allocated = tally(b, true);
    if (books().history.enabled) {
        record("alloc", b, b.stack, thread_metadata);
    }
    books().blocks.insert_or_assign(memory.ptr, std::move(b));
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
    books().blocks.erase(found);
    const size_t allocated = tally(b, false);
    if (books().history.enabled) {
        record("free_requested", b, stack ? stack : b.stack, thread_metadata);
        record("free_completed", b, stack ? stack : b.stack, thread_metadata);
    }
    locked.unlock();
    tell_profiler(ptr, -static_cast<int64_t>(b.memory.bytes), allocated, b.device);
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
        record("annotate", *b, stack, std::make_shared<const std::string>(text));
    }
    return b && !is_private(*b);
}

void note_trim(device_index device) {
    const context stack = gather_stack(stacks::frees);
    const block none = {
        {nullptr, 0, pools_taken(device), false}, 0, nullptr, device, false, {}, {}};
    const std::scoped_lock locked(books().lock);
    if (books().history.enabled) {
        record("trim", none, stack, thread_metadata);
    }
}

counts read_counts(device_index device) {
    const std::scoped_lock locked(books().lock);
    return books().totals[index_of(device)];
}

void reset_peaks(device_index device) {
    const std::scoped_lock locked(books().lock);
    for (auto &measure : books().totals[index_of(device)]) {
        for (count &c : measure) {
            c.peak = c.current;
        }
    }
}

void reset_totals(device_index device) {
    const std::scoped_lock locked(books().lock);
    for (auto &measure : books().totals[index_of(device)]) {
        for (count &c : measure) {
            c.allocated = c.freed = 0;
        }
    }
}

books_copy copy_books(device_index device, bool with_events) {
    const std::scoped_lock locked(books().lock);
    books_copy copy = {{}, {}, books().history.most_events};
    for (const auto &[ptr, b] : books().blocks) {
        if (b.device == device && !is_private(b)) {
            copy.blocks.push_back(b);
        }
    }
    if (with_events) {
        const std::deque<event> &events = books().events[index_of(device)];
        copy.events.assign(events.begin(), events.end());
    }
    return copy;
}

} // namespace shim
