#include "python/native/torch/private_pools.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include <weir/device.h>

#include "python/native/torch/growth.hpp"

namespace shim {
namespace {

/* PyTorch owns a route, through the filter that it was given, and ends it by dropping that. */
struct route {
    device_index device;
    stream_filter filter;
};

struct segment {
    account_block memory;
    device_index device;
};

struct pools_state {
    std::mutex lock;
    std::set<const route *> routes;
    std::map<void *, segment> segments;
    /* No work goes to these. They give the segments a lane of their own, apart from busy memory. */
    std::array<weir_stream, POOLS_MAX_DEVICES> streams{};
};

pools_state &state() {
    static auto *const made = new pools_state;
    return *made;
}

std::atomic<size_t> route_count;
std::atomic<size_t> lent_bytes[POOLS_MAX_DEVICES];

struct native_request;
thread_local native_request *current_request;

/* A request that this thread has passed to PyTorch's allocator. An observer of its failure may make
 * another meanwhile. */
struct native_request {
    device_index device;
    size_t bytes;
    weir_status status = WEIR_OK; /* Of its last segment. */
    native_request *outer = std::exchange(current_request, this);

    ~native_request() {
        current_request = outer;
    }
};

weir_status segment_stream(device_index device, weir_stream *stream) {
    const std::scoped_lock locked(state().lock);
    weir_stream &kept = state().streams[static_cast<uint8_t>(device)];
    const weir_status status = kept ? WEIR_OK : weir_stream_create(&kept);
    *stream = kept;
    return status;
}

/* Without a request, PyTorch is not caching, and wants CUDA's own memory. */
int allocate_segment(void **ptr, size_t bytes) {
    native_request *request = current_request;
    if (!request) {
        return torch.cuda_malloc(ptr, bytes);
    }
    weir_stream stream = nullptr;
    account_block memory = {};
    request->status = segment_stream(request->device, &stream);
    if (request->status == WEIR_OK) {
        request->status = account_allocate(account_of(request->device, WEIR_LIBRARY_PYTORCH), bytes,
                                           stream, &memory);
    }
    if (request->status != WEIR_OK) {
        return cuda_out_of_memory;
    }
    /* The segment may be cut from unused memory. PyTorch holds its lock, so no stack is gathered.
     */
    note_growth(request->device, nullptr);
    const std::scoped_lock locked(state().lock);
    state().segments[memory.ptr] = {memory, request->device};
    lent_bytes[static_cast<uint8_t>(request->device)] += memory.bytes;
    *ptr = memory.ptr;
    return cuda_success;
}

int free_segment(void *ptr) {
    std::unique_lock locked(state().lock);
    const auto found = state().segments.extract(ptr);
    if (!found) {
        locked.unlock();
        return torch.cuda_free(ptr);
    }
    const auto [memory, device] = found.mapped();
    weir_stream stream = state().streams[static_cast<uint8_t>(device)];
    locked.unlock();
    /* PyTorch counts on cudaFree's wait. The next segment may get this memory at once. */
    pools_complain(weir_device_wait(WEIR_DEVICE(device)));
    lent_bytes[static_cast<uint8_t>(device)] -= memory.bytes;
    account_free(account_of(device, WEIR_LIBRARY_PYTORCH), memory, stream);
    return cuda_success;
}

/* PyTorch's allocator reports each block that it cuts or frees, in a checkpoint's restore too. */
void count_native_block(void *ptr, int64_t change, size_t /*allocated*/, size_t /*reserved*/,
                        device where) {
    if (change < 0) {
        remove_block(ptr, true);
        return;
    }
    const auto bytes = static_cast<size_t>(change);
    const size_t requested = current_request ? current_request->bytes : bytes;
    add_block({{ptr, bytes, nullptr, false}, requested, nullptr, where.index, false, {}, {}});
}

void end_route(route *ended) {
    {
        const std::scoped_lock locked(state().lock);
        state().routes.erase(ended);
        route_count--;
    }
    delete ended;
}

} // namespace

weir_status serve_private_pools() {
    return redirect(allocate_segment, free_segment, count_native_block);
}

void begin_allocate_to_pool(allocator *object, device_index device, pool_id id,
                            stream_filter filter) {
    const std::shared_ptr<route> made(new route{device, std::move(filter)}, end_route);
    {
        const std::scoped_lock locked(state().lock);
        state().routes.insert(made.get());
        route_count++;
    }
    native.begin_allocate_to_pool(object, device, id,
                                  [made](weir_stream stream) { return made->filter(stream); });
}

bool is_routing() {
    return route_count > 0;
}

/* The lock keeps a route from ending meanwhile, after which its filter's graph may be gone. */
bool is_routed(device_index device, weir_stream stream) {
    const std::scoped_lock locked(state().lock);
    return std::any_of(state().routes.begin(), state().routes.end(),
                       [&](const route *r) { return r->device == device && r->filter(stream); });
}

void *allocate_natively(device_index device, size_t bytes, weir_stream stream) {
    native_request request = {device, bytes};
    try {
        return native.raw_alloc_with_stream(self, bytes, stream);
    } catch (const std::exception &error) {
        /* A pool with an allocator of its own fails for reasons that weir does not know. */
        const bool is_limited =
            account_read(account_of(device, WEIR_LIBRARY_PYTORCH)).max_bytes != SIZE_MAX;
        if (typeid(error) != *torch.out_of_memory_type ||
            (request.status == WEIR_OK && !is_limited)) {
            throw;
        }
    }
    check(request.status == WEIR_OUT_OF_MEMORY || request.status == WEIR_OVERFLOW ? WEIR_OK
                                                                                  : request.status);
    throw_out_of_memory(std::string("CUDA out of memory. ") +
                        account_explain(account_of(device, WEIR_LIBRARY_PYTORCH), bytes).text);
}

size_t segment_bytes(device_index device) {
    return lent_bytes[static_cast<uint8_t>(device)];
}

} // namespace shim
