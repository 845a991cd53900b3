#include "python/native/torch/link.hpp"

#include <algorithm>
#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include "python/native/imports.h"

namespace shim {

library torch;
methods native;
allocator *self;

namespace {

/* A class's table starts with two entries that are no methods, and an object points past them. */
constexpr size_t table_header = 2;
constexpr size_t most_entries = 256;

void *libraries;
size_t entry_count;
void *table[most_entries];
void **calls[3];

weir_status lacks(const char *name) {
    return weir_fail(WEIR_UNSUPPORTED, "weir does not know this version of PyTorch, which lacks %s",
                     name);
}

weir_status copy_table() {
    Dl_info where;
    void *symbol = nullptr;
    if (dladdr1(static_cast<const void *>(torch.pluggable_table), &where, &symbol,
                RTLD_DL_SYMENT) &&
        symbol) {
        entry_count = static_cast<const ElfW(Sym) *>(symbol)->st_size / sizeof *table;
    }
    if (entry_count == 0 || entry_count > most_entries) {
        return lacks("a table of allocator methods");
    }
    std::copy_n(self->methods - table_header, entry_count, table);
    return WEIR_OK;
}

/* Where our copy of the table has the method with this name, or null. */
void **entry_of(const char *name) {
    void *function = dlsym(libraries, name);
    const size_t i =
        std::find(torch.pluggable_table, torch.pluggable_table + entry_count, function) -
        torch.pluggable_table;
    return function && i < entry_count ? &table[i] : nullptr;
}

weir_status find_methods() {
#define FIND_OPTIONAL(member, name)                                        \
    if (void **entry = entry_of(name)) {                                   \
        native.member = reinterpret_cast<decltype(native.member)>(*entry); \
    }
#define FIND_METHOD(member, name)      \
    FIND_OPTIONAL(member, name) else { \
        return lacks(name);            \
    }
    TORCH_METHODS(FIND_METHOD)
    TORCH_OPTIONAL_METHODS(FIND_OPTIONAL)
    return native.record_history || native.record_history_but ? WEIR_OK : lacks("recordHistory");
}

weir_status find_calls(const std::string &path) {
    const char *const names[] = {"cudaMalloc", "cudaFree", TORCH_REPORT};
    void *c10_cuda = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    for (size_t i = 0; i < std::size(names); i++) {
        calls[i] = c10_cuda ? imports_find(c10_cuda, names[i]) : nullptr;
        if (!calls[i]) {
            return lacks(names[i]);
        }
    }
    return WEIR_OK;
}

[[noreturn]] void throw_error(const std::type_info *type, std::string message) {
    void *error = abi::__cxa_allocate_exception(error_bytes);
    torch.construct_error(error, {"weir", __FILE__, __LINE__}, std::move(message));
    abi::__cxa_throw(error, const_cast<std::type_info *>(type),
                     [](void *thrown) { static_cast<std::exception *>(thrown)->~exception(); });
}

} // namespace

weir_status link(const std::string &folder) {
    const std::string path = folder + "/libtorch_python.so";
    libraries = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (!libraries) {
        return lacks(path.c_str());
    }
#define FIND_SYMBOL(member, name)                                                             \
    if (!(torch.member = reinterpret_cast<decltype(torch.member)>(dlsym(libraries, name)))) { \
        return lacks(name);                                                                   \
    }
    TORCH_SYMBOLS(FIND_SYMBOL)
    self = *torch.current_allocator;
    weir_status status = copy_table();
    status = status == WEIR_OK ? find_methods() : status;
    return status == WEIR_OK ? find_calls(folder + "/libc10_cuda.so") : status;
}

void override_methods(const methods &ours) {
#define OVERRIDE(member, name)                                   \
    if (void **entry = ours.member ? entry_of(name) : nullptr) { \
        *entry = reinterpret_cast<void *>(ours.member);          \
    }
    TORCH_METHODS(OVERRIDE)
    TORCH_OPTIONAL_METHODS(OVERRIDE)
    self->methods = table + table_header;
}

weir_status redirect(decltype(library::cuda_malloc) allocate, decltype(library::cuda_free) free,
                     decltype(library::report_to_profiler) report) {
    void *const functions[] = {reinterpret_cast<void *>(allocate), reinterpret_cast<void *>(free),
                               reinterpret_cast<void *>(report)};
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < std::size(functions) && status == WEIR_OK; i++) {
        status = imports_replace(calls[i], functions[i]);
    }
    return status;
}

void throw_out_of_memory(std::string message) {
    throw_error(torch.out_of_memory_type, std::move(message));
}

void check(weir_status status) {
    if (status != WEIR_OK) {
        throw_error(torch.error_type, std::string("weir: ") + weir_last_error());
    }
}

} // namespace shim
