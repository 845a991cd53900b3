/*
 * bench_programs [WORD]...
 * Whole programs with weir, beside the same with Thrust. This file makes their data. race.h says
 * what is printed, and what the words do.
 */
#include <math.h>

#include "benchmarks/scramble.h"
#include "benchmarks/whole/programs.h"
#include "examples/check.h"

static constexpr int SIZES[] = {10'000, 100'000, 1'000'000, 60'000'000};
static constexpr size_t SIZE_COUNT = sizeof SIZES / sizeof *SIZES;
static constexpr int LARGEST = 60'000'000;
static constexpr int ITEMS_IN_AN_ORDER = 4;
/* The sides add doubles in different orders. */
static constexpr double TOLERANCE = 1e-9;

/* Distinct for each order, never negative, and in no sequence. */
WEIR_FUNCTION(key_of, int, (uint32_t order), return (int)((order * 2654435761U) & 0x7FFFFFFF);)

// clang-format off
WEIR_OPERATOR(make_item, void, (int i), (line_items t; int order_count;),
    const line_items *t = &state->t;
    t->order_key[i] = key_of(random_below(state->order_count, i, 1));
    t->ship_date[i] = random_below(2526, i, 2);
    t->quantity[i] = 1 + random_below(50, i, 3);
    t->price[i] = 900 + (0.01 * random_below(10000000, i, 4));
    t->discount[i] = 0.01 * random_below(11, i, 5);
    t->tax[i] = 0.01 * random_below(9, i, 6);
    t->return_flag[i] = (uint8_t)random_below(3, i, 7);
    t->line_status[i] = (uint8_t)random_below(2, i, 8);)

WEIR_OPERATOR(make_order, void, (int i), (orders o;),
    state->o.key[i] = key_of(i);
    state->o.date[i] = random_below(2406, i, 9);)
// clang-format on

static weir_status make_tables(weir_policy policy, const void *job) {
    const query *q = job;
    TRY(weir_for_each_index(policy, q->item_count, WEIR_OP(make_item, q->items, q->order_count)));
    return weir_for_each_index(policy, q->order_count, WEIR_OP(make_order, q->placed));
}

static void race_queries(weir_policy policy) {
    query q = {.groups = races_pinned(Q1_GROUPS * sizeof(q1_sums)),
               .revenue = races_pinned(sizeof(double))};
    check(weir_new(policy, &q.items.order_key, LARGEST));
    check(weir_new(policy, &q.items.ship_date, LARGEST));
    check(weir_new(policy, &q.items.quantity, LARGEST));
    check(weir_new(policy, &q.items.price, LARGEST));
    check(weir_new(policy, &q.items.discount, LARGEST));
    check(weir_new(policy, &q.items.tax, LARGEST));
    check(weir_new(policy, &q.items.return_flag, LARGEST));
    check(weir_new(policy, &q.items.line_status, LARGEST));
    check(weir_new(policy, &q.placed.key, LARGEST / ITEMS_IN_AN_ORDER));
    check(weir_new(policy, &q.placed.date, LARGEST / ITEMS_IN_AN_ORDER));

    output groups = {q.groups, Q1_GROUPS * sizeof(q1_sums) / sizeof(double), sizeof(double),
                     TOLERANCE};
    output revenue = {q.revenue, 1, sizeof(double), TOLERANCE};
    const race queries[] = {
        {.call = "Q1", .ours = q1, .peers = q1_peers, .outputs = {groups}},
        {.call = "Q6", .ours = q6, .peers = q6_peers, .outputs = {revenue}},
        {.call = "sort join", .ours = sort_join, .peers = sort_join_peers, .outputs = {revenue}},
        {.call = "sort join, fused",
         .ours = fused_sort_join,
         .peers = fused_sort_join_peers,
         .outputs = {revenue}},
        {.call = "hash join", .ours = hash_join, .peers = hash_join_peers, .outputs = {revenue}},
    };
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        for (size_t size = 0; size < SIZE_COUNT; size++) {
            q.item_count = SIZES[size];
            q.order_count = q.item_count / ITEMS_IN_AN_ORDER;
            q.slot_bits = ilogb(q.order_count) + 1;
            race r = queries[i];
            r.type = "double";
            r.data = "rows";
            r.count = q.item_count;
            r.job = &q;
            r.make_data = make_tables;
            race_run(&r);
        }
    }
}

/* The seven-point Laplacian of a grid that wraps around, with a heavier diagonal. */
#define STENCIL 7
// clang-format off
WEIR_OPERATOR(make_row, void, (int row), (csr a; double *b; int rows, edge;),
    int edge = state->edge;
    int steps[STENCIL] = {-edge * edge, -edge, -1, 0, 1, edge, edge * edge};
    for (int k = 0; k < STENCIL; k++) {
        state->a.columns[(STENCIL * row) + k] = (row + steps[k] + state->rows) % state->rows;
        state->a.values[(STENCIL * row) + k] = steps[k] == 0 ? 6.1 : -1;
    }
    state->b[row] = 1 + (0.001 * random_below(1000, row, 10));)
// clang-format on

static weir_status make_system(weir_policy policy, const void *job) {
    const linear_system *s = job;
    TRY(weir_sequence(policy, s->a.offsets, s->rows + 1, 0, STENCIL));
    return weir_for_each_index(policy, s->rows,
                               WEIR_OP(make_row, s->a, s->b, s->rows, (int)cbrt(s->rows)));
}

static void race_cg(weir_policy policy) {
    linear_system s = {};
    check(weir_new(policy, &s.a.offsets, (LARGEST / STENCIL) + 1));
    check(weir_new(policy, &s.a.columns, LARGEST));
    check(weir_new(policy, &s.a.values, LARGEST));
    check(weir_new(policy, &s.b, LARGEST / STENCIL));
    check(weir_new(policy, &s.x, LARGEST / STENCIL));
    for (size_t size = 0; size < SIZE_COUNT; size++) {
        s.rows = SIZES[size] / STENCIL;
        s.nonzeros = s.rows * STENCIL;
        race r = {"CG",
                  "double",
                  "nonzeros",
                  SIZES[size],
                  &s,
                  cg_by_segments,
                  cg_peers,
                  .outputs = {{s.x, s.rows, sizeof(double), TOLERANCE}},
                  .make_data = make_system};
        race_run(&r);
        r.call = "CG, a loop for each row";
        r.ours = cg_by_rows;
        race_run(&r);
    }
}

/* Multiples of 2^-24 below 1. Their sums in doubles are exact, so every side's centres are equal.
 */
WEIR_OPERATOR(coordinate, float, (size_t i), (),
              return (float)random_below(1 << 24, i, 11) / (1 << 24);)

static weir_status make_points(weir_policy policy, const void *job) {
    const clustering *c = job;
    return weir_tabulate(policy, (float *)c->points, c->count * sizeof(point) / sizeof(float),
                         WEIR_OP(coordinate));
}

static void race_kmeans(weir_policy policy) {
    clustering c = {};
    check(weir_new(policy, &c.points, LARGEST));
    check(weir_new(policy, &c.centres, CLUSTERS));
    for (size_t size = 0; size < SIZE_COUNT; size++) {
        c.count = SIZES[size];
        race_run(&(race){"k-means", "float", "points", c.count, &c, kmeans, kmeans_peers,
                         .outputs = {{c.centres, CLUSTERS, sizeof(point), 0}},
                         .make_data = make_points});
    }
}

int main(int argc, char **argv) {
    weir_policy policy = races_open(argc, argv);
    race_queries(policy);
    race_cg(policy);
    race_kmeans(policy);
    return races_status();
}
