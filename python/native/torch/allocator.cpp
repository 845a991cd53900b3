/*
 * The methods that replace those of PyTorch's caching allocator. Ordinary tensors go to weir.
 * Private pools stay with PyTorch's code, as does every method that is not replaced, so that a
 * later PyTorch's new ones work too.
 */
#include <algorithm>

#include <weir/device.h>

#include "python/native/torch/growth.hpp"
#include "python/native/torch/private_pools.hpp"
#include "python/native/torch/shim.hpp"

namespace shim {
namespace {

/* PyTorch refuses more with a message of its own. */
constexpr size_t most_bytes = size_t{1} << 60;

deleter native_deleter;
void (*trace)(void *ptr, bool is_new);
std::atomic<bool> knows_fraction[POOLS_MAX_DEVICES];

account *account_on(int device) {
    return account_of(device, WEIR_LIBRARY_PYTORCH);
}

/* `caching_allocator_enable(False)` makes PyTorch call cudaMalloc for each tensor. */
bool is_caching() {
    return native.raw_deleter(self) == native_deleter;
}

void apply_fraction(device_index device, double fraction) {
    weir_device_info info = {};
    check(fraction < 1 ? weir_get_device_info(WEIR_DEVICE(device), &info) : WEIR_OK);
    const auto bytes = static_cast<size_t>(fraction * static_cast<double>(info.total_bytes));
    check(account_set_limit(account_on(device), fraction < 1 ? bytes : SIZE_MAX));
    knows_fraction[static_cast<uint8_t>(device)] = true;
}

void set_memory_fraction(allocator *object, double fraction, device_index device) {
    native.set_memory_fraction(object, fraction, device);
    apply_fraction(device, fraction);
}

/* Null if there is no room. */
void *allocate_from_weir(block b) {
    b.stack = gather_stack(stacks::live_blocks);
    weir_status status =
        account_allocate(account_on(b.device), b.requested_bytes, b.stream, &b.memory);
    if (status == WEIR_OUT_OF_MEMORY && segment_bytes(b.device) && !is_routing()) {
        native.empty_cache(self, {}); /* It frees the pools of graphs that are gone. */
        status = account_allocate(account_on(b.device), b.requested_bytes, b.stream, &b.memory);
    }
    if (status == WEIR_OUT_OF_MEMORY || status == WEIR_OVERFLOW) {
        return nullptr;
    }
    check(status);
    void *ptr = b.memory.ptr;
    {
        const std::unique_lock surveys_wait = note_growth_for(b);
        add_block(std::move(b));
    }
    if (*torch.is_traced) {
        trace(ptr, true);
    }
    return ptr;
}

void *allocate_on(const stream &current, weir_stream handle, size_t bytes) {
    const device_index device = current.where.index;
    if (bytes == 0) {
        return nullptr;
    }
    if (!knows_fraction[static_cast<uint8_t>(device)]) {
        apply_fraction(device,
                       native.get_memory_fraction(self, device)); /* From the environment. */
    }
    /* An external stream's id is its handle. */
    const bool is_lasting =
        handle == torch.handle_of(&current) && current.id != reinterpret_cast<int64_t>(handle);
    void *ptr = is_routing() && is_routed(device, handle)
                    ? nullptr
                    : allocate_from_weir({{}, bytes, handle, device, is_lasting, {}, {}});
    /* With no room, PyTorch has more to try, and it tells its observers, counters and history. */
    return ptr ? ptr : allocate_natively(device, bytes, handle);
}

bool free_to_weir(void *ptr) {
    const std::optional<block> b = remove_block(ptr, false);
    if (b && *torch.is_traced) {
        trace(ptr, false);
    }
    if (b) {
        account_free(account_on(b->device), b->memory, b->is_stream_lasting ? b->stream : nullptr);
    }
    return b.has_value();
}

/* One deleter serves both kinds of block, since graph trees compare a tensor's with raw_deleter().
 */
void free_block(void *ptr) {
    if (ptr && !free_to_weir(ptr)) {
        native_deleter(ptr);
    }
}

data_ptr allocate(allocator *object, size_t bytes) {
    if (bytes >= most_bytes || !is_caching()) {
        return native.allocate(object, bytes);
    }
    const stream current = torch.current_stream(-1);
    void *ptr = allocate_on(current, torch.handle_of(&current), bytes);
    return {ptr, free_block, ptr, current.where};
}

void *raw_alloc_with_stream(allocator *object, size_t bytes, weir_stream handle) {
    return is_caching() ? allocate_on(torch.current_stream(-1), handle, bytes)
                        : native.raw_alloc_with_stream(object, bytes, handle);
}

void *raw_alloc(allocator *object, size_t bytes) {
    const stream current = torch.current_stream(-1);
    return raw_alloc_with_stream(object, bytes, torch.handle_of(&current));
}

void raw_delete(allocator *object, void *ptr) {
    if (!free_to_weir(ptr)) {
        native.raw_delete(object, ptr);
    }
}

deleter raw_deleter(allocator *object) {
    return is_caching() ? free_block : native.raw_deleter(object);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): PyTorch's signature.
checkpoint_delta set_checkpoint_pool_state(allocator *object, device_index device,
                                           std::shared_ptr<void> state) {
    checkpoint_delta delta = native.set_checkpoint_pool_state(object, device, std::move(state));
    for (data_ptr &restored : delta.allocated) {
        restored.on_delete = free_block;
    }
    return delta;
}

/* Like PyTorch's own allocator, it passes over memory that came from elsewhere. */
void record_stream(allocator *object, const data_ptr &ptr, stream user) {
    weir_stream handle = torch.handle_of(&user);
    const std::optional<block> b = record_block(ptr.data, handle);
    if (b && is_private(*b)) {
        data_ptr as_native = ptr;
        as_native.on_delete = ptr.on_delete == free_block ? native_deleter : ptr.on_delete;
        native.record_stream(object, as_native, user);
        return;
    }
    const device_index device = user.where.index;
    /* All devices' default streams have the same handle. */
    const device_index before = handle ? device : torch.exchange_device(device);
    const weir_status status = b ? weir_record_stream(b->memory.resource, ptr.data, handle)
                                 : pools_record_stream(ptr.data, handle);
    if (before != device) {
        torch.maybe_exchange_device(before);
    }
    check(status == WEIR_FOREIGN_POINTER ? WEIR_OK : status);
}

/* For one private pool, only as much goes back to the driver as that pool had. */
void empty_cache(allocator *object, pool_id id) {
    size_t lent[POOLS_MAX_DEVICES];
    for (device_index device = 0; device < POOLS_MAX_DEVICES; device++) {
        lent[static_cast<uint8_t>(device)] = segment_bytes(device);
    }
    native.empty_cache(object, id);
    for (device_index device = 0; device < POOLS_MAX_DEVICES; device++) {
        weir_resource *resource = pools_taken(device);
        const size_t before = lent[static_cast<uint8_t>(device)];
        const size_t freed = before - std::min(before, segment_bytes(device));
        weir_stats stats = {};
        if (resource && (id == pool_id() || freed)) {
            check(id == pool_id() ? WEIR_OK : weir_get_stats(resource, &stats));
            check(weir_trim(resource, stats.held_bytes - std::min(stats.held_bytes, freed)));
            account_read(account_on(device));
            note_growth(device, gather_stack(stacks::frees));
        }
    }
}

/* cuDNN's benchmark mode tries the algorithms whose workspace is within this. */
void cache_info(allocator * /*object*/, device_index device, size_t *largest) {
    size_t total = 0;
    check(pools_room(device, largest, &total));
    const account_figures own = account_read(account_on(device));
    *largest = std::min(*largest, own.max_bytes - std::min(own.max_bytes, own.live_bytes));
}

void *get_base_allocation(allocator *object, void *ptr, size_t *bytes) {
    const std::optional<block> b = find_block(ptr);
    if (!b || is_private(*b)) {
        return native.get_base_allocation(object, ptr, bytes);
    }
    if (bytes) {
        *bytes = b->memory.bytes;
    }
    return ptr;
}

void reset_peak_stats(allocator *object, device_index device) {
    native.reset_peak_stats(object, device);
    reset_peaks(device);
    account_reset_peak(account_on(device));
}

void reset_accumulated_stats(allocator *object, device_index device) {
    native.reset_accumulated_stats(object, device);
    reset_totals(device);
    account_reset_totals(account_on(device));
}

void record_history(allocator *object, bool enabled, context (*gather)(), size_t most_events,
                    stacks level, bool clear) {
    native.record_history(object, enabled, gather, most_events, level, clear);
    set_history({enabled, gather, level, most_events, {}}, clear);
    follow_growth(enabled);
}

void record_history_but(allocator *object, bool enabled, context (*gather)(), size_t most_events,
                        stacks level, bool clear, const std::vector<std::string> &skipped) {
    native.record_history_but(object, enabled, gather, most_events, level, clear, skipped);
    set_history({enabled, gather, level, most_events, skipped}, clear);
    follow_growth(enabled);
}

/* Between devices that cannot reach each other, mapped memory needs the peer form. */
int memcpy_async(allocator * /*object*/, void *to, int to_device, const void *from, int from_device,
                 size_t bytes, weir_stream stream, bool peer_access) {
    return peer_access || to_device == from_device
               ? torch.copy(to, from, bytes, cuda_device_to_device, stream)
               : torch.copy_between(to, to_device, from, from_device, bytes, stream);
}

} // namespace

weir_status take_over(void (*fire_callbacks)(void *ptr, bool is_new)) {
    if (const weir_status status = serve_private_pools(); status != WEIR_OK) {
        return status;
    }
    trace = fire_callbacks;
    native_deleter = native.raw_deleter(self);
    methods ours = {};
    ours.allocate = allocate;
    ours.raw_deleter = raw_deleter;
    ours.raw_alloc = raw_alloc;
    ours.raw_alloc_with_stream = raw_alloc_with_stream;
    ours.raw_delete = raw_delete;
    ours.record_stream = record_stream;
    ours.empty_cache = empty_cache;
    ours.cache_info = cache_info;
    ours.get_base_allocation = get_base_allocation;
    ours.set_memory_fraction = set_memory_fraction;
    ours.reset_peak_stats = reset_peak_stats;
    ours.reset_accumulated_stats = reset_accumulated_stats;
    ours.begin_allocate_to_pool = begin_allocate_to_pool;
    ours.set_checkpoint_pool_state = set_checkpoint_pool_state;
    ours.memcpy_async = memcpy_async;
    ours.record_history = record_history;
    ours.record_history_but = record_history_but;
    override_methods(ours);
    send_tensors();
    receive_tensors();
    return WEIR_OK;
}

} // namespace shim
