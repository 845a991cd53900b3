/* Lloyd's k-means on points of four floats. */
#include <math.h>

#include "benchmarks/whole/programs.h"

// clang-format off
WEIR_OPERATOR(nearest, int, (int i), (const point *points, *centres;),
    point p = state->points[i];
    int best = 0;
    float least = INFINITY;
    for (int k = 0; k < CLUSTERS; k++) {
        point c = state->centres[k];
        point d = {p.x - c.x, p.y - c.y, p.z - c.z, p.w - c.w};
        float square = fmaf(d.x, d.x, fmaf(d.y, d.y, fmaf(d.z, d.z, d.w * d.w)));
        if (square < least) {
            least = square;
            best = k;
        }
    }
    return best;)

WEIR_OPERATOR(as_sums, point_sums, (int i), (const point *points;),
    point p = state->points[i];
    point_sums sums = {p.x, p.y, p.z, p.w, 1};
    return sums;)

WEIR_OPERATOR(add_sums, point_sums, (point_sums a, point_sums b), (),
    point_sums sums = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w, a.points + b.points};
    return sums;)

WEIR_OPERATOR(move_centre, void, (int k), (point *centres; const point_sums *sums;),
    point_sums s = state->sums[k];
    if (s.points > 0) {
        point mean = {(float)(s.x / s.points), (float)(s.y / s.points), (float)(s.z / s.points),
                      (float)(s.w / s.points)};
        state->centres[k] = mean;
    })
// clang-format on

weir_status kmeans(weir_policy policy, const void *job) {
    const clustering *c = job;
    weir_policy queued = nosync(policy);
    point_sums *sums = nullptr;
    TRY(weir_new(queued, &sums, CLUSTERS));
    TRY(weir_copy(queued, c->points, CLUSTERS, c->centres));
    for (int iteration = 0; iteration < KMEANS_ITERATIONS; iteration++) {
        TRY(weir_reduce_by_group(queued, WEIR_OP(nearest, c->points, c->centres),
                                 WEIR_OP(as_sums, c->points), c->count, sums, CLUSTERS,
                                 WEIR_OP(add_sums), ((point_sums){})));
        TRY(weir_for_each_index(queued, CLUSTERS, WEIR_OP(move_centre, c->centres, sums)));
    }
    TRY(weir_delete(queued, sums, CLUSTERS));
    return weir_policy_wait(queued);
}
