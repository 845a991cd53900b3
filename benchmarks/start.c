/*
 * bench_start [own]
 * Prints the monotonic clock after a process's first allocation, and after its first sum. With
 * `own`, the sum is of squares, by an operator that is compiled or found in the disk cache.
 */
#include "benchmarks/clock.h"
#include "examples/check.h"

WEIR_OPERATOR(square, unsigned, (unsigned x), (), return x * x;)

int main(int argc, [[maybe_unused]] char **argv) {
    enum { COUNT = 1000 };
    bool own = argc > 1;
    weir_policy policy = WEIR_DEFAULT_POLICY;
    int *numbers = NULL;
    int sum = 0;
    check(weir_new(policy, &numbers, COUNT));
    double allocated = seconds();
    check(own ? weir_transform_reduce(policy, numbers, COUNT, WEIR_OP(square), WEIR_PLUS, 0, &sum)
              : weir_reduce(policy, numbers, COUNT, WEIR_PLUS, 0, &sum));
    printf("{\"first allocation\": %f, \"first %s\": %f}\n", allocated,
           own ? "own operator" : "reduce", seconds());
    return 0;
}
