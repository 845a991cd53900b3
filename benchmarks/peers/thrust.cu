/* weir's algorithms beside Thrust's under rmm::exec_policy with a pool, in turns, on one stream.
 * Prints a JSON object for each call, type and size, with each round's microseconds per call. */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <rmm/exec_policy.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <thrust/fill.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/tabulate.h>

#include <weir/weir.h>

namespace {

constexpr size_t sizes[] = {16,      1 << 10, 1 << 14, 50001,  1 << 17,
                            1 << 20, 3000017, 1 << 24, 1 << 28};
constexpr int rounds = 9;

void must(weir_status status) {
    if (status != WEIR_OK) {
        std::fprintf(stderr, "%s\n", weir_last_error());
        std::exit(EXIT_FAILURE);
    }
}

template <class F> std::string time_round(F call, int calls) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; i++) {
        call();
    }
    return std::to_string(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
            .count() /
        calls);
}

template <class Ours, class Theirs>
void compare(const char *name, const char *type, size_t count, Ours ours, Theirs theirs) {
    int calls = static_cast<int>(std::clamp<size_t>((size_t{1} << 28) / count, 4, 100));
    ours();
    theirs();
    std::string our_times;
    std::string their_times;
    for (int i = 0; i < rounds; i++) {
        our_times += (i ? ", " : "") + time_round(ours, calls);
        their_times += (i ? ", " : "") + time_round(theirs, calls);
    }
    std::printf(
        "{\"call\": \"%s\", \"type\": \"%s\", \"count\": %zu, \"weir\": [%s], \"thrust\": [%s]}\n",
        name, type, count, our_times.c_str(), their_times.c_str());
}

template <class T> struct scrambled {
    __device__ T operator()(size_t i) const {
        return static_cast<T>((i * 2654435761U) >> 13 & 3);
    }
};

template <class T>
void run_type(const char *type, weir_policy policy, const rmm::exec_policy &exec) {
    for (size_t count : sizes) {
        T *d = nullptr;
        must(weir_new(policy, &d, count));
        compare(
            "sequence", type, count, [&] { must(weir_sequence(policy, d, count, 0, 1)); },
            [&] { thrust::sequence(exec, d, d + count); });
        compare(
            "fill", type, count, [&] { must(weir_fill(policy, d, count, T{7})); },
            [&] { thrust::fill(exec, d, d + count, T{7}); });
        thrust::tabulate(exec, d, d + count, scrambled<T>{});
        T ours{};
        T theirs{};
        compare(
            "reduce", type, count,
            [&] { must(weir_reduce(policy, d, count, WEIR_PLUS, 0, &ours)); },
            [&] { theirs = thrust::reduce(exec, d, d + count); });
        if (ours != theirs) {
            must(weir_fail(WEIR_DRIVER_ERROR, "the sums of %zu %s differ", count, type));
        }
        must(weir_delete(policy, d, count));
    }
}

} // namespace

int main() try {
    weir_stream stream = nullptr;
    must(weir_stream_create(&stream));
    rmm::mr::pool_memory_resource pool(rmm::mr::cuda_memory_resource{}, size_t{1} << 30);
    rmm::exec_policy exec(stream, pool);
    weir_policy policy = weir_exec_policy(stream, nullptr);
    run_type<int32_t>("int32", policy, exec);
    run_type<uint8_t>("uint8", policy, exec);
    run_type<double>("double", policy, exec);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
