/* The radix tree and the hash map, against plain arrays. */
#include "src/map.h"
#include "src/radix.h"
#include "tests/support.h"

enum { KEYS = 300000, STEPS = 3000 };

TEST(a_radix_tree_agrees_with_an_array) {
    static uint8_t model[KEYS];
    static int values[4];
    const uint64_t base = (UINT64_C(1) << 42) - (KEYS / 2); /* Across a boundary of many levels. */
    uint64_t seed = setting("WEIR_TEST_SEED", 1);
    radix tree = {};
    for (int step = 0; step < STEPS; step++) {
        uint64_t first = next_random(&seed) % KEYS;
        uint64_t count = 1 + (next_random(&seed) % (UINT64_C(1) << (next_random(&seed) % 19)));
        uint8_t value = (uint8_t)(next_random(&seed) % COUNT_OF(values));
        count = min_of(count, KEYS - first);
        assert_true(weir_radix_reserve(&tree));
        weir_radix_set(&tree, base + first, count, value ? &values[value] : NULL);
        memset(model + first, value, count);
        const uint64_t probes[] = {first - 1, first, first + count - 1, first + count,
                                   next_random(&seed) % KEYS};
        for (size_t i = 0; i < COUNT_OF(probes); i++) {
            uint8_t expected = probes[i] < KEYS ? model[probes[i]] : 0;
            assert_ptr_equal(radix_get(&tree, base + probes[i]),
                             expected ? &values[expected] : NULL);
        }
    }
    assert_true(weir_radix_reserve(&tree));
    weir_radix_set(&tree, base, KEYS, NULL);
    assert_int_equal(tree.root, 0);
    weir_radix_destroy(&tree);
}

TEST(a_map_agrees_with_an_array) {
    enum { MAP_KEYS = 20000 };
    static uint64_t model[MAP_KEYS];
    uint64_t seed = setting("WEIR_TEST_SEED", 1);
    map m = {.extra_bytes = sizeof(uint64_t)};
    size_t count = 0;
    for (uint64_t step = 1; step < 10 * (uint64_t)MAP_KEYS; step++) {
        uint64_t i = next_random(&seed) % MAP_KEYS;
        map_entry *entry = map_find(&m, i << 21);
        assert_int_equal(entry ? entry->value : 0, model[i]);
        if (entry) {
            assert_int_equal(*(uint64_t *)(entry + 1), ~model[i]);
            map_remove(&m, entry);
        } else {
            assert_true(map_reserve(&m, m.count));
            *(uint64_t *)(map_put(&m, i << 21, step) + 1) = ~step;
        }
        count += entry ? -1 : 1;
        model[i] = entry ? 0 : step;
        assert_int_equal(m.count, count);
    }
    map_destroy(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_radix_tree_agrees_with_an_array),
                                       cmocka_unit_test(a_map_agrees_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
