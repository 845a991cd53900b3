/* sort and sort_by_key: by merging for comparators, by counting when small, or by radix. */
#include "policies/sort.h"

#include "kernels/radix.h"
#include "policies/host/host.h"
#include "policies/operators.h"

/* Every tile reads every other's counts, so more tiles than this had better be larger. */
enum { MOST_SMALL_TILES = 96, COUNTED_PER_BLOCK = 32 };

weir_status weir_sort_other_side(job *j, const sort_arrays *s, void *side[2]) {
    TRY(weir_call_scratch(&j->call, j->count * s->key.size, &side[0]));
    return weir_call_scratch(&j->call, j->count * s->value_size, &side[1]);
}

static weir_status sort_in_passes(job *j, const sort_arrays *s, const radix_kernels *kernels,
                                  launch_turn turn) {
    size_t passes = s->key.size;
    size_t tiles = blocks_for(j->count, kernels->pass.tile);
    size_t words = ((passes + tiles) * RADIX_DIGITS) + 1;
    void *sides[2][2] = {{s->keys, s->values}};
    TRY(weir_sort_other_side(j, s, sides[1]));
    TRY(weir_call_scratch(&j->call, words * sizeof(uint64_t), &j->a.scratch));
    TRY(weir_job_clear(j, j->a.scratch, words * sizeof(uint64_t)));
    j->a.result = (uint64_t *)j->a.scratch + words - 1;
    j->a.in[0] = s->keys;
    TRY(weir_job_launch_function(
        j, kernels->count_digits.function,
        (kernel_grid){weir_job_resident_blocks(j, j->count, (size_t)4 * kernels->count_digits.tile),
                      .threads = kernels->count_digits.threads},
        LAUNCH_EARLY));
    sort_aim(j, sides[1], sides[0]);
    for (size_t pass = 0; pass < passes; pass++) {
        j->a.numbers[0] = pass;
        TRY(weir_job_launch_function(j, kernels->pass.function,
                                     (kernel_grid){tiles, .threads = kernels->pass.threads},
                                     LAUNCH_EARLY));
    }
    if (passes % 2 && s->value_size) {
        TRY(weir_job_copy(j, sides[1][1], s->values, s->value_size, LAUNCH_EARLY));
    }
    return passes % 2 ? weir_job_copy(j, sides[1][0], s->keys, s->key.size, turn) : WEIR_OK;
}

/* For a kernel that sorts in place, by way of other arrays. */
static weir_status aim_in_place(job *j, const sort_arrays *s) {
    void *sides[2][2] = {{s->keys, s->values}};
    TRY(weir_sort_other_side(j, s, sides[1]));
    sort_aim(j, sides[1], sides[0]);
    return WEIR_OK;
}

static weir_status sort_by_counting(job *j, const sort_arrays *s, size_t blocks, launch_turn turn) {
    kernel_name name = {"sort_by_counting<$a,$b,order<$a>>", weir_spell_ordered(j, s->key),
                        .b = weir_spell_word(s->value_size)};
    TRY(blocks > 1 ? aim_in_place(j, s) : WEIR_OK);
    TRY(weir_job_slots(j, blocks, 1));
    return weir_job_launch(j, &name, blocks, turn);
}

weir_status weir_sort_words(job *j, const sort_arrays *s, launch_turn turn) {
    if (is_custom(j)) {
        return weir_merge_sort(j, s, turn);
    }
    j->a.out[0] = s->keys;
    j->a.out[1] = s->values;
    size_t resident = (size_t)weir_driver_facts[j->call.device].multiprocessors;
    size_t blocks = blocks_for(j->count, COUNTED_PER_BLOCK);
    if (j->count * s->key.size <= KERNEL_COUNTED_BYTES &&
        blocks <= min_of(resident, KERNEL_THREADS)) {
        return sort_by_counting(j, s, blocks, turn);
    }
    radix_kernels kernels =
        weir_radix_kernels(s->key.size, j->a.flags & KERNEL_FLOAT_KEYS, s->value_size);
    radix_kernel at_once = kernels.at_once[blocks_for(j->count, kernels.at_once[0].tile) >
                                           min_of(resident, MOST_SMALL_TILES)];
    size_t tiles = blocks_for(j->count, at_once.tile);
    if (tiles > resident) {
        return sort_in_passes(j, s, &kernels, turn);
    }
    TRY(aim_in_place(j, s));
    TRY(weir_call_scratch(
        &j->call, RADIX_TEAM_BYTES + (2 * tiles * RADIX_DIGITS * sizeof(uint16_t)), &j->a.scratch));
    TRY(weir_job_clear(j, j->a.scratch, RADIX_TEAM_BYTES));
    return weir_job_launch_function(j, at_once.function,
                                    (kernel_grid){tiles, .threads = at_once.threads}, turn);
}

/* For values that no kernel takes whole: it sorts their indices, and gathers. */
static weir_status sort_by_index(job *j, sort_arrays s, size_t value_size) {
    void *values = s.values;
    void *gathered = NULL;
    s.value_size = j->count <= UINT32_MAX ? 4 : 8;
    TRY(weir_call_scratch(&j->call, j->count * s.value_size, &s.values));
    TRY(weir_call_scratch(&j->call, j->count * value_size, &gathered));
    j->a.out[0] = s.values;
    j->a.value[1] = 1;
    TRY(weir_job_sequence(j, (weir_element){(uint32_t)s.value_size, WEIR_OTHER}, LAUNCH_EARLY));
    TRY(weir_sort_words(j, &s, LAUNCH_EARLY));
    TRY(weir_job_gather(j, values, weir_array_of(s.values, s.value_size, WEIR_OTHER), gathered,
                        value_size, LAUNCH_EARLY));
    return weir_job_copy(j, gathered, values, value_size, LAUNCH_LAST);
}

static weir_status sort(job *j) {
    size_t value_size = element_of(j->out[1]).size;
    sort_arrays s = {j->a.out[0], j->a.out[1], element_of(j->out[0]), value_size};
    bool whole = value_size == 0 ||
                 (value_size <= 8 && weir_word_size(value_size, s.values, NULL) == value_size);
    return whole ? weir_sort_words(j, &s, LAUNCH_LAST) : sort_by_index(j, s, value_size);
}

weir_status weir_sort_tagged(weir_policy policy, weir_array keys, weir_array values, size_t count,
                             weir_op order) {
    job j = {.out = {range_of(keys, count, "the key array"),
                     if_present(values, count, "the value array")},
             .count = count};
    TRY(weir_use_order(&j, &order, keys.element));
    return weir_job_run(&j, policy, weir_host_sort, sort);
}
