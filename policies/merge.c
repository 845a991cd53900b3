/* merge, the binary searches, and the merge sort. */
#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"
#include "policies/sort.h"

/* Up to here a launch to find the blocks' shares costs more than their own searches. */
enum { MOST_SEARCHING_BLOCKS = 1024, LONG_MERGE = 4 << 20 };

/* Odd, so that threads' stretches of shared memory start in different banks. */
static size_t merge_items(size_t bytes) {
    static const size_t most_bytes[] = {8, 16, 32, 56, SIZE_MAX};
    static const size_t items[] = {15, 9, 5, 3, 1};
    size_t i = 0;
    while (bytes > most_bytes[i]) {
        i++;
    }
    return items[i];
}

static kernel_name name_for(const job *j, const char *pattern, weir_element key, size_t value_size,
                            size_t items) {
    return (kernel_name){pattern, weir_spell_ordered(j, key), weir_spell_word(value_size),
                         .f = spell_test(j, "order<$a>"), .n = weir_spell_number(items)};
}

static weir_status prepare_merge(job *j, size_t blocks) {
    void *splits = NULL;
    TRY(weir_call_scratch(&j->call, blocks > MOST_SEARCHING_BLOCKS ? blocks * sizeof(size_t) : 0,
                          &splits));
    j->a.numbers[2] = (uintptr_t)splits;
    return is_custom(j) ? weir_job_slots(j, min_of(blocks, 2), sizeof(void *)) : WEIR_OK;
}

static weir_status launch_merge(job *j, const kernel_name *name, size_t blocks, launch_turn turn) {
    if (j->a.numbers[2]) {
        j->a.flags |= KERNEL_OTHER_FORM;
        TRY(weir_job_launch(j, name, blocks_for(blocks, KERNEL_THREADS), LAUNCH_EARLY));
        j->a.flags ^= KERNEL_OTHER_FORM;
    }
    return weir_job_launch(j, name, blocks, turn);
}

/* A comparator that is no strict order must not lose elements between blocks. */
static weir_status launch_last_merge(job *j, const kernel_name *name, size_t blocks,
                                     launch_turn turn) {
    if (!is_custom(j) || blocks == 1) {
        return launch_merge(j, name, blocks, turn);
    }
    TRY(launch_merge(j, name, blocks, LAUNCH_EARLY));
    j->a.flags |= KERNEL_RESTORE;
    size_t multiprocessors = (size_t)weir_driver_facts[j->call.device].multiprocessors;
    return weir_job_launch(j, name, min_of(blocks, multiprocessors), turn);
}

static weir_status merge(job *j) {
    weir_element key = element_of(j->in[0]);
    /* Larger tiles measure faster for keys of these sizes only. */
    bool is_long = (key.size == 2 || key.size == 4) && j->count + j->in[1].count > LONG_MERGE;
    size_t items = is_long ? 23 : merge_items(key.size);
    size_t blocks = blocks_for(j->count + j->in[1].count, KERNEL_THREADS * items);
    kernel_name name = name_for(j, "merge<$a,$b,$f,$n>", key, 0, items);
    j->a.numbers[1] = j->in[1].count;
    TRY(prepare_merge(j, blocks));
    return launch_last_merge(j, &name, blocks, LAUNCH_LAST);
}

weir_status weir_merge_tagged(weir_policy policy, weir_array a, size_t a_count, weir_array b,
                              size_t b_count, weir_array out, weir_op order) {
    job j = {
        .in = {range_of(a, a_count, "the first input"), range_of(b, b_count, "the second input")},
        .out = {range_of(out, a_count + b_count, "the output")},
        .count = a_count,
        .runs_when_empty = b_count > 0};
    TRY(weir_use_inputs(&j));
    TRY(weir_require_same(j.in[1], j.in[0]));
    TRY(weir_widen(&j, 0, j.out[0]));
    TRY(weir_widen(&j, 1, j.out[0]));
    TRY(weir_use_order(&j, &order, out.element));
    return weir_job_run(&j, policy, weir_host_merge, merge);
}

weir_status weir_merge_sort(job *j, const sort_arrays *s, launch_turn turn) {
    size_t items = merge_items(s->key.size + s->value_size);

    size_t tile = KERNEL_THREADS * items;
    size_t blocks = blocks_for(j->count, tile);
    unsigned passes = blocks > 1 ? 64 - (unsigned)__builtin_clzll(blocks - 1) : 0;
    void *sides[2][2] = {{s->keys, s->values}};
    if (passes) {
        TRY(weir_sort_other_side(j, s, sides[1]));
        TRY(prepare_merge(j, blocks));
    }
    /* The tiles go to the side from which the last pass ends at home. */
    sort_aim(j, sides[0], sides[passes % 2]);
    kernel_name name = name_for(j, "sort_tiles<$a,$b,$f,$n>", s->key, s->value_size, items);
    TRY(weir_job_launch(j, &name, blocks, passes ? LAUNCH_EARLY : turn));
    name.pattern = "merge<$a,$b,$f,$n>";
    for (j->a.numbers[0] = tile; passes-- > 0; j->a.numbers[0] *= 2) {
        sort_aim(j, sides[1 - (passes % 2)], sides[passes % 2]);
        TRY(passes ? launch_merge(j, &name, blocks, LAUNCH_EARLY)
                   : launch_last_merge(j, &name, blocks, turn));
    }
    return WEIR_OK;
}

static weir_status search(job *j) {
    kernel_name name = name_for(j, "map_singly<$b,$a,none,search<$a,$f>,1>", element_of(j->in[0]),
                                element_of(j->out[0]).size, 1);
    j->a.numbers[0] = j->in[1].count;
    return weir_job_launch(j, &name, blocks_for(j->count, KERNEL_THREADS), LAUNCH_LAST);
}

static weir_status run_search(weir_policy policy, job_range sorted, weir_array values, size_t count,
                              weir_array out, const weir_op *order, unsigned form) {
    job j = {.in = {range_of(values, count, "the value array"), sorted},
             .out = {range_of(out, count, "the output")},
             .in_place = MAY_BE(0, 0),
             .count = count,
             .a.flags = form};
    TRY(weir_use_inputs(&j));
    TRY(weir_require_same(j.in[0], j.in[1]));
    TRY(weir_require_places(j.out[0], sorted.count));
    TRY(weir_use_order(&j, order, element_of(j.in[0])));
    return weir_job_run(&j, policy, weir_host_search, search);
}

weir_status weir_lower_bound_tagged(weir_policy policy, weir_array sorted, size_t sorted_count,
                                    weir_array values, size_t count, weir_array out,
                                    weir_op order) {
    return run_search(policy, range_of(sorted, sorted_count, "the sorted range"), values, count,
                      out, &order, 0);
}

weir_status weir_upper_bound_tagged(weir_policy policy, weir_array sorted, size_t sorted_count,
                                    weir_array values, size_t count, weir_array out,
                                    weir_op order) {
    return run_search(policy, range_of(sorted, sorted_count, "the sorted range"), values, count,
                      out, &order, KERNEL_OTHER_FORM);
}
