/* Allocates and frees as a tensor does, through whichever allocator PyTorch has. Python loads it.
 */
#include <c10/cuda/CUDACachingAllocator.h>

extern "C" void repeat_allocation(size_t bytes, int calls);

void repeat_allocation(size_t bytes, int calls) {
    for (int i = 0; i < calls; i++) {
        c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
    }
}
