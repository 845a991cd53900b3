/**
 * Graphs, graph trees and MemPool need private pools, which PyTorch's own allocator keeps serving.
 * It cuts their blocks from segments, and the segments come from weir.
 */
#ifndef WEIR_PYTHON_TORCH_PRIVATE_POOLS_HPP
#define WEIR_PYTHON_TORCH_PRIVATE_POOLS_HPP

#include "python/native/torch/books.hpp"

namespace shim {

/** Takes over the cudaMalloc and cudaFree of PyTorch's allocator, and counts its blocks. */
weir_status serve_private_pools();

/** The replacement for that method. */
void begin_allocate_to_pool(allocator *object, device_index device, pool_id id,
                            stream_filter filter);

/** Whether any allocations go to a private pool now. */
bool is_routing();
/** Whether those on this stream do. */
bool is_routed(device_index device, weir_stream stream);

/** Asks PyTorch's own allocator. It throws as that does, but with weir's figures. */
void *allocate_natively(device_index device, size_t bytes, weir_stream stream);

/** The bytes of the segments that weir has lent. */
size_t segment_bytes(device_index device);

} // namespace shim

#endif
