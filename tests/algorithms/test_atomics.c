/* Atomic builtins, with many threads at one address. test_texts.c has each builtin's values. */
#include "tests/support.h"

WEIR_ENUM(sizes, COUNT = 1 << 15, SLOTS = 1 << 11, KEYS = 1500)

// clang-format off
/* The narrow members share words, so an update of one must leave the others as they are. */
WEIR_STRUCT(totals, uint8_t bytes[3]; int8_t least_byte; uint16_t shorts; weir_half halves;
            weir_bfloat16 bfloats; int16_t most_short; int ints; uint64_t longs, flipped, swapped;
            float floats, tiny, least_float; unsigned retried; double doubles, most_double;)

WEIR_OPERATOR(contend, void, (int i), (totals *t;),
    totals *t = state->t;
    __atomic_fetch_add(&t->bytes[i % 3], 1, __ATOMIC_RELAXED);
    __atomic_fetch_min(&t->least_byte, (int8_t)(-i % 100), __ATOMIC_RELAXED);
    __atomic_fetch_sub(&t->shorts, 3, __ATOMIC_ACQ_REL);
    __atomic_fetch_max(&t->most_short, (int16_t)i, __ATOMIC_RELAXED);
    __atomic_fetch_add(&t->ints, -2, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&t->longs, (uint64_t)i << 32, __ATOMIC_RELAXED);
    __atomic_fetch_xor(&t->flipped, __atomic_exchange_n(&t->swapped, (uint64_t)i * i, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
    __atomic_fetch_add(&t->floats, 1.5F, __ATOMIC_RELAXED);
    __atomic_fetch_sub(&t->doubles, 1.5, __ATOMIC_RELAXED);
    __atomic_fetch_min(&t->least_float, (float)-i, __ATOMIC_RELAXED);
    __atomic_fetch_max(&t->most_double, i, __ATOMIC_RELAXED);
    if (i % 128 == 0) { /* So few that their sums are exact. */
        __atomic_fetch_add(&t->halves, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&t->bfloats, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&t->tiny, 0x1p-149F, __ATOMIC_RELAXED);
        unsigned seen = __atomic_load_n(&t->retried, __ATOMIC_RELAXED);
        while (!__atomic_compare_exchange_n(&t->retried, &seen, seen + 5, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        }
    })

/* Gives whether this call was the one that put its key into the table. */
WEIR_OPERATOR(insert, bool, (int i), (uint64_t *slots;),
    uint64_t key = 1 + (i % KEYS);
    for (uint64_t at = key * key;; at++) {
        uint64_t seen = 0;
        if (__atomic_compare_exchange_n(&state->slots[at % SLOTS], &seen, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) || seen == key) {
            return seen == 0;
        }
    })

WEIR_STRUCT(guarded, bool lock; int count;)
WEIR_OPERATOR(count_under_lock, void, (int i), (guarded *g;),
    guarded *g = &state->g[i % 64];
    while (__atomic_test_and_set(&g->lock, __ATOMIC_ACQUIRE)) {
    }
    g->count++;
    __atomic_clear(&g->lock, __ATOMIC_RELEASE);)
// clang-format on

TEST(no_update_is_lost) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    totals t = {};
    totals *d = NULL;
    assert_ok(weir_new(policy, &d, 1));
    assert_ok(weir_copy(policy, &t, 1, d));
    assert_ok(weir_for_each_index(policy, COUNT, WEIR_OP(contend, d)));
    assert_ok(weir_copy(policy, d, 1, &t));
    assert_ok(weir_delete(policy, d, 1));

    uint64_t squares = 0;
    for (uint64_t i = 0; i < COUNT; i++) {
        squares ^= i * i;
    }
    for (int i = 0; i < 3; i++) {
        assert_int_equal(t.bytes[i], (uint8_t)((COUNT + 2 - i) / 3));
    }
    assert_true(t.least_byte == -99 && t.most_short == COUNT - 1);
    assert_true(t.shorts == (uint16_t)(-3 * COUNT) && t.ints == -2 * COUNT);
    assert_int_equal(t.longs, (uint64_t)COUNT * (COUNT - 1) / 2 << 32);
    assert_int_equal(t.flipped ^ t.swapped, squares);
    assert_true(t.floats == 1.5F * (float)COUNT && t.doubles == -1.5 * (double)COUNT);
    assert_true(t.least_float == 1 - COUNT && t.most_double == COUNT - 1);
    assert_true(t.halves == 256 && t.bfloats == 256 && t.tiny == 0x1p-141F && t.retried == 5 * 256);
}

TEST(one_of_the_calls_with_a_key_inserts_it) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    uint64_t *slots = NULL;
    bool *was_first = NULL;
    size_t firsts = 0;
    uint64_t sum = 0;
    assert_ok(weir_new(policy, &slots, SLOTS));
    assert_ok(weir_new(policy, &was_first, COUNT));
    assert_ok(weir_fill(policy, slots, SLOTS, 0));
    assert_ok(weir_tabulate(policy, was_first, COUNT, WEIR_OP(insert, slots)));
    assert_ok(weir_count_if(policy, was_first, COUNT, WEIR_NONZERO, &firsts));
    assert_ok(weir_reduce(policy, slots, SLOTS, WEIR_PLUS, 0, &sum));
    assert_int_equal(firsts, KEYS);
    assert_int_equal(sum, KEYS * (KEYS + 1) / 2);
    assert_ok(weir_delete(policy, was_first, COUNT));
    assert_ok(weir_delete(policy, slots, SLOTS));
}

TEST(acquire_and_release_order_plain_accesses) {
    weir_policy policy = WEIR_DEFAULT_POLICY;
    guarded counts[64] = {};
    guarded *d = NULL;
    assert_ok(weir_new(policy, &d, 64));
    assert_ok(weir_copy(policy, counts, 64, d));
    assert_ok(weir_for_each_index(policy, COUNT, WEIR_OP(count_under_lock, d)));
    assert_ok(weir_copy(policy, d, 64, counts));
    for (size_t i = 0; i < 64; i++) {
        assert_true(counts[i].count == COUNT / 64 && !counts[i].lock);
    }
    assert_ok(weir_delete(policy, d, 64));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(no_update_is_lost),
        RIG_TEST(one_of_the_calls_with_a_key_inserts_it),
        RIG_TEST(acquire_and_release_order_plain_accesses),
    };
    return RUN_ON_RIG(tests);
}
