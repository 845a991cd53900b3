/** Finds PyTorch's functions, and gives its caching allocator other methods. */
#ifndef WEIR_PYTHON_TORCH_LINK_HPP
#define WEIR_PYTHON_TORCH_LINK_HPP

#include "python/native/torch/abi.hpp"

namespace shim {

using namespace torch_abi;

extern library torch;

/** The caching allocator's own methods, and the object to call them on. */
extern methods native;
extern allocator *self;

/** Fills those from the loaded libraries in this folder. It changes nothing in PyTorch. */
weir_status link(const std::string &folder);

/** Replaces each method that is not null here. Any others stay as they are. */
void override_methods(const methods &ours);

/** Takes over the caching allocator's own calls to these three. */
weir_status redirect(decltype(library::cuda_malloc) allocate, decltype(library::cuda_free) free,
                     decltype(library::report_to_profiler) report);

/** Throws PyTorch's out-of-memory error, which it catches to try with less, and so do its users. */
[[noreturn]] void throw_out_of_memory(std::string message);

/** Throws PyTorch's error for a call of weir's that failed. */
void check(weir_status status);

} // namespace shim

#endif
