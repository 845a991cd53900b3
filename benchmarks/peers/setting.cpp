#include "benchmarks/peers/setting.hpp"

#include <stdexcept>
#include <string>

#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <rmm/mr/statistics_resource_adaptor.hpp>

namespace {

constexpr size_t ahead_bytes = size_t{2} << 30;

struct setting {
    cudaStream_t stream;
    rmm::mr::pool_memory_resource pool;
    rmm::mr::statistics_resource_adaptor counted{pool};
    bool counting = false;
    void *ahead = nullptr;
};

/* Never destroyed, because CUDA may be gone by then. */
setting *current;

} // namespace

cudaStream_t peers::stream() {
    return current->stream;
}

rmm::device_async_resource_ref peers::scratch() {
    if (current->counting) {
        return current->counted;
    }
    return current->pool;
}

std::span<char> peers::scratch_ahead() {
    return {static_cast<char *>(current->ahead), ahead_bytes};
}

void peers::check(cudaError_t error) {
    if (error != cudaSuccess) {
        cudaGetLastError(); /* Or the next call would report it too. */
        throw std::runtime_error(cudaGetErrorString(error));
    }
}

void peers::wait() {
    check(cudaStreamSynchronize(stream()));
}

const char *peers::keep_message(const std::exception &error) {
    static std::string message;
    message = error.what();
    return message.c_str();
}

const char *peers_open(cudaStream_t stream, size_t pool_bytes) try {
    current = new setting{
        .stream = stream,
        .pool = rmm::mr::pool_memory_resource(rmm::mr::cuda_memory_resource{}, pool_bytes)};
    peers::check(cudaMalloc(&current->ahead, ahead_bytes));
    return nullptr;
} catch (const std::exception &error) {
    return peers::keep_message(error);
}

void peers_start_counting() {
    current->counted.push_counters();
    current->counting = true;
}

size_t peers_stop_counting() {
    const auto peak = current->counted.get_bytes_counter().peak;
    current->counted.pop_counters();
    current->counting = false;
    return static_cast<size_t>(peak);
}
