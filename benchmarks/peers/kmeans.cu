/* benchmarks/whole/kmeans.c, with Thrust. */
#include <algorithm>
#include <cmath>

#include <thrust/copy.h>
#include <thrust/fill.h>
#include <thrust/for_each.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "benchmarks/peers/thrust_setting.hpp"
#include "benchmarks/whole/jobs.h"

using namespace peers;

namespace {

struct nearest {
    const point *centres;
    __host__ __device__ uint8_t operator()(point p) const {
        int best = 0;
        float least = INFINITY;
        for (int k = 0; k < CLUSTERS; k++) {
            const point c = centres[k];
            const point d = {p.x - c.x, p.y - c.y, p.z - c.z, p.w - c.w};
            const float square = fmaf(d.x, d.x, fmaf(d.y, d.y, fmaf(d.z, d.z, d.w * d.w)));
            if (square < least) {
                least = square;
                best = k;
            }
        }
        return static_cast<uint8_t>(best);
    }
};

struct add_sums {
    __host__ __device__ point_sums operator()(const point_sums &a, const point_sums &b) const {
        return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w, a.points + b.points};
    }
};

__device__ point mean(const point_sums &s) {
    return {static_cast<float>(s.x / s.points), static_cast<float>(s.y / s.points),
            static_cast<float>(s.z / s.points), static_cast<float>(s.w / s.points)};
}

void by_sorting(const clustering &c) {
    auto policy = nosync();
    auto labels = temporary<uint8_t>(c.count);
    auto order = temporary<int>(c.count);
    auto clusters = temporary<uint8_t>(CLUSTERS);
    auto sums = temporary<point_sums>(CLUSTERS);
    auto as_sums = [c] __host__ __device__(int i) {
        const point p = c.points[i];
        return point_sums{p.x, p.y, p.z, p.w, 1};
    };
    auto move_centre = [c, cluster = clusters.data(), sum = sums.data()] __device__(int i) {
        c.centres[cluster[i]] = mean(sum[i]);
    };
    thrust::copy_n(policy, c.points, CLUSTERS, c.centres);
    for (int iteration = 0; iteration < KMEANS_ITERATIONS; iteration++) {
        thrust::transform(policy, c.points, c.points + c.count, labels.begin(), nearest{c.centres});
        thrust::sequence(policy, order.begin(), order.end());
        thrust::sort_by_key(policy, labels.begin(), labels.end(), order.begin());
        auto ends = thrust::reduce_by_key(policy, labels.begin(), labels.end(),
                                          thrust::make_transform_iterator(order.begin(), as_sums),
                                          clusters.begin(), sums.begin(), cuda::std::equal_to<>{},
                                          add_sums{});
        thrust::for_each_n(policy, indices(), ends.first - clusters.begin(), move_centre);
    }
    wait();
}

/* Atomics on one address take turns, so the points are spread over copies of the sums. */
void by_atomics(const clustering &c) {
    auto policy = nosync();
    const int copies = std::clamp(c.count / 4096, 1, 64);
    auto all_sums = temporary<point_sums>(size_t{CLUSTERS} * copies);
    point_sums *sums = all_sums.data();
    auto add_point = [=] __device__(int i) {
        const point p = c.points[i];
        point_sums &sum = sums[(i % copies * CLUSTERS) + nearest{c.centres}(p)];
        atomicAdd(&sum.x, p.x);
        atomicAdd(&sum.y, p.y);
        atomicAdd(&sum.z, p.z);
        atomicAdd(&sum.w, p.w);
        atomicAdd(&sum.points, 1.0);
    };
    auto move_centre = [=] __device__(int k) {
        point_sums total = {};
        for (int copy = 0; copy < copies; copy++) {
            total = add_sums{}(total, sums[(copy * CLUSTERS) + k]);
        }
        if (total.points > 0) {
            c.centres[k] = mean(total);
        }
    };
    thrust::copy_n(policy, c.points, CLUSTERS, c.centres);
    for (int iteration = 0; iteration < KMEANS_ITERATIONS; iteration++) {
        thrust::fill(policy, all_sums.begin(), all_sums.end(), point_sums{});
        thrust::for_each_n(policy, indices(), c.count, add_point);
        thrust::for_each_n(policy, indices(), CLUSTERS, move_centre);
    }
    wait();
}

} // namespace

const peer kmeans_peers[] = {
    {"Thrust", guarded<by_sorting>}, {"Thrust, atomics", guarded<by_atomics>}, {}};
