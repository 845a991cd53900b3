/* benchmarks/whole/cg.c, with Thrust and CUB. */
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/copy.h>
#include <thrust/fill.h>
#include <thrust/for_each.h>
#include <thrust/inner_product.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/tabulate.h>
#include <thrust/transform.h>

#include "benchmarks/peers/thrust_setting.hpp"
#include "benchmarks/whole/jobs.h"

using namespace peers;

namespace {

struct product {
    csr a;
    const double *p;
    __host__ __device__ double operator()(int j) const {
        return a.values[j] * p[a.columns[j]];
    }
};

/* These two set q to A p. */
void multiply_by_rows(const linear_system &s, const double *p, double *q) {
    const csr a = s.a;
    thrust::tabulate(nosync(), q, q + s.rows, [=] __host__ __device__(int row) {
        double sum = 0;
        for (int j = a.offsets[row]; j < a.offsets[row + 1]; j++) {
            sum += product{a, p}(j);
        }
        return sum;
    });
}

void multiply_by_segments(const linear_system &s, const double *p, double *q) {
    size_t bytes = scratch_ahead().size();
    check(cub::DeviceSegmentedReduce::Sum(
        scratch_ahead().data(), bytes, thrust::make_transform_iterator(indices(), product{s.a, p}),
        q, s.rows, s.a.offsets, s.a.offsets + 1, stream()));
}

struct vectors {
    rmm::device_uvector<double> r, p, q;
};

/* With x at 0, the residual r and the direction p start as b. */
vectors start(const linear_system &s) {
    auto policy = nosync();
    vectors v = {temporary<double>(s.rows), temporary<double>(s.rows), temporary<double>(s.rows)};
    thrust::fill_n(policy, s.x, s.rows, 0.0);
    thrust::copy_n(policy, s.b, s.rows, v.r.begin());
    thrust::copy_n(policy, s.b, s.rows, v.p.begin());
    return v;
}

/* Thrust hands each dot product to the host. */
void with_thrust(const linear_system &s) {
    auto policy = nosync();
    const int n = s.rows;
    vectors v = start(s);
    double *x = s.x;
    double *r = v.r.data();
    double *p = v.p.data();
    double *q = v.q.data();
    double rr = thrust::inner_product(policy, r, r + n, r, 0.0);
    for (int iteration = 0; iteration < CG_ITERATIONS; iteration++) {
        multiply_by_rows(s, p, q);
        const double alpha = rr / thrust::inner_product(policy, p, p + n, q, 0.0);
        thrust::for_each_n(policy, indices(), s.rows, [=] __device__(int i) {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        });
        const double next_rr = thrust::inner_product(policy, r, r + n, r, 0.0);
        const double beta = next_rr / rr;
        thrust::transform(policy, r, r + n, p, p, [=] __host__ __device__(double ri, double pi) {
            return ri + (beta * pi);
        });
        rr = next_rr;
    }
    wait();
}

void dot(const double *a, const double *b, int count, double *result) {
    size_t bytes = scratch_ahead().size();
    check(cub::DeviceReduce::TransformReduce(
        scratch_ahead().data(), bytes, indices(), result, count, cuda::std::plus<>{},
        [=] __host__ __device__(int i) { return a[i] * b[i]; }, 0.0, stream()));
}

/* CUB leaves each dot product on the device, so nothing waits until the end. */
void with_cub(const linear_system &s, decltype(multiply_by_rows) multiply) {
    auto policy = nosync();
    const int n = s.rows;
    vectors v = start(s);
    auto scalars = temporary<double>(3);
    double *x = s.x;
    double *r = v.r.data();
    double *p = v.p.data();
    double *q = v.q.data();
    double *pq = scalars.data();
    double *rr = pq + 1;
    double *next_rr = pq + 2;
    dot(r, r, s.rows, rr);
    for (int iteration = 0; iteration < CG_ITERATIONS; iteration++) {
        multiply(s, p, q);
        dot(p, q, s.rows, pq);
        thrust::for_each_n(policy, indices(), s.rows, [=] __device__(int i) {
            const double alpha = *rr / *pq;
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        });
        dot(r, r, s.rows, next_rr);
        thrust::transform(policy, r, r + n, p, p, [=] __host__ __device__(double ri, double pi) {
            return ri + (*next_rr / *rr * pi);
        });
        std::swap(rr, next_rr);
    }
    wait();
}

void cub_by_rows(const linear_system &s) {
    with_cub(s, multiply_by_rows);
}

void cub_by_segments(const linear_system &s) {
    with_cub(s, multiply_by_segments);
}

} // namespace

const peer cg_peers[] = {{"Thrust", guarded<with_thrust>},
                         {"CUB, scalars on the device", guarded<cub_by_rows>},
                         {"CUB, segmented reduce", guarded<cub_by_segments>},
                         {}};
