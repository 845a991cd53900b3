/* Tensors that pass between processes. */
#include <cstring>

#include <weir/device.h>

#include "python/native/torch/books.hpp"
#include "python/native/torch/shim.hpp"

namespace shim {
namespace {

/* PyTorch's own handles start with a small version number, or have exactly 64 bytes. */
constexpr std::string_view prefix = "weir";

weir_stream current_handle(device_index device) {
    const stream current = torch.current_stream(device);
    return torch.handle_of(&current);
}

/* A block keeps its first handle, by which the receiver knows a storage that it has already.
 * PyTorch orders each sending by an event of its own. */
shareable_handle share_ipc_handle(allocator *object, void *ptr) {
    const std::optional<block> b = find_block(ptr);
    if (!b) {
        return native.share_ipc_handle(object, ptr);
    }
    if (b->ipc_handle) {
        return {0, *b->ipc_handle};
    }
    weir_ipc_handle handle;
    const device_index before = torch.exchange_device(b->device);
    const weir_status status =
        pools_export(b->device, ptr, b->memory.bytes, current_handle(b->device), &handle);
    torch.maybe_exchange_device(before);
    if (status == WEIR_FOREIGN_POINTER) {
        return native.share_ipc_handle(object, ptr); /* Its pool has an allocator of its own. */
    }
    check(status);
    const std::string bytes =
        std::string(prefix).append(reinterpret_cast<const char *>(&handle), sizeof handle);
    keep_ipc_handle(ptr, bytes);
    return {0, bytes};
}

std::shared_ptr<void> get_ipc_dev_ptr(allocator *object, std::string bytes) {
    weir_ipc_handle handle;
    if (bytes.size() != prefix.size() + sizeof handle || bytes.rfind(prefix, 0) != 0) {
        return native.get_ipc_dev_ptr(object, std::move(bytes));
    }
    std::memcpy(&handle, bytes.data() + prefix.size(), sizeof handle);
    void *ptr = nullptr;
    check(weir_ipc_import(&handle, current_handle(-1), &ptr, nullptr));
    return {ptr, [](void *imported) { pools_complain(weir_ipc_close_async(imported)); }};
}

} // namespace

void send_tensors() {
    methods ours = {};
    ours.share_ipc_handle = share_ipc_handle;
    override_methods(ours);
}

void receive_tensors() {
    methods ours = {};
    ours.get_ipc_dev_ptr = get_ipc_dev_ptr;
    override_methods(ours);
}

} // namespace shim
