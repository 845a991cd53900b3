/*
 * PyTorch's allocator. The pluggable allocator has hooks to allocate and to free, and refuses much
 * of what programs do: cuDNN's benchmark mode, a memory fraction, tensors sent to other processes.
 * So the shim also derives from it, at run time, by giving the object a method table of its own.
 */
#include "python/native/torch.h"

#include <algorithm>
#include <cstring>
#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <memory>

#include <weir/ipc.h>
#include <weir/pool.h>

#include "python/native/pools.h"
#include "python/native/torch_abi.hpp"

namespace {

using torch_abi::allocator;
using torch_abi::device_index;

torch_abi::library torch;
std::atomic<double> withheld[POOLS_MAX_DEVICES]; /* One minus the memory fraction. */

/* PyTorch catches its own out-of-memory error, to try with less, and so do its users. */
void check(weir_status status) {
    if (status == WEIR_OK) {
        return;
    }
    const bool no_room = status == WEIR_OUT_OF_MEMORY || status == WEIR_OVERFLOW;
    std::string message = no_room ? "CUDA out of memory. weir: " : "weir: ";
    message += weir_last_error();
    void *error = abi::__cxa_allocate_exception(torch_abi::error_bytes);
    torch.construct_error(error, {"weir", __FILE__, __LINE__}, std::move(message));
    abi::__cxa_throw(
        error, const_cast<std::type_info *>(no_room ? torch.out_of_memory_type : torch.error_type),
        [](void *thrown) { static_cast<std::exception *>(thrown)->~exception(); });
}

weir_resource *pool_of(int device) {
    weir_resource *resource = nullptr;
    check(pools_peek(device, &resource));
    return resource;
}

weir_stream current_stream(int device) {
    const torch_abi::stream stream = torch.current_stream(static_cast<device_index>(device));
    return torch.handle_of(&stream);
}

/*
 * PyTorch never destroys its own streams, but a tensor may outlive an external one, whose id is its
 * handle. So a free names its stream only if that is here. Two that share a slot only lose speed.
 */
std::atomic<weir_stream> &own_stream_slot(weir_stream stream) {
    constexpr unsigned bits = 12;
    static std::atomic<weir_stream> slots[1U << bits];
    return slots[reinterpret_cast<uintptr_t>(stream) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits)];
}

void note_stream(int device, weir_stream handle) {
    if (handle && own_stream_slot(handle) != handle) {
        const torch_abi::stream current = torch.current_stream(static_cast<device_index>(device));
        if (current.id != reinterpret_cast<int64_t>(handle) &&
            torch.handle_of(&current) == handle) {
            own_stream_slot(handle) = handle;
        }
    }
}

/* Like PyTorch's own allocator, it passes over memory that came from elsewhere. */
void record_stream(allocator * /*self*/, const torch_abi::data_ptr &ptr, torch_abi::stream stream) {
    weir_stream handle = torch.handle_of(&stream);
    /* All devices' default streams have the same handle. */
    const device_index before = handle ? stream.device : torch.exchange_device(stream.device);
    weir_status status = WEIR_FOREIGN_POINTER;
    for (int device = 0; device < POOLS_MAX_DEVICES && status == WEIR_FOREIGN_POINTER; device++) {
        if (weir_resource *resource = pools_taken(device)) {
            status = weir_record_stream(resource, ptr.data, handle);
        }
    }
    if (before != stream.device) {
        torch.maybe_exchange_device(before);
    }
    check(status == WEIR_FOREIGN_POINTER ? WEIR_OK : status);
}

void empty_cache(allocator * /*self*/) {
    for (int device = 0; device < POOLS_MAX_DEVICES; device++) {
        if (weir_resource *resource = pools_taken(device)) {
            check(weir_trim(resource, 0));
        }
    }
}

/* cuDNN's benchmark mode tries the algorithms whose workspace is within this. */
void cache_info(allocator * /*self*/, device_index device, size_t *largest) {
    size_t total = 0;
    check(pools_room(device, largest, &total));
}

double get_memory_fraction(allocator * /*self*/, device_index device) {
    pool_of(device);
    return 1 - withheld[static_cast<uint8_t>(device)];
}

void set_memory_fraction(allocator * /*self*/, double fraction, device_index device) {
    weir_device_info info;
    check(weir_get_device_info(WEIR_DEVICE(device), &info));
    const auto bytes = static_cast<size_t>(fraction * static_cast<double>(info.total_bytes));
    check(weir_pool_set_max_bytes(pool_of(device), fraction < 1 ? std::max<size_t>(bytes, 1) : 0));
    withheld[static_cast<uint8_t>(device)] = 1 - fraction;
}

void reset_peak_stats(allocator * /*self*/, device_index device) {
    check(weir_reset_peaks(pool_of(device)));
}

/* weir reports no running totals to PyTorch. */
void reset_accumulated_stats(allocator * /*self*/, device_index /*device*/) {
}

/* Between devices that cannot reach each other, mapped memory needs the peer form. */
int memcpy_async(allocator * /*self*/, void *to, int to_device, const void *from, int from_device,
                 size_t bytes, weir_stream stream, bool peer_access) {
    constexpr int device_to_device = 3;
    return peer_access || to_device == from_device
               ? torch.copy(to, from, bytes, device_to_device, stream)
               : torch.copy_between(to, to_device, from, from_device, bytes, stream);
}

int current_device() {
    int device = 0;
    check(weir_get_current_device(&device));
    return device;
}

torch_abi::shareable_handle share_ipc_handle(allocator * /*self*/, void *ptr) {
    const int device = current_device();
    weir_ipc_handle handle;
    check(
        weir_ipc_export(pool_of(device), ptr, WEIR_SIZE_UNKNOWN, current_stream(device), &handle));
    return {0, {reinterpret_cast<const char *>(&handle), sizeof handle}};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): PyTorch's signature.
std::shared_ptr<void> get_ipc_dev_ptr(allocator * /*self*/, std::string bytes) {
    weir_ipc_handle handle = {};
    bytes.copy(reinterpret_cast<char *>(&handle), sizeof handle);
    void *ptr = nullptr;
    const weir_status status =
        weir_ipc_import(&handle, current_stream(current_device()), &ptr, nullptr);
    if (status == WEIR_INVALID_ARGUMENT) {
        weir_fail(status, "%s; the sender must call weir.use_in_torch() too", weir_last_error());
    }
    check(status);
    return {ptr, [](void *imported) { pools_complain(weir_ipc_close(imported)); }};
}

constexpr size_t most_methods = 256;
void *methods[most_methods];
size_t method_count;

weir_status lacks(const char *name) {
    return weir_fail(WEIR_UNSUPPORTED, "weir does not know this version of PyTorch, which lacks %s",
                     name);
}

weir_status copy_table() {
    Dl_info where;
    void *entry = nullptr;
    if (dladdr1(static_cast<const void *>(torch.pluggable_table), &where, &entry, RTLD_DL_SYMENT) &&
        entry) {
        method_count = static_cast<const ElfW(Sym) *>(entry)->st_size / sizeof *methods;
    }
    if (method_count == 0 || method_count > most_methods) {
        return lacks("a table of allocator methods");
    }
    std::copy_n(torch.pluggable_table, method_count, methods);
    return WEIR_OK;
}

bool replace(void *library, const char *name, void *function) {
    void *original = dlsym(library, name);
    void **slot = std::find(methods, methods + method_count, original);
    if (!original || slot == methods + method_count) {
        return false;
    }
    *slot = function;
    return true;
}

} // namespace

void *weir_torch_allocate(size_t bytes, int device, weir_stream stream) {
    void *ptr = nullptr;
    note_stream(device, stream);
    check(pools_allocate(device, WEIR_LIBRARY_PYTORCH, bytes, stream, &ptr));
    return ptr;
}

void weir_torch_free(void *ptr, size_t bytes, int device, weir_stream stream) {
    pools_complain(weir_library_free(pools_taken(device), WEIR_LIBRARY_PYTORCH, ptr,
                                     framework_size(bytes),
                                     own_stream_slot(stream) == stream ? stream : nullptr));
}

weir_status torch_shim_link(const char *library) {
    void *loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (!loaded) {
        return lacks(library);
    }
#define FIND(member, name)                                                                 \
    if (!(torch.member = reinterpret_cast<decltype(torch.member)>(dlsym(loaded, name)))) { \
        return lacks(name);                                                                \
    }
    TORCH_SYMBOLS(FIND)
    if (const weir_status status = copy_table(); status != WEIR_OK) {
        return status;
    }
#define REPLACE(function, name)                                                            \
    if (!replace(loaded, "_Z" TORCH_PLUGGABLE name, reinterpret_cast<void *>(function))) { \
        return lacks("the allocator method " name);                                        \
    }
    TORCH_METHODS(REPLACE)
    return WEIR_OK;
}

void torch_shim_adopt() {
    allocator *pluggable = *torch.current_allocator;
    pluggable->methods = methods + (pluggable->methods - torch.pluggable_table);
    /* torch.accelerator looks here, where changing the CUDA allocator leaves the old one. */
    torch.set_allocator(torch_abi::device_type_cuda, pluggable, 0);
}
