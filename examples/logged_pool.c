/* An application's pool under a logger, with a waiting and a no-sync policy on two streams. */
#include <inttypes.h>

#include "check.h"

enum { COUNT = 1 << 20 };

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "alloc.csv";
    weir_resource *pool = NULL;
    weir_resource *logged = NULL;
    check(weir_pool_create(NULL, &(weir_pool_options){.max_bytes = 1 << 30}, &pool));
    check(weir_logging_create(pool, &(weir_logging_options){.path = path}, &logged));

    weir_stream one = NULL;
    weir_stream two = NULL;
    check(weir_stream_create(&one));
    check(weir_stream_create(&two));
    weir_policy waiting = weir_exec_policy(one, logged);
    weir_policy nosync = weir_exec_policy_nosync(two, logged);

    /* These calls only queue work, and the result stays on the device. */
    int *odd = NULL;
    int64_t *odd_total = NULL;
    check(weir_new(nosync, &odd, COUNT));
    check(weir_new(nosync, &odd_total, 1));
    check(weir_sequence(nosync, odd, COUNT, 1, 2));
    check(weir_reduce_into(nosync, odd, COUNT, WEIR_PLUS, 0, odd_total));
    check(weir_delete(nosync, odd, COUNT));

    /* Meanwhile each of these is done when it returns. */
    int *all = NULL;
    int64_t sum = 0;
    check(weir_new(waiting, &all, COUNT));
    check(weir_sequence(waiting, all, COUNT, 0, 1));
    check(weir_reduce(waiting, all, COUNT, WEIR_PLUS, 0, &sum));
    check(weir_delete(waiting, all, COUNT));
    printf("stream %p, waiting: %" PRId64 "\n", (void *)one, sum);

    check(weir_get(nosync, odd_total, 0, &sum));
    check(weir_delete(nosync, odd_total, 1));
    printf("stream %p, no-sync: %" PRId64 "\n", (void *)two, sum);

    check(weir_stream_destroy(one));
    check(weir_stream_destroy(two));
    check(weir_release(pool));
    check(weir_release(logged));
    printf("%s shows each reduce's scratch memory on its stream\n", path);
    return 0;
}
