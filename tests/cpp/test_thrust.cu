/* weir/thrust.hpp under real Thrust calls. */
#include <thrust/scan.h>
#include <thrust/sequence.h>

#include <weir/thrust.hpp>

#include "check.hpp"

namespace {

constexpr int count = 1 << 20;

__global__ void spin_until(const volatile int *flag) {
    while (!*flag) {
    }
}

void tests() {
    weir_resource *pool = nullptr;
    weir_stream stream = nullptr;
    int *flag = nullptr;
    weir::check(
        weir_pool_create(nullptr, WEIR_OPTIONS(weir_pool_options, 0, 64 << 20, 0, 0), &pool));
    weir::check(weir_stream_create(&stream));
    EXPECT(cudaMallocHost(&flag, sizeof *flag) == cudaSuccess);
    const weir_policy waiting = weir_exec_policy(stream, pool);
    {
        weir::device_vector<int> plain(count, 1);
        EXPECT(stats_of(nullptr).live_bytes == count * sizeof(int));
        EXPECT(thrust::reduce(weir::thrust_policy(), plain.begin(), plain.end()) == count);

        weir::device_vector<int> own(count, 1, weir::thrust_allocator<int>(waiting));
        thrust::inclusive_scan(weir::thrust_policy(waiting), own.begin(), own.end(), own.begin());
        EXPECT(cudaStreamQuery(stream) == cudaSuccess && own.back() == count);
        EXPECT(stats_of(pool).allocations == 2 && stats_of(pool).live_blocks == 1);

        *flag = 0;
        spin_until<<<1, 1, 0, stream>>>(flag);
        thrust::inclusive_scan(weir::thrust_policy(weir_exec_policy_nosync(stream, pool)),
                               plain.begin(), plain.end(), own.begin());
        *flag = 1; /* A call that waited would never get here. */
        weir::check(weir_stream_wait(stream));

        EXPECT(throws<std::bad_alloc>("max_bytes", [&] { own.resize(size_t{count} * 100); }));
        plain.swap(own);
        weir::check(weir_stream_destroy(stream));
        EXPECT(plain.back() == count && own.back() == 1);
    }
    EXPECT(stats_of(pool).live_bytes == 0 && stats_of(nullptr).live_bytes == 0);
    weir::check(weir_release(pool));
}

} // namespace

int main() {
    return run_on_gpu(tests);
}
