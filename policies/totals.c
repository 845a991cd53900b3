/* The algorithms that give a total for each segment, or for each group. */
#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"

enum { WARP = 32 };

/* Room for a total with a few flags behind it. */
static size_t size_with_flags(size_t size) {
    return size + max_of(size & -size, 2);
}

static weir_status segmented(job *j) {
    weir_element x = element_of(j->in[0]);
    weir_element total = element_of(j->out[0]);
    size_t offset_size = element_of(j->in[1]).size;
    /* A segment costs about twice what its offset and its total would as elements. */
    size_t weight = divide_up(2 * (offset_size + total.size), max_of(x.size, 1));
    j->a.numbers[0] = weight;
    j->a.numbers[1] = offset_size;
    j->a.numbers[2] = j->in[0].count;
    kernel_name name = {.pattern = "segmented<$a,$t,$g>"};
    weir_spell_combiner(j, x, total, &name);
    size_t tile = (size_t)KERNEL_THREADS * KERNEL_SEGMENTED_ROWS(total.size) * KERNEL_RUN(x.size);
    /* A block may take a quarter more than its share, and should still need only one tile. */
    size_t blocks = blocks_for(j->in[0].count + (weight * j->count), tile * 3 / 4);
    TRY(weir_job_limit_to_resident(j, &name, &blocks));
    TRY(weir_job_slots(j, blocks > 1 ? 2 * blocks : 1, size_with_flags(total.size)));
    return weir_job_launch(j, &name, blocks, LAUNCH_LAST);
}

weir_status weir_segmented_reduce_tagged(weir_policy policy, weir_array in, size_t count,
                                         weir_array offsets, size_t segments, weir_array out,
                                         weir_op op, weir_scalar init) {
    job j = {.in = {range_of(in, count, "the input"),
                    range_of(offsets, segments + (segments > 0), "the offset array")},
             .out = {range_of(out, segments, "the output")},
             .count = segments};
    TRY(weir_use_inputs(&j));
    TRY(weir_require_indices(j.in[1]));
    TRY(weir_require_holds(j.out[0], j.in[0]));
    TRY(weir_use_combiner(&j, &op, out.element));
    TRY(weir_scalar_store(init, out.element, "the start value", j.a.value));
    return weir_job_run(&j, policy, weir_host_segmented, segmented);
}

static weir_status group_in_warps(job *j, const kernel_name *name, size_t blocks) {
    enum { FEWEST_COPIES = 8 }; /* With fewer, lanes would take too many turns. */
    size_t groups = j->out[0].count;
    size_t size = element_of(j->out[0]).size;
    size_t copies = WARP;
    while (groups * copies > KERNEL_WARP_GROUPS(size)) {
        copies /= 2;
    }
    j->a.numbers[2] = copies < FEWEST_COPIES ? 1 : copies;
    if (blocks == 1) {
        return weir_job_launch(j, name, 1, LAUNCH_LAST);
    }
    TRY(weir_call_scratch(&j->call, blocks * groups * size_with_flags(size), &j->a.scratch));
    TRY(weir_job_launch(j, name, blocks, LAUNCH_EARLY));
    j->a.numbers[2] = blocks;
    j->a.flags |= KERNEL_OTHER_FORM;
    return weir_job_launch(j, name, groups, LAUNCH_LAST);
}

static weir_status group_by_atomics(job *j, const kernel_name *name, size_t blocks) {
    weir_element total = element_of(j->out[0]);
    if (total.type == WEIR_OTHER || total.size < 4) {
        size_t bytes = min_of(j->out[0].count, KERNEL_GROUP_LOCKS) * sizeof(uint32_t);
        TRY(weir_call_scratch(&j->call, bytes, &j->a.scratch));
        TRY(weir_job_clear(j, j->a.scratch, bytes));
    }
    j->a.flags |= KERNEL_OTHER_FORM;
    TRY(weir_job_launch(j, name, weir_job_resident_blocks(j, j->out[0].count, KERNEL_THREADS),
                        LAUNCH_EARLY));
    j->a.flags ^= KERNEL_OTHER_FORM;
    return weir_job_launch(j, name, blocks, LAUNCH_LAST);
}

static weir_status grouped(job *j) {
    weir_element key = element_of(j->in[0]);
    weir_element total = element_of(j->out[0]);
    size_t groups = j->out[0].count;
    bool few = groups <= KERNEL_WARP_GROUPS(total.size);
    bool wide = !weir_goes_singly(j);
    kernel_name name = {few ? "group_in_warps<$b,$t,$g,$n>" : "group_by_atomics<$b,$t,$g,$n>",
                        .b = weir_spell_word(key.size), .n = wide ? "true" : "false"};
    weir_spell_combiner(j, total, total, &name);
    size_t length = wide ? min_of(KERNEL_RUN(max_of(key.size, total.size)), 4) : 1;
    size_t tile = (size_t)KERNEL_THREADS * KERNEL_GROUP_ROWS(total.size, wide) * length;
    /* A block ends by handing on all its totals, so it should have had more elements than that. */
    size_t blocks = blocks_for(j->count, max_of(tile, few ? 4 * groups : 1));
    TRY(weir_job_limit_to_resident(j, &name, &blocks));
    return (few ? group_in_warps : group_by_atomics)(j, &name, blocks);
}

weir_status weir_reduce_by_group_tagged(weir_policy policy, weir_array keys, weir_array values,
                                        size_t count, weir_array totals, size_t groups, weir_op op,
                                        weir_scalar init) {
    job j = {
        .in = {range_of(keys, count, "the key array"), range_of(values, count, "the value array")},
        .out = {range_of(totals, groups, "the output")},
        .count = groups ? count : 0,
        .runs_when_empty = groups > 0};
    TRY(weir_use_inputs(&j));
    weir_element key = element_of(j.in[0]);
    if (key.type == WEIR_OTHER || key.type >= WEIR_FLOAT) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the key array must hold integers");
    }
    if (groups > INT32_MAX) {
        return FAIL(WEIR_INVALID_ARGUMENT, "there can be %d groups, not %zu", INT32_MAX, groups);
    }
    TRY(weir_widen(&j, 1, j.out[0]));
    TRY(weir_use_combiner(&j, &op, totals.element));
    TRY(weir_scalar_store(init, totals.element, "the start value", j.a.value));
    /* Keys travel as their bits, in which the negative ones come above all others. */
    bool is_narrow = key.type == WEIR_INT8 || key.type == WEIR_INT16;
    j.a.numbers[0] = groups;
    j.a.numbers[1] = is_narrow ? min_of(groups, (size_t)1 << ((8 * key.size) - 1)) : groups;
    return weir_job_run(&j, policy, weir_host_grouped, grouped);
}
