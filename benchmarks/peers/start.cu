/* benchmarks/start.c, with RMM's pool and Thrust. */
#include <cstdio>

#include <rmm/exec_policy.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <thrust/reduce.h>
#include <thrust/transform_reduce.h>

#include "benchmarks/clock.h"

namespace {

struct square {
    __host__ __device__ unsigned operator()(unsigned x) const {
        return x * x;
    }
};

} // namespace

int main(int argc, char ** /*argv*/) try {
    const bool own = argc > 1;
    constexpr size_t count = 1000;
    const cuda::stream_ref stream{cudaStream_t{}};
    rmm::mr::pool_memory_resource pool(rmm::mr::cuda_memory_resource{}, 0);
    const auto *numbers = static_cast<int *>(pool.allocate(stream, count * sizeof(int), 256));
    const double allocated = seconds();
    const rmm::exec_policy policy(stream, pool);
    if (own) {
        thrust::transform_reduce(policy, numbers, numbers + count, square{}, 0,
                                 cuda::std::plus<int>{});
    } else {
        thrust::reduce(policy, numbers, numbers + count);
    }
    std::printf("{\"first allocation\": %f, \"first %s\": %f}\n", allocated,
                own ? "own operator" : "reduce", seconds());
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
