/* Device pointers: C's own arithmetic, with no way to touch device memory by accident. */
#include "check.h"

int main(void) {
    weir_policy policy = WEIR_DEFAULT_POLICY;

    weir_dev_int *first = NULL;
    check(weir_new(policy, &first, 10));
    weir_dev_int *last = first + 10;
    size_t count = (size_t)(last - first);
    printf("count: %zu\n", count);

    check(weir_sequence(policy, first, count, 0, 1));
    int host[10];
    check(weir_copy(policy, first, count, host));
    printf("values:");
    for (size_t i = 0; i < count; i++) {
        printf(" %d", host[i]);
    }

    int sum = 0;
    check(weir_reduce(policy, first, count, WEIR_PLUS, 0, &sum));
    printf("\nsum: %d\n", sum);

    /* `first[2] = first[0] + first[1]` does not compile. Each access is a call. */
    int a = 0;
    int b = 0;
    int c = 0;
    check(weir_get(policy, first, 0, &a));
    check(weir_get(policy, first, 1, &b));
    check(weir_set(policy, first, 2, &(int){a + b}));
    check(weir_get(policy, first, 2, &c));
    printf("d[2] = d[0] + d[1] = %d\n", c);

    int *raw = weir_raw(first); /* For kernels and libraries. */
    printf("to raw and back: %s\n", weir_device_cast(raw) == first ? "the same" : "another");

    check(weir_delete(policy, first, count));
    return 0;
}
