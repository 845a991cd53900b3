/** Lists the part of weir's pool that stands for PyTorch's cache, less its private pools. */
#ifndef WEIR_PYTHON_TORCH_SURVEY_HPP
#define WEIR_PYTHON_TORCH_SURVEY_HPP

#include "python/native/torch/books.hpp"

namespace shim {

struct survey {
    std::vector<block> active;
    std::vector<range> unused; /**< PyTorch's freed memory, and what belongs to no library. */
};

survey take_survey(device_index device);

} // namespace shim

#endif
