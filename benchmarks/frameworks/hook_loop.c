/* Calls a pair of PyTorch hooks as PyTorch does, on the default stream of device 0. */
#include <weir/stream.h>

WEIR_API void repeat_hook(void *(*allocate)(size_t, int, weir_stream),
                          void (*release)(void *, size_t, int, weir_stream), size_t bytes,
                          int calls);

void repeat_hook(void *(*allocate)(size_t, int, weir_stream),
                 void (*release)(void *, size_t, int, weir_stream), size_t bytes, int calls) {
    for (int i = 0; i < calls; i++) {
        release(allocate(bytes, 0, NULL), bytes, 0, NULL);
    }
}
