/* weir/rmm.hpp as RMM's current device resource. */
#include <rmm/cuda_stream.hpp>
#include <rmm/device_uvector.hpp>
#include <rmm/mr/per_device_resource.hpp>
#include <rmm/mr/statistics_resource_adaptor.hpp>

#include <weir/rmm.hpp>

#include "check.hpp"

namespace {

static_assert(cuda::mr::resource_with<weir::memory_resource, cuda::mr::device_accessible>);

void tests() {
    rmm::mr::set_current_device_resource(weir::rmm_resource());
    const rmm::cuda_stream stream;
    {
        rmm::device_uvector<int> numbers(1000, stream);
        EXPECT(stats_of(nullptr).live_bytes == 4000);
        weir::check(weir_sequence(weir_exec_policy_nosync(stream.value(), nullptr), numbers.data(),
                                  1000, 0, 1));
        numbers.resize(5000, stream);
        EXPECT(numbers.element(999, stream) == 999);
        EXPECT(throws<rmm::out_of_memory>("no room",
                                          [&] { numbers.resize(size_t{1} << 40, stream); }));
    }
    EXPECT(stats_of(nullptr).live_bytes == 0);

    /* RMM's copy keeps the pool alive. */
    weir_resource *pool = nullptr;
    weir::check(weir_pool_create(nullptr, nullptr, &pool));
    rmm::mr::statistics_resource_adaptor counted{weir::rmm_resource(pool)};
    weir::check(weir_release(pool));
    void *ptr = counted.allocate_sync(100, 256);
    EXPECT(counted.get_bytes_counter().value == 100 && stats_of(pool).live_blocks == 1);
    counted.deallocate_sync(ptr, 100, 256);

    weir::memory_resource direct(pool);
    ptr = direct.allocate_sync(100, 4096);
    EXPECT(reinterpret_cast<uintptr_t>(ptr) % 4096 == 0 && direct != weir::memory_resource());
    direct.deallocate_sync(ptr, 100, 4096);
    EXPECT(throws<weir::error>("power of two", [&] { direct.allocate_sync(100, 3); }));
    EXPECT(stats_of(pool).live_blocks == 0);
}

} // namespace

int main() {
    return run_on_gpu(tests);
}
