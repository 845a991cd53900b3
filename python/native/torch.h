/** PyTorch's shim. */
#ifndef WEIR_PYTHON_TORCH_H
#define WEIR_PYTHON_TORCH_H

#include <weir/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Finds all that the shim needs in the loaded libtorch_cuda. It changes nothing in PyTorch. */
weir_status torch_shim_link(const char *library);

/** Completes the pluggable allocator, once that is PyTorch's current one. */
void torch_shim_adopt(void);

#ifdef __cplusplus
}
#endif

/** PyTorch loads these two by name, for torch.cuda.memory.CUDAPluggableAllocator. */
WEIR_API void *weir_torch_allocate(size_t bytes, int device, weir_stream stream);
WEIR_API void weir_torch_free(void *ptr, size_t bytes, int device, weir_stream stream);

#endif
