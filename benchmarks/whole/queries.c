/* TPC-H's queries 1 and 6, and the revenue of early orders by three kinds of join. */
#include "benchmarks/whole/programs.h"

WEIR_FUNCTION(discounted, double, (const line_items *t, int i),
              return t->price[i] * (1 - t->discount[i]);)

/* A row that shipped too late is in no group. */
WEIR_OPERATOR(q1_group, int, (int i), (line_items t;), const line_items *t = &state->t;
              return t->ship_date[i] <= Q1_LAST_DAY ? (2 * t->return_flag[i]) + t->line_status[i]
                                                    : -1;)

// clang-format off
WEIR_OPERATOR(q1_row, q1_sums, (int i), (line_items t;),
    const line_items *t = &state->t;
    double net = discounted(t, i);
    q1_sums row = {t->quantity[i], t->price[i], net, net * (1 + t->tax[i]), t->discount[i], 1};
    return row;)

WEIR_OPERATOR(add_sums, q1_sums, (q1_sums a, q1_sums b), (),
    q1_sums sums = {a.quantity + b.quantity, a.price + b.price, a.discounted + b.discounted,
                    a.charge + b.charge, a.discount + b.discount, a.rows + b.rows};
    return sums;)
// clang-format on

weir_status q1(weir_policy policy, const void *job) {
    const query *q = job;
    return weir_reduce_by_group(policy, WEIR_OP(q1_group, q->items), WEIR_OP(q1_row, q->items),
                                q->item_count, q->groups, Q1_GROUPS, WEIR_OP(add_sums),
                                ((q1_sums){}));
}

// clang-format off
WEIR_OPERATOR(q6_revenue, double, (int i), (line_items t;),
    const line_items *t = &state->t;
    bool wanted = t->ship_date[i] >= Q6_FIRST_DAY && t->ship_date[i] < Q6_END_DAY &&
                  t->discount[i] > 0.045 && t->discount[i] < 0.075 && t->quantity[i] < 24;
    return wanted ? t->price[i] * t->discount[i] : 0;)
// clang-format on

static weir_status add_up(weir_policy policy, const query *q, weir_op revenue) {
    return weir_reduce(policy, revenue, q->item_count, WEIR_PLUS, 0, q->revenue);
}

weir_status q6(weir_policy policy, const void *job) {
    const query *q = job;
    return add_up(policy, q, WEIR_OP(q6_revenue, q->items));
}

WEIR_OPERATOR(is_early, bool, (int date), (), return date < JOIN_END_DAY;)

/* Allocates room for every order's key, and sorts the early orders' keys into it. */
// NOLINTNEXTLINE(readability-non-const-parameter): the selection writes to `count`.
static weir_status sort_early_keys(weir_policy policy, const query *q, int **keys, size_t *count) {
    TRY(weir_new(policy, keys, q->order_count));
    TRY(weir_copy_if_stencil(nosync(policy), q->placed.key, q->placed.date, q->order_count, *keys,
                             WEIR_OP(is_early), count));
    return weir_sort(nosync(policy), *keys, *count, WEIR_ASCENDING);
}

// clang-format off
WEIR_OPERATOR(placed_revenue, double, (int i), (line_items t; const int *keys, *places; int count;),
    int place = state->places[i];
    bool found = place < state->count && state->keys[place] == state->t.order_key[i];
    return found ? discounted(&state->t, i) : 0;)
// clang-format on

weir_status sort_join(weir_policy policy, const void *job) {
    const query *q = job;
    int *keys = nullptr;
    int *places = nullptr;
    size_t count = 0;
    TRY(sort_early_keys(policy, q, &keys, &count));
    TRY(weir_new(policy, &places, q->item_count));
    TRY(weir_lower_bound(nosync(policy), keys, count, q->items.order_key, q->item_count, places,
                         WEIR_ASCENDING));
    TRY(add_up(policy, q, WEIR_OP(placed_revenue, q->items, keys, places, (int)count)));
    TRY(weir_delete(policy, places, q->item_count));
    return weir_delete(policy, keys, q->order_count);
}

// clang-format off
WEIR_OPERATOR(searched_revenue, double, (int i), (line_items t; const int *keys; int count;),
    int key = state->t.order_key[i];
    int low = 0;
    for (int high = state->count; low < high;) {
        int middle = low + ((high - low) / 2);
        if (state->keys[middle] < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < state->count && state->keys[low] == key ? discounted(&state->t, i) : 0;)
// clang-format on

/* The binary search is inside the reduction, so no places are written. */
weir_status fused_sort_join(weir_policy policy, const void *job) {
    const query *q = job;
    int *keys = nullptr;
    size_t count = 0;
    TRY(sort_early_keys(policy, q, &keys, &count));
    TRY(add_up(policy, q, WEIR_OP(searched_revenue, q->items, keys, (int)count)));
    return weir_delete(policy, keys, q->order_count);
}

/* The hash table holds keys alone. A key whose slot is taken tries the next one. */
// clang-format off
WEIR_OPERATOR(insert_order, void, (int i), (orders o; int *slots; int bits;),
    if (state->o.date[i] < JOIN_END_DAY) {
        int key = state->o.key[i];
        uint32_t at = FIRST_SLOT(key, state->bits);
        int seen = EMPTY_SLOT;
        while (!__atomic_compare_exchange_n(&state->slots[at], &seen, key, false, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED)) {
            at = (at + 1) & ((1U << state->bits) - 1);
            seen = EMPTY_SLOT;
        }
    })

WEIR_OPERATOR(probed_revenue, double, (int i), (line_items t; const int *slots; int bits;),
    int key = state->t.order_key[i];
    uint32_t at = FIRST_SLOT(key, state->bits);
    for (; state->slots[at] != EMPTY_SLOT; at = (at + 1) & ((1U << state->bits) - 1)) {
        if (state->slots[at] == key) {
            return discounted(&state->t, i);
        }
    }
    return 0;)
// clang-format on

weir_status hash_join(weir_policy policy, const void *job) {
    const query *q = job;
    size_t slot_count = (size_t)1 << q->slot_bits;
    int *slots = nullptr;
    TRY(weir_new(policy, &slots, slot_count));
    TRY(weir_fill(nosync(policy), slots, slot_count, EMPTY_SLOT));
    TRY(weir_for_each_index(nosync(policy), q->order_count,
                            WEIR_OP(insert_order, q->placed, slots, q->slot_bits)));
    TRY(add_up(policy, q, WEIR_OP(probed_revenue, q->items, slots, q->slot_bits)));
    return weir_delete(policy, slots, slot_count);
}
