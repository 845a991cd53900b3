/** The figures of torch.cuda.memory_stats. PyTorch's allocator still counts failures and splits. */
#ifndef WEIR_PYTHON_TORCH_FIGURES_HPP
#define WEIR_PYTHON_TORCH_FIGURES_HPP

#include "python/native/torch/abi.hpp"
#include "python/native/torch/counts.hpp"

namespace shim {

/** weir/_torch_reports.py passes it as plain numbers, in this order. */
struct figures {
    counts::table blocks;
    by_size reserved_bytes;
    size_t acquisitions, releases;
};

/** Adds ordinary tensors to the figures of PyTorch's own allocator, which has the private pools. */
figures whole_figures(torch_abi::device_index device, const figures &own);

} // namespace shim

#endif
