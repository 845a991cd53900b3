/* Conjugate gradients on a sparse matrix. Scalars stay on the device, so only the end waits. */
#include "benchmarks/whole/programs.h"

WEIR_OPERATOR(product, double, (int j), (csr a; const double *p;),
              return state->a.values[j] * state->p[state->a.columns[j]];)

// clang-format off
WEIR_OPERATOR(row_product, double, (int row), (csr a; const double *p;),
    double sum = 0;
    for (int j = state->a.offsets[row]; j < state->a.offsets[row + 1]; j++) {
        sum += state->a.values[j] * state->p[state->a.columns[j]];
    }
    return sum;)

WEIR_OPERATOR(advance, void, (int i), (double *x, *r; const double *p, *q, *rr, *pq;),
    double alpha = *state->rr / *state->pq;
    state->x[i] += alpha * state->p[i];
    state->r[i] -= alpha * state->q[i];)
// clang-format on

WEIR_OPERATOR(next_direction, double, (double r, double p), (const double *next_rr, *rr;),
              return r + (*state->next_rr / *state->rr * p);)

/* Sets q to A p. */
typedef weir_status multiply(weir_policy policy, const linear_system *s, const double *p,
                             double *q);

static weir_status by_segments(weir_policy policy, const linear_system *s, const double *p,
                               double *q) {
    return weir_segmented_reduce(policy, WEIR_OP(product, s->a, p), s->nonzeros, s->a.offsets,
                                 s->rows, q, WEIR_PLUS, 0);
}

static weir_status by_rows(weir_policy policy, const linear_system *s, const double *p, double *q) {
    return weir_tabulate(policy, q, s->rows, WEIR_OP(row_product, s->a, p));
}

static weir_status dot(weir_policy policy, const double *a, const double *b, size_t n,
                       double *result) {
    return weir_transform_reduce2_into(policy, a, b, n, WEIR_MULTIPLIES, WEIR_PLUS, 0, result);
}

static weir_status solve(weir_policy policy, const linear_system *s, multiply *times_a) {
    size_t n = s->rows;
    double *r = nullptr;
    double *p = nullptr;
    double *q = nullptr;
    double *scalars = nullptr;
    TRY(weir_new(policy, &r, n));
    TRY(weir_new(policy, &p, n));
    TRY(weir_new(policy, &q, n));
    TRY(weir_new(policy, &scalars, 3));

    /* With x at 0, the residual r and the direction p start as b. */
    TRY(weir_fill(policy, s->x, n, 0));
    TRY(weir_copy(policy, s->b, n, r));
    TRY(weir_copy(policy, s->b, n, p));
    TRY(dot(policy, r, r, n, &scalars[0]));
    for (int iteration = 0; iteration < CG_ITERATIONS; iteration++) {
        double *rr = &scalars[iteration % 2];
        double *next_rr = &scalars[(iteration + 1) % 2];
        double *pq = &scalars[2];
        TRY(times_a(policy, s, p, q));
        TRY(dot(policy, p, q, n, pq));
        TRY(weir_for_each_index(policy, n, WEIR_OP(advance, s->x, r, p, q, rr, pq)));
        TRY(dot(policy, r, r, n, next_rr));
        TRY(weir_transform2(policy, r, p, n, p, WEIR_OP(next_direction, next_rr, rr)));
    }

    TRY(weir_delete(policy, scalars, 3));
    TRY(weir_delete(policy, q, n));
    TRY(weir_delete(policy, p, n));
    TRY(weir_delete(policy, r, n));
    return weir_policy_wait(policy);
}

weir_status cg_by_segments(weir_policy policy, const void *job) {
    return solve(nosync(policy), job, by_segments);
}

weir_status cg_by_rows(weir_policy policy, const void *job) {
    return solve(nosync(policy), job, by_rows);
}
