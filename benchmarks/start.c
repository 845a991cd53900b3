/* Prints the monotonic clock after a process's first allocation, and after its first sum. */
#include "benchmarks/clock.h"
#include "examples/check.h"

int main(void) {
    enum { COUNT = 1000 };
    weir_policy policy = WEIR_DEFAULT_POLICY;
    int *numbers = NULL;
    int sum = 0;
    check(weir_new(policy, &numbers, COUNT));
    double allocated = seconds();
    check(weir_reduce(policy, numbers, COUNT, WEIR_PLUS, 0, &sum));
    printf("{\"first allocation\": %f, \"first reduce\": %f}\n", allocated, seconds());
    return 0;
}
