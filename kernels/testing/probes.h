/** Kernels for the tests' GPU rig. They are not part of the library. */
#ifndef WEIR_KERNELS_TESTING_PROBES_H
#define WEIR_KERNELS_TESTING_PROBES_H

#include <weir/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns whether CUDA accepted it. */

bool probe_preload(void);

/** Spins until `*open` is set. After `timeout_ns` it counts a fault and gives up. */
bool probe_gate(weir_stream stream, const volatile int *open, uint64_t timeout_ns,
                unsigned *faults);

/** The same in blocks that each hold a multiprocessor, and set their word of `started`. */
bool probe_hog(weir_stream stream, int blocks, const volatile int *open, volatile int *started,
               uint64_t timeout_ns, unsigned *faults);

/** Writes a pattern that depends on `value` and on the position. */
bool probe_write(weir_stream stream, void *ptr, size_t bytes, uint8_t value);

/** Counts a fault unless that pattern is there. */
bool probe_expect(weir_stream stream, const void *ptr, size_t bytes, uint8_t value,
                  unsigned *faults);

#ifdef __cplusplus
}
#endif

#endif
