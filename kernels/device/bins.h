/** Which of some equal bins a floating-point number is in. The host and the GPU both read this. */
#ifndef WEIR_KERNELS_BINS_H
#define WEIR_KERNELS_BINS_H

#ifdef __CUDACC__
#define BINS_QUICK static __device__ __forceinline__
#define BINS_RARE static __device__ __noinline__
#else
#include <math.h>
#define BINS_QUICK static inline
#define BINS_RARE static inline
#endif

/** What rounding has taken from `difference`, which is `x - y`. */
BINS_QUICK double lost_from_difference(double x, double y, double difference) {
    double y_taken = x - difference;
    return (x - (difference + y_taken)) + (y_taken - y);
}

/** Whether (x - lower) * bins < (upper - lower) * edge, with twice a double's digits. */
BINS_RARE bool is_below_edge(double x, double lower, double upper, double bins, double edge) {
    double offset = x - lower;
    double width = upper - lower;
    /* A power of two keeps the products from overflow and underflow, and changes no digit. */
    double scale = width > 1 ? 0x1p-32 : 0x1p400;
    bins *= scale;
    edge *= scale;
    double left = offset * bins;
    double right = width * edge;
    double lost = (fma(offset, bins, -left) - fma(width, edge, -right)) +
                  ((lost_from_difference(x, lower, offset) * bins) -
                   (lost_from_difference(upper, lower, width) * edge));
    return (left - right) + lost < 0;
}

/** For `lower <= x < upper`. `scale` is about `bins / (upper - lower)`. */
BINS_QUICK unsigned bin_of_float(double x, double lower, double upper, unsigned bins,
                                 double scale) {
    double place = (x - lower) * scale;
    double edge = rint(place);
    /* Only near an edge can the rounding of that product matter. */
    bool below = fabs(place - edge) > place * 0x1p-48 ? place < edge
                                                      : is_below_edge(x, lower, upper, bins, edge);
    return (unsigned)edge - below;
}

#endif
