/* benchmarks/whole/queries.c, with Thrust and CUB. */
#include <algorithm>

#include <cub/device/device_reduce.cuh>
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/for_each.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include "benchmarks/peers/thrust_setting.hpp"
#include "benchmarks/whole/jobs.h"

using namespace peers;

namespace {

__host__ __device__ double discounted(const line_items &t, int i) {
    return t.price[i] * (1 - t.discount[i]);
}

struct q1_row {
    line_items t;
    __host__ __device__ q1_sums operator()(int i) const {
        const double net = discounted(t, i);
        return {t.quantity[i], t.price[i], net, net * (1 + t.tax[i]), t.discount[i], 1};
    }
};

struct q1_group {
    line_items t;
    __host__ __device__ uint8_t operator()(int i) const {
        return static_cast<uint8_t>((2 * t.return_flag[i]) + t.line_status[i]);
    }
};

struct all_groups {
    q1_sums of[Q1_GROUPS];
};

struct add_sums {
    __host__ __device__ q1_sums operator()(const q1_sums &a, const q1_sums &b) const {
        return {a.quantity + b.quantity, a.price + b.price,       a.discounted + b.discounted,
                a.charge + b.charge,     a.discount + b.discount, a.rows + b.rows};
    }
    __host__ __device__ all_groups operator()(all_groups a, const all_groups &b) const {
        for (int g = 0; g < Q1_GROUPS; g++) {
            a.of[g] = (*this)(a.of[g], b.of[g]);
        }
        return a;
    }
};

struct before {
    int day;
    __host__ __device__ bool operator()(int date) const {
        return date < day;
    }
};

/* Every group has rows, so the totals come out at their groups' places. */
void q1_by_sorting(const query &q) {
    auto policy = nosync();
    auto rows = temporary<int>(q.item_count);
    int *end = thrust::copy_if(policy, indices(), indices() + q.item_count, q.items.ship_date,
                               rows.begin(), before{Q1_LAST_DAY + 1});
    auto keys = temporary<uint8_t>(end - rows.begin());
    thrust::transform(policy, rows.begin(), end, keys.begin(), q1_group{q.items});
    thrust::sort_by_key(policy, keys.begin(), keys.end(), rows.begin());
    thrust::reduce_by_key(policy, keys.begin(), keys.end(),
                          thrust::make_transform_iterator(rows.begin(), q1_row{q.items}),
                          thrust::make_discard_iterator(), q.groups, cuda::std::equal_to<>{},
                          add_sums{});
}

void q1_in_one_pass(const query &q) {
    const line_items t = q.items;
    auto spread = [=] __host__ __device__(int i) {
        const int group = t.ship_date[i] <= Q1_LAST_DAY ? q1_group{t}(i) : -1;
        const q1_sums row = q1_row{t}(i);
        all_groups sums;
        for (int g = 0; g < Q1_GROUPS; g++) {
            sums.of[g] = g == group ? row : q1_sums{};
        }
        return sums;
    };
    const all_groups sums = thrust::transform_reduce(nosync(), indices(), indices() + q.item_count,
                                                     spread, all_groups{}, add_sums{});
    std::copy_n(sums.of, Q1_GROUPS, q.groups);
}

template <class F> void add_up(const query &q, F revenue) {
    *q.revenue = thrust::transform_reduce(nosync(), indices(), indices() + q.item_count, revenue,
                                          0.0, cuda::std::plus<>{});
}

struct q6_revenue {
    line_items t;
    __host__ __device__ double operator()(int i) const {
        const bool wanted = t.ship_date[i] >= Q6_FIRST_DAY && t.ship_date[i] < Q6_END_DAY &&
                            t.discount[i] > 0.045 && t.discount[i] < 0.075 && t.quantity[i] < 24;
        return wanted ? t.price[i] * t.discount[i] : 0;
    }
};

void q6(const query &q) {
    add_up(q, q6_revenue{q.items});
}

void q6_by_cub(const query &q) {
    size_t bytes = scratch_ahead().size();
    check(cub::DeviceReduce::TransformReduce(scratch_ahead().data(), bytes, indices(), q.revenue,
                                             q.item_count, cuda::std::plus<>{}, q6_revenue{q.items},
                                             0.0, stream()));
    wait();
}

/* Writes the early orders' keys, sorted, and returns how many there are. */
int sort_early_keys(const query &q, int *keys) {
    auto policy = nosync();
    int *end = thrust::copy_if(policy, q.placed.key, q.placed.key + q.order_count, q.placed.date,
                               keys, before{JOIN_END_DAY});
    thrust::sort(policy, keys, end);
    return static_cast<int>(end - keys);
}

void sort_join(const query &q) {
    auto sorted = temporary<int>(q.order_count);
    const int *keys = sorted.data();
    const int count = sort_early_keys(q, sorted.data());
    auto places = temporary<int>(q.item_count);
    const int *place = places.data();
    const line_items t = q.items;
    thrust::lower_bound(nosync(), keys, keys + count, t.order_key, t.order_key + q.item_count,
                        places.begin());
    add_up(q, [=] __host__ __device__(int i) {
        return place[i] < count && keys[place[i]] == t.order_key[i] ? discounted(t, i) : 0;
    });
}

void fused_sort_join(const query &q) {
    auto sorted = temporary<int>(q.order_count);
    const int *keys = sorted.data();
    const int *end = keys + sort_early_keys(q, sorted.data());
    const line_items t = q.items;
    add_up(q, [=] __host__ __device__(int i) {
        return thrust::binary_search(thrust::seq, keys, end, t.order_key[i]) ? discounted(t, i) : 0;
    });
}

void hash_join(const query &q) {
    auto policy = nosync();
    const int bits = q.slot_bits;
    const uint32_t mask = (1U << bits) - 1;
    auto table = temporary<int>(size_t{1} << bits);
    int *slots = table.data();
    thrust::fill(policy, table.begin(), table.end(), EMPTY_SLOT);
    thrust::for_each_n(policy, indices(), q.order_count, [=, o = q.placed] __device__(int i) {
        if (o.date[i] < JOIN_END_DAY) {
            const int key = o.key[i];
            uint32_t at = FIRST_SLOT(key, bits);
            while (atomicCAS(slots + at, EMPTY_SLOT, key) != EMPTY_SLOT) {
                at = (at + 1) & mask;
            }
        }
    });
    const line_items t = q.items;
    add_up(q, [=] __host__ __device__(int i) {
        const int key = t.order_key[i];
        for (uint32_t at = FIRST_SLOT(key, bits); slots[at] != EMPTY_SLOT; at = (at + 1) & mask) {
            if (slots[at] == key) {
                return discounted(t, i);
            }
        }
        return 0.0;
    });
}

} // namespace

const peer q1_peers[] = {{"Thrust", guarded<q1_by_sorting>},
                         {"Thrust, one transform_reduce", guarded<q1_in_one_pass>},
                         {}};
const peer q6_peers[] = {{"Thrust", guarded<q6>}, {"CUB", guarded<q6_by_cub>}, {}};
const peer sort_join_peers[] = {{"Thrust", guarded<sort_join>}, {}};
const peer fused_sort_join_peers[] = {{"Thrust", guarded<fused_sort_join>}, {}};
const peer hash_join_peers[] = {{"Thrust", guarded<hash_join>}, {}};
