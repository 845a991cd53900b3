/*
 * benchmarks/data/calls.c, with Thrust and with bare CUB. CUB's scratch is allocated ahead, and it
 * writes counts straight to pinned memory.
 */
#include <cub/device/device_find.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_topk.cuh>
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/fill.h>
#include <thrust/for_each.h>
#include <thrust/merge.h>
#include <thrust/reduce.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/scatter.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include "benchmarks/data/arguments.h"
#include "benchmarks/peers/thrust_setting.hpp"

using namespace peers;

namespace {

template <class T> struct at_least {
    T limit;
    __host__ __device__ bool operator()(T x) const {
        return x >= limit;
    }
};

template <class T> struct below {
    T limit;
    __host__ __device__ bool operator()(T x) const {
        return x < limit;
    }
};

template <class T> struct add_to_group {
    const int *keys;
    const T *values;
    T *totals;
    __device__ void operator()(int i) const {
        atomicAdd(totals + keys[i], values[i]);
    }
};

auto unsorted_in_any_order() {
    namespace execution = cuda::execution;
    return cuda::std::execution::env{cuda::stream_ref{stream()},
                                     execution::require(execution::determinism::not_guaranteed,
                                                        execution::output_ordering::unsorted)};
}

/* The arguments with their types, and each call as a member. All return when they are done. */
template <class T> struct calls {
    const arguments &a;
    int n = a.count;
    const T *in = static_cast<T *>(a.in);
    const T *values = static_cast<T *>(a.values);
    T *out = static_cast<T *>(a.out);
    T *values_out = static_cast<T *>(a.values_out);
    T middle = static_cast<T>(a.limit >> 1);
    char *ahead = scratch_ahead().data();
    size_t bytes = scratch_ahead().size();

    static void finish(cudaError_t error) {
        check(error);
        wait();
    }

    /* `data`, and a second array as long, cut from the scratch. */
    template <class E> cub::DoubleBuffer<E> doubled(E *data) {
        const size_t taken = cuda::round_up(n * sizeof(E), size_t{256});
        cub::DoubleBuffer<E> both(data, reinterpret_cast<E *>(ahead));
        ahead += taken;
        bytes -= taken;
        return both;
    }

    template <class E> void bring_back(cub::DoubleBuffer<E> &both, E *data) {
        if (both.Current() != data) {
            check(
                cudaMemcpyAsync(data, both.Current(), n * sizeof(E), cudaMemcpyDefault, stream()));
        }
    }

    void thrust_sort() {
        thrust::stable_sort(nosync(), out, out + n);
        wait();
    }
    void cub_sort() {
        auto keys = doubled(out);
        check(cub::DeviceRadixSort::SortKeys(ahead, bytes, keys, n, 0, 8 * sizeof(T), stream()));
        bring_back(keys, out);
        wait();
    }

    void thrust_sort_by_key() {
        thrust::stable_sort_by_key(nosync(), out, out + n, a.indices_out);
        wait();
    }
    void cub_sort_by_key() {
        auto keys = doubled(out);
        auto moved = doubled(a.indices_out);
        check(cub::DeviceRadixSort::SortPairs(ahead, bytes, keys, moved, n, 0, 8 * sizeof(T),
                                              stream()));
        bring_back(keys, out);
        bring_back(moved, a.indices_out);
        wait();
    }

    void thrust_merge() {
        thrust::merge(nosync(), in, in + (n / 2), values, values + (n / 2), out);
        wait();
    }
    void cub_merge() {
        finish(cub::DeviceMerge::MergeKeys(ahead, bytes, in, n / 2, values, n / 2, out,
                                           cuda::std::less<T>{}, cuda::stream_ref{stream()}));
    }

    void thrust_lower_bound() {
        thrust::lower_bound(nosync(), in, in + n, values, values + a.parts, a.indices_out);
        wait();
    }
    void cub_lower_bound() {
        finish(cub::DeviceFind::LowerBound(ahead, bytes, in, n, values, a.parts, a.indices_out,
                                           cuda::std::less<T>{}, cuda::stream_ref{stream()}));
    }

    void cub_top_k() {
        finish(
            cub::DeviceTopK::MaxKeys(ahead, bytes, in, out, n, a.parts, unsorted_in_any_order()));
    }
    void cub_top_k_indices() {
        finish(cub::DeviceTopK::MaxPairs(ahead, bytes, in, out, indices(), a.indices_out, n,
                                         a.parts, unsorted_in_any_order()));
    }

    void thrust_unique() {
        *a.kept = thrust::unique_copy(nosync(), in, in + n, out) - out;
    }
    void cub_unique() {
        finish(cub::DeviceSelect::Unique(ahead, bytes, in, out, a.kept, n, cuda::std::equal_to<T>{},
                                         cuda::stream_ref{stream()}));
    }

    void thrust_copy_if() {
        *a.kept = thrust::copy_if(nosync(), in, in + n, out, at_least<T>{middle}) - out;
    }
    void cub_copy_if() {
        finish(cub::DeviceSelect::If(ahead, bytes, in, out, a.kept, n, at_least<T>{middle},
                                     cuda::stream_ref{stream()}));
    }

    void thrust_remove_if() {
        *a.kept = thrust::remove_if(nosync(), out, out + n, at_least<T>{middle}) - out;
    }
    void cub_remove_if() {
        finish(cub::DeviceSelect::If(ahead, bytes, out, a.kept, n, below<T>{middle},
                                     cuda::stream_ref{stream()}));
    }

    void thrust_inclusive_scan() {
        thrust::inclusive_scan(nosync(), in, in + n, out);
        wait();
    }
    void cub_inclusive_scan() {
        finish(cub::DeviceScan::InclusiveSum(ahead, bytes, in, out, n, stream()));
    }

    void thrust_reduce_by_key() {
        *a.kept = thrust::reduce_by_key(nosync(), in, in + n, values, out, values_out).first - out;
    }
    void cub_reduce_by_key() {
        finish(cub::DeviceReduce::ReduceByKey(ahead, bytes, in, out, values, values_out, a.kept,
                                              cuda::std::plus<T>{}, n, stream()));
    }

    /* Its counters have 32 bits, which is CUB's fastest way. */
    void cub_histogram() {
        using level = decltype(T{} + 0);
        finish(cub::DeviceHistogram::HistogramEven(ahead, bytes, in, a.indices_out, a.parts + 1,
                                                   level{0}, static_cast<level>(a.limit), n,
                                                   stream()));
    }

    void cub_segmented_reduce() {
        finish(cub::DeviceSegmentedReduce::Sum(ahead, bytes, in, out, a.parts, a.indices,
                                               a.indices + 1, stream()));
    }

    void groups_by_atomics() {
        auto policy = nosync();
        thrust::fill_n(policy, out, a.parts, T{});
        thrust::for_each_n(policy, indices(), n, add_to_group<T>{a.indices, in, out});
        wait();
    }
    void groups_by_sorting() {
        auto policy = nosync();
        auto keys = temporary<int>(n);
        auto moved = temporary<T>(n);
        auto groups = temporary<int>(a.parts);
        auto totals = temporary<T>(a.parts);
        thrust::copy_n(policy, a.indices, n, keys.begin());
        thrust::copy_n(policy, in, n, moved.begin());
        thrust::fill_n(policy, out, a.parts, T{});
        thrust::sort_by_key(policy, keys.begin(), keys.end(), moved.begin());
        auto ends = thrust::reduce_by_key(policy, keys.begin(), keys.end(), moved.begin(),
                                          groups.begin(), totals.begin());
        thrust::scatter(policy, totals.begin(), ends.second, groups.begin(), out);
        wait();
    }
};

template <class T> constexpr number number_of = UINT8;
template <> constexpr number number_of<int16_t> = INT16;
template <> constexpr number number_of<int32_t> = INT32;
template <> constexpr number number_of<int64_t> = INT64;
template <> constexpr number number_of<float> = FLOAT;
template <> constexpr number number_of<double> = DOUBLE;

/* Calls `member` on the calls<T> that the job's type names. It is compiled for `Types` only. */
template <class... Types, class F> const char *dispatch(const void *job, F member) try {
    const auto &a = *static_cast<const arguments *>(job);
    const bool found = ((a.type == number_of<Types> && (member(calls<Types>{a}), true)) || ...);
    return found ? nullptr : "the peer is not compiled for this type";
} catch (const std::exception &error) {
    return keep_message(error);
}

} // namespace

#define RUN(member, ...) \
    [](const void *job) { return dispatch<__VA_ARGS__>(job, [](auto c) { c.member(); }); }
#define USUAL_TYPES int16_t, int64_t, float
#define THRUST_AND_CUB(call)      \
    const peer call##_peers[] = { \
        {"Thrust", RUN(thrust_##call, USUAL_TYPES)}, {"CUB", RUN(cub_##call, USUAL_TYPES)}, {}}

// NOLINTBEGIN(bugprone-throwing-static-initialization): they only take the addresses of lambdas.
THRUST_AND_CUB(sort);
THRUST_AND_CUB(sort_by_key);
THRUST_AND_CUB(merge);
THRUST_AND_CUB(lower_bound);
THRUST_AND_CUB(unique);
THRUST_AND_CUB(copy_if);
THRUST_AND_CUB(remove_if);
THRUST_AND_CUB(inclusive_scan);
THRUST_AND_CUB(reduce_by_key);
const peer histogram_peers[] = {{"CUB", RUN(cub_histogram, USUAL_TYPES)}, {}};
const peer top_k_peers[] = {{"CUB, unsorted", RUN(cub_top_k, int64_t, float)}, {}};
const peer top_k_indices_peers[] = {{"CUB, unsorted", RUN(cub_top_k_indices, int64_t, float)}, {}};
const peer segmented_reduce_peers[] = {{"CUB", RUN(cub_segmented_reduce, uint8_t, int32_t, double)},
                                       {}};
const peer reduce_by_group_peers[] = {{"Thrust, atomics", RUN(groups_by_atomics, int32_t, float)},
                                      {"Thrust, sorting", RUN(groups_by_sorting, int32_t, float)},
                                      {}};
// NOLINTEND(bugprone-throwing-static-initialization)
