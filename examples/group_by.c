/*
 * SELECT shop, SUM(amount) FROM sales WHERE amount > 50 GROUP BY shop ORDER BY 2 DESC LIMIT 3.
 * The filter and the totals are one pass over the table, and only the last copy waits.
 */
#include <inttypes.h>

#include "check.h"

WEIR_ENUM(sizes, ROWS = 400000, SHOPS = 5, BEST = 3)
WEIR_STRUCT(table, int *shops, *amounts;)

WEIR_OPERATOR(make_row, void, (int row), (table sales;), state->sales.shops[row] = row * 7 % SHOPS;
              state->sales.amounts[row] = row % 101;)

/* A computed input. A row that fails the filter gets a key that is in no group. */
WEIR_OPERATOR(shop_if_above, int, (int row), (table sales; int limit;),
              return state->sales.amounts[row] > state->limit ? state->sales.shops[row] : -1;)

int main(void) {
    weir_policy queued = weir_exec_policy_nosync(NULL, NULL);
    table sales;
    int64_t *totals = NULL;
    int64_t *best = NULL; /* The best totals, and then their shops. */
    check(weir_new(queued, &sales.shops, ROWS));
    check(weir_new(queued, &sales.amounts, ROWS));
    check(weir_new(queued, &totals, SHOPS));
    check(weir_new(queued, &best, (size_t)2 * BEST));
    check(weir_for_each_index(queued, ROWS, WEIR_OP(make_row, sales)));

    check(weir_reduce_by_group(queued, WEIR_OP(shop_if_above, sales, 50), sales.amounts, ROWS,
                               totals, SHOPS, WEIR_PLUS, 0));
    check(weir_top_k(queued, totals, SHOPS, BEST, best, best + BEST, WEIR_DESCENDING));

    int64_t found[2 * BEST];
    check(weir_copy(WEIR_DEFAULT_POLICY, best, (size_t)2 * BEST, found));
    for (int i = 0; i < BEST; i++) {
        printf("shop %" PRId64 ": %" PRId64 "\n", found[BEST + i], found[i]);
    }
    check(weir_delete(queued, sales.shops, ROWS));
    check(weir_delete(queued, sales.amounts, ROWS));
    check(weir_delete(queued, totals, SHOPS));
    check(weir_delete(queued, best, (size_t)2 * BEST));
    return 0;
}
