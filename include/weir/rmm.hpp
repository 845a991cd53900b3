/** `rmm::mr::set_current_device_resource(weir::rmm_resource());` puts RMM on weir's pool. */
#ifndef WEIR_RMM_HPP
#define WEIR_RMM_HPP

#include <rmm/error.hpp>

#include <weir/memory_resource.hpp>

namespace weir {

/** It throws `rmm::out_of_memory`, which RMM's users catch in order to spill. */
using rmm_resource = basic_memory_resource<rmm::out_of_memory>;

} // namespace weir

#endif
