/* The peers' setting, in the forms that Thrust takes. */
#ifndef WEIR_BENCHMARKS_PEERS_THRUST_SETTING_HPP
#define WEIR_BENCHMARKS_PEERS_THRUST_SETTING_HPP

#include <rmm/device_uvector.hpp>
#include <rmm/exec_policy.hpp>
#include <thrust/iterator/counting_iterator.h>

#include "benchmarks/peers/setting.hpp"

namespace peers {

/** `thrust::cuda::par_nosync` on the stream, with scratch from the pool. */
inline rmm::exec_policy_nosync nosync() {
    return rmm::exec_policy_nosync(stream(), scratch());
}

/** An array from the pool, not initialized. */
template <class T> rmm::device_uvector<T> temporary(size_t count) {
    return rmm::device_uvector<T>(count, cuda::stream_ref{stream()}, scratch());
}

/** 0, 1, 2... */
inline thrust::counting_iterator<int> indices() {
    return thrust::counting_iterator<int>(0);
}

} // namespace peers

#endif
