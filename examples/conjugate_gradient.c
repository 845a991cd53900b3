/*
 * Solves A x = b by conjugate gradients, where A has 4 on its diagonal and -1 beside it. Every
 * scalar stays on the device, so one iteration is captured as a graph and launched again and again.
 */
#include <cuda_runtime_api.h>

#include "check.h"

enum { N = 10000, ITERATIONS = 25 };

WEIR_OPERATOR(times_a, double, (size_t i), (const double *v; size_t n;),
              return (4 * state->v[i]) - (i > 0 ? state->v[i - 1] : 0) -
                     (i + 1 < state->n ? state->v[i + 1] : 0);)

/* x + sign * (top / bottom) * y */
WEIR_OPERATOR(step, double, (double x, double y), (double sign; const double *top, *bottom;),
              return *state->bottom == 0 ? x
                                         : x + (state->sign * *state->top / *state->bottom * y);)

typedef struct solver {
    double *x, *r, *p, *ap;
    double *rr, *next_rr, *pap;
} solver;

static void dot(weir_policy policy, const double *a, const double *b, double *result) {
    check(weir_transform_reduce2_into(policy, a, b, N, WEIR_MULTIPLIES, WEIR_PLUS, 0, result));
}

static void iterate(weir_policy policy, const solver *s) {
    check(weir_tabulate(policy, s->ap, N, WEIR_OP(times_a, s->p, N)));
    dot(policy, s->p, s->ap, s->pap);
    check(weir_transform2(policy, s->x, s->p, N, s->x, WEIR_OP(step, 1, s->rr, s->pap)));
    check(weir_transform2(policy, s->r, s->ap, N, s->r, WEIR_OP(step, -1, s->rr, s->pap)));
    dot(policy, s->r, s->r, s->next_rr);
    check(weir_transform2(policy, s->r, s->p, N, s->p, WEIR_OP(step, 1, s->next_rr, s->rr)));
    check(weir_copy(policy, s->next_rr, 1, s->rr));
}

static void check_cuda(cudaError_t error) {
    check(error == cudaSuccess ? WEIR_OK
                               : weir_fail(WEIR_DRIVER_ERROR, "%s", cudaGetErrorString(error)));
}

static void iterate_as_a_graph(weir_policy policy, const solver *s) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    check_cuda(cudaStreamBeginCapture(policy.stream, cudaStreamCaptureModeGlobal));
    iterate(policy, s);
    check_cuda(cudaStreamEndCapture(policy.stream, &graph));
    check_cuda(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < ITERATIONS; i++) {
        check_cuda(cudaGraphLaunch(executable, policy.stream));
    }
    check_cuda(cudaGraphExecDestroy(executable));
    check_cuda(cudaGraphDestroy(graph));
}

int main(void) {
    weir_stream stream = NULL;
    weir_backend backend = WEIR_BACKEND_CUDA;
    check(weir_get_backend(&backend));
    check(weir_stream_create(&stream));
    weir_policy policy = weir_exec_policy_nosync(stream, NULL);

    const size_t n = N;
    double *all = NULL;
    check(weir_new(policy, &all, (4 * n) + 3));
    solver s = {all,           all + n,           all + (2 * n),    all + (3 * n),
                all + (4 * n), all + (4 * n) + 1, all + (4 * n) + 2};
    check(weir_fill(policy, s.x, n, 0));
    check(weir_fill(policy, s.r, 2 * n, 1)); /* With x at 0, r and p start as b: all ones. */
    dot(policy, s.r, s.r, s.rr);

    if (backend == WEIR_BACKEND_CUDA) {
        iterate_as_a_graph(policy, &s);
    }
    for (int i = 0; backend == WEIR_BACKEND_HOST && i < ITERATIONS; i++) {
        iterate(policy, &s); /* The host back end has no graphs. */
    }

    double range[2];
    check(weir_tabulate(policy, s.ap, n, WEIR_OP(times_a, s.x, n)));
    check(weir_minmax(policy, s.ap, n, range));
    printf("A x lies between %.9f and %.9f\n", range[0], range[1]);
    check(weir_delete(policy, all, (4 * n) + 3));
    check(weir_stream_destroy(stream));
    return 0;
}
