/* benchmarks/start.c, with RMM's pool and Thrust. */
#include <cstdio>

#include <rmm/exec_policy.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <thrust/reduce.h>

#include "benchmarks/clock.h"

int main() try {
    constexpr size_t count = 1000;
    const cuda::stream_ref stream{cudaStream_t{}};
    rmm::mr::pool_memory_resource pool(rmm::mr::cuda_memory_resource{}, 0);
    const auto *numbers = static_cast<int *>(pool.allocate(stream, count * sizeof(int), 256));
    const double allocated = seconds();
    thrust::reduce(rmm::exec_policy(stream, pool), numbers, numbers + count);
    std::printf("{\"first allocation\": %f, \"first reduce\": %f}\n", allocated, seconds());
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
