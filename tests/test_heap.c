/* The fitting code against a plain array that says what each unit is. */
#include "src/heap/heap.h"
#include "tests/support.h"

enum { UNITS = 20000, HEAPS = 2, MOST_LIVE = 200, STEPS = 30000, ZONE_EDGE = 15000 };

typedef struct unit {
    int heap;
    bool live;
    uint64_t epoch;
} unit;

static heap heaps[HEAPS];
static unit units[UNITS];

static void mark(heap_range range, unit as) {
    for (uint32_t i = 0; i < range.size; i++) {
        units[range.start + i] = as;
    }
}

static void check_range(int index, const heap_block *range) {
    assert_int_equal(range->state, HEAP_FREE);
    assert_true(range->left->state != HEAP_FREE && range->right->state != HEAP_FREE);
    assert_true(range->left->right == range && range->right->left == range);
    assert_int_equal(range->left->start + range->left->size, range->start);
    assert_int_equal(range->start + range->size, range->right->start);
    assert_true(range->start >= ZONE_EDGE || range->start + range->size <= ZONE_EDGE);
    assert_true(range->old_head + range->old_tail < range->size);
    bool truthful = true;
    for (uint32_t i = 0; i < range->size; i++) {
        const unit *u = &units[range->start + i];
        bool old = i < range->old_head || i >= range->size - range->old_tail;
        truthful &= u->heap == index && !u->live && u->epoch + old <= range->epoch;
    }
    assert_true(truthful);
}

static void check_heap(int index) {
    heap *h = &heaps[index];
    assert_null(weir_heap_check(h));
    for (uint64_t offset = 0; offset < UNITS; offset += 97) {
        const heap_block *around = weir_heap_block_around(h, offset, UNITS);
        assert_int_equal(around != NULL, units[offset].heap == index && units[offset].live);
        assert_true(!around || offset - around->start < around->size);
    }
    uint32_t largest = weir_heap_largest(h);
    weir_heap_flush(h);
    uint64_t free_size = 0;
    uint64_t fresh_size = 0;
    uint64_t truly_largest = 0;
    for (heap_block *r = weir_heap_first_from(h, 1); r; r = weir_heap_next_up(h, r)) {
        check_range(index, r);
        free_size += r->size;
        fresh_size += r->epoch == h->epoch ? r->size - r->old_head - r->old_tail : 0;
        truly_largest = max_of(truly_largest, r->size);
    }
    assert_int_equal(heap_has_free(h), free_size > 0);
    assert_int_equal(h->fresh_size, fresh_size);
    assert_int_equal(largest, truly_largest);
    for (int i = 0; i < UNITS; i++) {
        free_size -= units[i].heap == index && !units[i].live;
    }
    assert_int_equal(free_size, 0);
}

static heap_block *allocate(int index, uint64_t *seed) {
    uint32_t size = 1 + (uint32_t)(next_random(seed) % (1U << (next_random(seed) % 14)));
    uint32_t alignment = next_random(seed) % 8 ? 1 : 16;
    heap_block *block = weir_heap_alloc(&heaps[index], size, alignment);
    if (block) {
        assert_true(block->size == size && block->start % alignment == 0);
        bool was_free = true;
        for (uint32_t i = 0; i < size; i++) {
            was_free &= units[block->start + i].heap == index && !units[block->start + i].live;
        }
        assert_true(was_free);
        mark(heap_range_of(block), (unit){index, true, 0});
    }
    return block;
}

static void free_into(int index, heap_block *block) {
    heap *from = &heaps[units[block->start].heap];
    assert_ptr_equal(weir_heap_lookup(from, block->start), block);
    mark(heap_range_of(block), (unit){index, false, heaps[index].epoch});
    if (from == &heaps[index]) {
        weir_heap_free(from, block);
    } else {
        weir_heap_insert(&heaps[index], weir_heap_remove_live(from, block), heaps[index].epoch);
    }
}

static void resize(heap_block *block, uint32_t size) {
    int index = units[block->start].heap;
    heap_range before = heap_range_of(block);
    if (weir_heap_resize(&heaps[index], block, size)) {
        mark(before, (unit){index, false, heaps[index].epoch});
        mark(heap_range_of(block), (unit){index, true, 0});
    }
}

static void move_old_part(int from, int to) {
    heap_block *range = weir_heap_next_down(&heaps[from], NULL);
    heap_range part = range ? weir_heap_part_until(range, heaps[from].epoch - 1) : (heap_range){};
    if (part.size) {
        for (uint32_t i = 0; i < part.size; i++) {
            assert_true(units[part.start + i].epoch < heaps[from].epoch);
        }
        weir_heap_remove(&heaps[from], range, part);
        weir_heap_insert(&heaps[to], part, 0);
        mark(part, (unit){to, false, 0});
    }
}

TEST(random_steps_agree_with_the_model) {
    uint64_t seed = setting("WEIR_TEST_SEED", 1);
    heap_block *live[MOST_LIVE] = {};
    assert_true(weir_heap_init(&heaps[0], 1) && weir_heap_init(&heaps[1], 64));
    weir_heap_insert(&heaps[0], (heap_range){0, ZONE_EDGE, 0}, 0);
    weir_heap_insert(&heaps[0], (heap_range){ZONE_EDGE, UNITS - ZONE_EDGE, 1}, 0);
    for (int step = 0; step < STEPS; step++) {
        assert_true(heap_reserve(&heaps[0]) && heap_reserve(&heaps[1]));
        int index = (int)(next_random(&seed) % HEAPS);
        heap_block **slot = &live[next_random(&seed) % MOST_LIVE];
        uint64_t choice = next_random(&seed) % 100;
        if (choice < 3) {
            weir_heap_end_epoch(&heaps[index]);
        } else if (choice < 6) {
            move_old_part(index, 1 - index);
        } else if (choice < 8) {
            check_heap(index);
        } else if (!*slot) {
            *slot = allocate(index, &seed);
        } else if (choice < 20) {
            resize(*slot, 1 + (uint32_t)(next_random(&seed) % (UINT64_C(2) * (*slot)->size)));
        } else {
            free_into(index, *slot);
            *slot = NULL;
        }
    }
    weir_heap_destroy(&heaps[0]);
    weir_heap_destroy(&heaps[1]);
}

TEST(a_small_free_leaves_a_large_range_old) {
    heap h;
    assert_true(weir_heap_init(&h, 1));
    weir_heap_insert(&h, (heap_range){0, 1000000, 0}, 0);
    heap_block *range = weir_heap_release(&h, weir_heap_alloc(&h, 10, 1), h.epoch);
    assert_int_equal(range->size, 1000000);
    assert_int_equal(h.fresh_size, 10);
    assert_int_equal(weir_heap_part_until(range, 0).size, 999990);
    weir_heap_destroy(&h);
}

TEST(the_checker_notices_damage) {
    heap h;
    assert_true(weir_heap_init(&h, 1));
    weir_heap_insert(&h, (heap_range){0, 1000, 0}, 0);
    heap_block *block = weir_heap_alloc(&h, 10, 1);
    uint32_t *const fields[] = {&block->size, &block->right->size, &h.row_map, &h.class_map[0]};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        assert_null(weir_heap_check(&h));
        *fields[i] ^= 1;
        assert_non_null(weir_heap_check(&h));
        *fields[i] ^= 1;
    }
    weir_heap_destroy(&h);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_steps_agree_with_the_model),
                                       cmocka_unit_test(a_small_free_leaves_a_large_range_old),
                                       cmocka_unit_test(the_checker_notices_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
