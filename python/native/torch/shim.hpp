/** Turns PyTorch's caching allocator into a front for weir. link() comes first. */
#ifndef WEIR_PYTHON_TORCH_SHIM_HPP
#define WEIR_PYTHON_TORCH_SHIM_HPP

#include "python/native/torch/link.hpp"

namespace shim {

/** allocator.cpp. The function fires PyTorch's trace callbacks for a block that comes or goes. */
weir_status take_over(void (*fire_callbacks)(void *ptr, bool is_new));

/**
 * reports.cpp. Adds ordinary tensors to getDeviceStats and snapshot, in the release of PyTorch 2
 * that has this minor version. False if the shim does not know that one's structs.
 */
bool complete_reports(int minor);

/* sharing.cpp */

/** Opens tensors that a process on weir has sent. A process on PyTorch's own allocator can too. */
void receive_tensors();
void send_tensors();

} // namespace shim

#endif
