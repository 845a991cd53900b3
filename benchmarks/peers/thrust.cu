/*
 * bench_algorithms [WORD]...
 * weir's algorithms beside Thrust's under rmm::exec_policy with a pool, in turns, on one stream.
 * Thrust has no segmented_reduce or histogram, so those meet CUB's. Prints a JSON object for each
 * call, type and size, with the microseconds of every call. With words, only for names that hold
 * one.
 */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <rmm/exec_policy.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/equal.h>
#include <thrust/extrema.h>
#include <thrust/find.h>
#include <thrust/gather.h>
#include <thrust/inner_product.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/remove.h>
#include <thrust/reverse.h>
#include <thrust/scatter.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/transform_reduce.h>
#include <thrust/unique.h>

#include <weir/thrust.hpp>
#include <weir/weir.h>

#include "benchmarks/turns.h"

namespace {

constexpr size_t sizes[] = {1000, 16001, 131000, 1048000, 16000057, 268435399};
constexpr int bins = 100;
constexpr size_t segment_length = 1000;

// NOLINTBEGIN(bugprone-throwing-static-initialization,misc-unused-parameters)
#define OPERATORS(T)                                                            \
    WEIR_OPERATOR(add_##T, T, (T x, T y), (), return (T)(x + y);)               \
    WEIR_OPERATOR(twice_##T, T, (T x), (), return (T)(x + x);)                  \
    WEIR_OPERATOR(above_##T, bool, (T x), (T limit;), return x > state->limit;) \
    WEIR_OPERATOR(less_##T, bool, (T x, T y), (), return x < y;)
OPERATORS(int32_t)
OPERATORS(uint8_t)
OPERATORS(double)
// NOLINTEND(bugprone-throwing-static-initialization,misc-unused-parameters)

struct own_operators {
    weir_op add, twice, above, less;
};
#define OWN(T)                                                                         \
    own_operators {                                                                    \
        WEIR_OP(add_##T), WEIR_OP(twice_##T), WEIR_OP(above_##T, 1), WEIR_OP(less_##T) \
    }

template <class T> struct twice {
    __device__ T operator()(T x) const {
        return static_cast<T>(x + x);
    }
};

template <class T> struct above {
    T limit;
    __host__ __device__ bool operator()(T x) const {
        return x > limit;
    }
};

template <class T> struct own_less {
    __host__ __device__ bool operator()(T x, T y) const {
        return x < y;
    }
};

/* Random numbers below `limit`, the same for each `stretch` of places. */
template <class T> struct scrambled {
    uint64_t limit, stretch;
    __device__ T operator()(uint64_t i) const {
        i = ((i / stretch) + 1) * 0x9E3779B97F4A7C15;
        i = (i ^ (i >> 32)) * 0xD6E8FEB86659FD93;
        return static_cast<T>((i >> 16) % limit);
    }
};

void must(weir_status status) {
    if (status != WEIR_OK) {
        std::fprintf(stderr, "%s\n", weir_last_error());
        std::exit(EXIT_FAILURE);
    }
}

using action = std::function<void()>;

task as_task(const action &work) {
    auto run = [](const void *argument) -> const char * {
        (*static_cast<const action *>(argument))();
        return nullptr;
    };
    return {run, &work};
}

struct contest {
    std::vector<std::string> words;
    weir_policy policy;
    rmm::mr::pool_memory_resource &pool;
    std::string type;
    size_t count = 0;

    void operator()(const std::string &name, const std::function<weir_status()> &ours,
                    const action &theirs, const action &prepare = {}) const {
        if (!words.empty() && std::none_of(words.begin(), words.end(), [&](const auto &word) {
                return (name + " " + type).find(word) != std::string::npos;
            })) {
            return;
        }
        const action checked = [&] { must(ours()); };
        const task before = prepare ? as_task(prepare) : task{};
        side sides[2] = {};
        sides[0].call = as_task(checked);
        sides[1].call = as_task(theirs);
        const double first = time_call(&sides[0], before);
        time_call(&sides[1], before);
        take_turns(sides, 2, before);
        std::printf(R"({"call": "%s", "type": "%s", "count": %zu, "first": %f, "weir": )",
                    name.c_str(), type.c_str(), count, first);
        print_samples(&sides[0]);
        std::printf(R"(, "thrust": )");
        print_samples(&sides[1]);
        std::printf("}\n");
        std::fflush(stdout);
    }

    /* CUB's two calls, with scratch from RMM's pool and a closing wait. */
    template <class F> void with_scratch(F call) const {
        size_t bytes = 0;
        call(nullptr, bytes);
        void *scratch = pool.allocate(policy.stream, bytes, WEIR_DEFAULT_ALIGNMENT);
        call(scratch, bytes);
        pool.deallocate(policy.stream, scratch, bytes, WEIR_DEFAULT_ALIGNMENT);
        cudaStreamSynchronize(policy.stream);
    }
};

template <class T> struct arrays {
    T *x, *y, *out;
    int *indices, *keys_out;
};

// clang-format off
#define RACE(name, ours, ...) race(name, [&] { return ours; }, [&] { __VA_ARGS__; })
#define RACE_FROM(prepare, name, ours, ...) race(name, [&] { return ours; }, [&] { __VA_ARGS__; }, prepare)
#define SETTING                                                                                    \
    weir_policy p = race.policy;                                                                   \
    rmm::exec_policy e(p.stream, race.pool);                                                       \
    size_t n = race.count;                                                                         \
    T *x = a.x; T *y = a.y; T *out = a.out

template <class T> void making(const contest &race, arrays<T> a, const own_operators &own) {
    SETTING;
    RACE("sequence", weir_sequence(p, out, n, 0, 1), thrust::sequence(e, out, out + n));
    RACE("fill", weir_fill(p, out, n, T{7}), thrust::fill(e, out, out + n, T{7}));
    RACE("copy", weir_copy(p, x, n, out), thrust::copy(e, x, x + n, out));
    RACE("reverse", weir_reverse(p, x, n, out), thrust::reverse_copy(e, x, x + n, out));
    RACE("tabulate, own", weir_tabulate(p, out, n, own.twice), thrust::tabulate(e, out, out + n, twice<T>{}));
    RACE("transform, own", weir_transform(p, x, n, out, own.twice), thrust::transform(e, x, x + n, out, twice<T>{}));
    RACE("transform2", weir_transform2(p, x, y, n, out, WEIR_PLUS), thrust::transform(e, x, x + n, y, out, cuda::std::plus<T>{}));
    RACE("transform2, own", weir_transform2(p, x, y, n, out, own.add), thrust::transform(e, x, x + n, y, out, cuda::std::plus<T>{}));
    thrust::tabulate(e, a.indices, a.indices + n, scrambled<int>{n, 1});
    RACE("gather", weir_gather(p, x, a.indices, n, out), thrust::gather(e, a.indices, a.indices + n, x, out));
    RACE("scatter", weir_scatter(p, x, a.indices, n, out), thrust::scatter(e, x, x + n, a.indices, out));

    weir_policy q = weir_exec_policy_nosync(p.stream, p.resource);
    rmm::exec_policy_nosync f(p.stream, race.pool);
    auto four = [&](auto call) { call(), call(), call(), call(); return weir_policy_wait(p); };
    RACE("4 no-sync transform2", four([&] { must(weir_transform2(q, x, y, n, out, WEIR_PLUS)); }), four([&] { thrust::transform(f, x, x + n, y, out, cuda::std::plus<T>{}); }));
    RACE("4 no-sync scans", four([&] { must(weir_inclusive_scan(q, x, n, out, WEIR_PLUS)); }), four([&] { thrust::inclusive_scan(f, x, x + n, out); }));
}

template <class T> void reducing(const contest &race, arrays<T> a, const own_operators &own) {
    SETTING;
    T ours[2];
    T theirs{};
    size_t found = 0;
    bool same = false;
    RACE("reduce", weir_reduce(p, x, n, WEIR_PLUS, 0, ours), theirs = thrust::reduce(e, x, x + n));
    if (race.words.empty() && ours[0] != theirs) {
        must(weir_fail(WEIR_DRIVER_ERROR, "the sums of %zu %s differ", n, race.type.c_str()));
    }
    RACE("Thrust on weir::thrust_policy", (theirs = thrust::reduce(weir::thrust_policy(p), x, x + n), WEIR_OK), theirs = thrust::reduce(e, x, x + n));
    RACE("reduce, own", weir_reduce(p, x, n, own.add, 0, ours), theirs = thrust::reduce(e, x, x + n));
    RACE("reduce max", weir_reduce(p, x, n, WEIR_MAX, 0, ours), theirs = thrust::reduce(e, x, x + n, T{}, cuda::maximum<T>{}));
    RACE("transform_reduce, own", weir_transform_reduce(p, x, n, own.twice, WEIR_PLUS, 0, ours), theirs = thrust::transform_reduce(e, x, x + n, twice<T>{}, T{}, cuda::std::plus<T>{}));
    RACE("transform_reduce2", weir_transform_reduce2(p, x, y, n, WEIR_MULTIPLIES, WEIR_PLUS, 0, ours), theirs = thrust::inner_product(e, x, x + n, y, T{}));
    RACE("count", weir_count(p, x, n, 1, &found), found = thrust::count(e, x, x + n, T{1}));
    RACE("count_if, own", weir_count_if(p, x, n, own.above, &found), found = thrust::count_if(e, x, x + n, above<T>{1}));
    RACE("max_element", weir_max_element(p, x, n, WEIR_ASCENDING, &found), found = thrust::max_element(e, x, x + n) - x);
    RACE("minmax", weir_minmax(p, x, n, ours), found = thrust::minmax_element(e, x, x + n).first - x);
    RACE("find_if, early", weir_find_if(p, x, n, own.above, &found), found = thrust::find_if(e, x, x + n, above<T>{1}) - x);
    RACE("equal", weir_equal(p, x, y, n, WEIR_EQUAL, &same), same = thrust::equal(e, x, x + n, y));

    size_t segments = n / segment_length;
    thrust::sequence(e, a.indices, a.indices + segments + 1, 0, static_cast<int>(segment_length));
    RACE("segmented_reduce", weir_segmented_reduce(p, x, n, a.indices, segments, out, WEIR_PLUS, 0), race.with_scratch([&](void *s, size_t &bytes) { cub::DeviceSegmentedReduce::Sum(s, bytes, x, out, static_cast<int64_t>(segments), a.indices, a.indices + 1, p.stream); }));
    thrust::tabulate(e, out, out + n, scrambled<T>{200, 1});
    auto *counts = reinterpret_cast<size_t *>(a.keys_out);
    using level = std::conditional_t<std::is_integral_v<T>, int, T>;
    RACE("histogram", weir_histogram(p, out, n, counts, bins, 0, 200), race.with_scratch([&](void *s, size_t &bytes) { cub::DeviceHistogram::HistogramEven(s, bytes, out, a.keys_out, bins + 1, level{0}, level{200}, static_cast<int>(n), p.stream); }));
}

template <class T> void scanning(const contest &race, arrays<T> a, const own_operators &own) {
    SETTING;
    size_t kept = 0;
    int *keys = a.indices;
    RACE("inclusive_scan", weir_inclusive_scan(p, x, n, out, WEIR_PLUS), thrust::inclusive_scan(e, x, x + n, out));
    RACE("inclusive_scan, own", weir_inclusive_scan(p, x, n, out, own.add), thrust::inclusive_scan(e, x, x + n, out));
    RACE("exclusive_scan", weir_exclusive_scan(p, x, n, out, WEIR_PLUS, 0), thrust::exclusive_scan(e, x, x + n, out));
    thrust::tabulate(e, keys, keys + n, scrambled<int>{1000, 13});
    RACE("scan_by_key", weir_inclusive_scan_by_key(p, keys, x, n, out, WEIR_EQUAL, WEIR_PLUS), thrust::inclusive_scan_by_key(e, keys, keys + n, x, out));
    RACE("reduce_by_key", weir_reduce_by_key(p, keys, x, n, a.keys_out, out, WEIR_EQUAL, WEIR_PLUS, &kept), thrust::reduce_by_key(e, keys, keys + n, x, a.keys_out, out));
    RACE("copy_if", weir_copy_if(p, x, n, out, WEIR_NONZERO, &kept), thrust::copy_if(e, x, x + n, out, above<T>{0}));
    RACE("copy_if, own", weir_copy_if(p, x, n, out, own.above, &kept), thrust::copy_if(e, x, x + n, out, above<T>{1}));
    RACE("copy_if_stencil", weir_copy_if_stencil(p, x, y, n, out, WEIR_NONZERO, &kept), thrust::copy_if(e, x, x + n, y, out, above<T>{0}));
    RACE("unique", weir_unique(p, x, n, out, WEIR_EQUAL, &kept), thrust::unique_copy(e, x, x + n, out));
    action restore = [&] { must(weir_copy(p, x, n, out)); };
    RACE_FROM(restore, "remove_if", weir_remove_if(p, out, n, out, WEIR_NONZERO, &kept), thrust::remove_if(e, out, out + n, above<T>{0}));
    RACE_FROM(restore, "partition", weir_partition(p, out, n, out, WEIR_NONZERO, &kept), thrust::partition(e, out, out + n, above<T>{0}));
}

template <class T> void ordering(const contest &race, arrays<T> a, const own_operators &own) {
    SETTING;
    thrust::tabulate(e, x, x + n, scrambled<T>{uint64_t{1} << 47, 1});
    action restore = [&] { must(weir_copy(p, x, n, y)); };
    RACE_FROM(restore, "sort", weir_sort(p, y, n, WEIR_ASCENDING), thrust::stable_sort(e, y, y + n));
    RACE_FROM(restore, "sort_by_key", weir_sort_by_key(p, y, a.indices, n, WEIR_ASCENDING), thrust::stable_sort_by_key(e, y, y + n, a.indices));
    RACE_FROM(restore, "sort, own", weir_sort(p, y, n, own.less), thrust::stable_sort(e, y, y + n, own_less<T>{}));
    size_t half = n / 2;
    restore();
    must(weir_sort(p, y, half, WEIR_ASCENDING));
    must(weir_sort(p, y + half, n - half, WEIR_ASCENDING));
    RACE("merge", weir_merge(p, y, half, y + half, n - half, out, WEIR_ASCENDING), thrust::merge(e, y, y + half, y + half, y + n, out));
    RACE("lower_bound", weir_lower_bound(p, y, half, x, half / 4, a.indices, WEIR_ASCENDING), thrust::lower_bound(e, y, y + half, x, x + (half / 4), a.indices));
}
// clang-format on

template <class T> void run_type(contest &race, const std::string &type, const own_operators &own) {
    size_t stride = ((std::end(sizes)[-1] / 256) + 2) * 256;
    arrays<T> whole{};
    must(weir_new(race.policy, &whole.x, 3 * stride));
    must(weir_new(race.policy, &whole.indices, 2 * stride));
    for (int turn = 0; turn < 2; turn++) {
        bool aligned = turn == 0;
        arrays<T> a = {whole.x + (aligned ? 0 : 1), whole.x + stride + (aligned ? 0 : 3),
                       whole.x + (2 * stride) + (aligned ? 0 : 7), whole.indices,
                       whole.indices + stride};
        race.type = type + (aligned ? "" : " unaligned");
        for (size_t count : sizes) {
            if (aligned || count == sizes[4]) {
                race.count = count;
                rmm::exec_policy e(race.policy.stream, race.pool);
                thrust::tabulate(e, a.x, a.x + count, scrambled<T>{4, 1});
                must(weir_copy(race.policy, a.x, count, a.y));
                making(race, a, own);
                reducing(race, a, own);
                scanning(race, a, own);
                ordering(race, a, own);
            }
        }
    }
    must(weir_delete(race.policy, whole.x, 3 * stride));
    must(weir_delete(race.policy, whole.indices, 2 * stride));
}

} // namespace

int main(int argc, char **argv) try {
    weir_stream stream = nullptr;
    must(weir_stream_create(&stream));
    rmm::mr::pool_memory_resource pool(rmm::mr::cuda_memory_resource{}, size_t{8} << 30);
    contest race = {{argv + 1, argv + argc}, weir_exec_policy(stream, nullptr), pool, {}};
    run_type<int32_t>(race, "int32", OWN(int32_t));
    run_type<uint8_t>(race, "uint8", OWN(uint8_t));
    run_type<double>(race, "double", OWN(double));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
