/*
 * SELECT shop, SUM(amount) FROM sales WHERE amount > 50 GROUP BY shop, with a part of the table on
 * each of four streams. Counts stay on the device, so nothing waits until the parts are done.
 */
#include <inttypes.h>

#include "check.h"

enum { PARTS = 4, ROWS = 100000 };

#define SHOPS 5 /* An operator sees macros, and not enumerators. */

WEIR_OPERATOR(shop_of, int, (size_t row), (size_t first;),
              return (int)((state->first + row) * 7 % SHOPS);)
WEIR_OPERATOR(amount_of, int64_t, (size_t row), (size_t first;),
              return (int64_t)((state->first + row) % 101);)
WEIR_OPERATOR(above, bool, (int64_t x), (int64_t limit;), return x > state->limit;)

/* Leaves one part's shops and totals in `shops_out` and `totals`. `counts` has room for two. */
static void group_part(weir_policy policy, size_t first, int *shops_out, int64_t *totals,
                       size_t *counts) {
    int *shops = NULL;
    int64_t *amounts = NULL;
    check(weir_new(policy, &shops, ROWS));
    check(weir_new(policy, &amounts, ROWS));
    check(weir_tabulate(policy, shops, ROWS, WEIR_OP(shop_of, first)));
    check(weir_tabulate(policy, amounts, ROWS, WEIR_OP(amount_of, first)));

    check(
        weir_copy_if_stencil_into(policy, shops, amounts, ROWS, shops, WEIR_OP(above, 50), counts));
    check(weir_copy_if_into(policy, amounts, ROWS, amounts, WEIR_OP(above, 50), counts));
    weir_policy kept = weir_bounded(policy, counts);
    check(weir_sort_by_key(kept, shops, amounts, ROWS, WEIR_ASCENDING));
    check(weir_reduce_by_key_into(kept, shops, amounts, ROWS, shops_out, totals, WEIR_EQUAL,
                                  WEIR_PLUS, counts + 1));

    check(weir_delete(policy, shops, ROWS));
    check(weir_delete(policy, amounts, ROWS));
}

int main(void) {
    enum { PLACES = PARTS * SHOPS };
    weir_policy waiting = WEIR_DEFAULT_POLICY;
    WEIR_VECTOR(int) shops = {0};
    WEIR_VECTOR(int64_t) totals = {0};
    WEIR_VECTOR(size_t) counts = {0};
    /* A place that no part fills adds nothing, to shop 0. */
    check(weir_vector_resize(waiting, &shops, PLACES + SHOPS, NULL));
    check(weir_vector_resize(waiting, &totals, PLACES + SHOPS, NULL));
    check(weir_vector_resize(waiting, &counts, (size_t)2 * PARTS, NULL));

    weir_stream streams[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        check(weir_stream_create(&streams[i]));
        group_part(weir_exec_policy_nosync(streams[i], NULL), i * ROWS, shops.data + (i * SHOPS),
                   totals.data + (i * SHOPS), counts.data + (2 * i));
    }
    for (size_t i = 0; i < PARTS; i++) {
        check(weir_stream_wait(streams[i]));
        check(weir_stream_destroy(streams[i]));
    }

    size_t groups = 0;
    int shop[SHOPS];
    int64_t total[SHOPS];
    check(weir_sort_by_key(waiting, shops.data, totals.data, PLACES, WEIR_ASCENDING));
    check(weir_reduce_by_key(waiting, shops.data, totals.data, PLACES, shops.data + PLACES,
                             totals.data + PLACES, WEIR_EQUAL, WEIR_PLUS, &groups));
    check(weir_copy(waiting, shops.data + PLACES, groups, shop));
    check(weir_copy(waiting, totals.data + PLACES, groups, total));
    for (size_t i = 0; i < groups; i++) {
        printf("shop %d: %" PRId64 "\n", shop[i], total[i]);
    }
    check(weir_vector_destroy(&shops));
    check(weir_vector_destroy(&totals));
    check(weir_vector_destroy(&counts));
    return 0;
}
