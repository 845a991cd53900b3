/* The algorithms on scan.cuh and keyed.cuh: scans, selection, and work by key. */
#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"

/* Small tiles answer sooner, as long as there are few enough to be one group. */
static size_t scan_rows(size_t count, size_t widest) {
    size_t large = widest <= 2 ? 4 : min_of(KERNEL_VALUE_BYTES / widest, 8);
    size_t small = max_of(large / 4, 1);
    return count <= (size_t)KERNEL_THREADS * KERNEL_THREADS * small * KERNEL_RUN(widest) ? small
                                                                                         : large;
}

static weir_status launch_tiles(job *j, kernel_name *name, size_t rows, size_t length,
                                size_t total_size, launch_turn turn) {
    size_t blocks = blocks_for(j->count, KERNEL_THREADS * rows * length);
    name->n = weir_spell_number(rows);
    TRY(weir_job_slots(j, blocks, total_size));
    return weir_job_launch(j, name, blocks, turn);
}

static job_range count_if_wanted(const size_t *count) {
    return count ? size_result(count) : (job_range){};
}

static weir_status use_start(job *j, const weir_scalar *init, weir_element total) {
    j->a.flags |= init ? KERNEL_OTHER_FORM : 0;
    return init ? weir_scalar_store(*init, total, "the start value", j->a.value) : WEIR_OK;
}

static weir_status scan(job *j) {
    size_t size = element_of(j->out[0]).size;
    kernel_name name = {.pattern = "scan<$a,$t,$g,$n>"};
    weir_spell_combiner(j, element_of(j->in[0]), element_of(j->out[0]), &name);
    return launch_tiles(j, &name, scan_rows(j->count, size), KERNEL_RUN(size), size, LAUNCH_LAST);
}

weir_status weir_scan_tagged(weir_policy policy, weir_array in, size_t count, weir_array out,
                             weir_op op, const weir_scalar *init) {
    job j = {.in = {range_of(in, count, "the input")},
             .out = {range_of(out, count, "the output")},
             .in_place = MAY_BE(0, 0),
             .count = count};
    TRY(weir_use_inputs(&j));
    TRY(weir_require_holds(j.out[0], j.in[0]));
    TRY(weir_use_combiner(&j, &op, out.element));
    TRY(use_start(&j, init, out.element));
    return weir_job_run(&j, policy, weir_host_scan, scan);
}

static weir_status by_key(job *j, bool reduces) {
    weir_element key = element_of(j->in[0]);
    weir_element value = element_of(j->in[1]);
    kernel_name name = {reduces ? "reduce_by_key<$b,$f,$t,$g,$n>" : "scan_by_key<$b,$f,$t,$g,$n>",
                        .b = weir_spell_tested(j, key), .f = spell_test(j, "equal<$b>")};
    weir_spell_combiner(j, value, value, &name);
    size_t widest = max_of(key.size, value.size);
    size_t total_size = size_with_count(value.size, reduces ? 8 : 4); /* The count is of heads. */
    size_t rows = reduces && widest <= 8 ? 2 : 4;
    return launch_tiles(j, &name, widest <= 16 ? rows : 1, KERNEL_KEYED_RUN(widest, reduces),
                        total_size, LAUNCH_LAST);
}

static weir_status scan_by_key(job *j) {
    return by_key(j, false);
}

static weir_status reduce_by_key(job *j) {
    return by_key(j, true);
}

static weir_status use_keyed(job *j, const weir_op *same, const weir_op *op) {
    TRY(weir_use_inputs(j));
    TRY(weir_widen(j, 0, j->out[0]));
    TRY(weir_widen(j, 1, j->out[1]));
    TRY(weir_use_equality(j, same, element_of(j->in[0]), element_of(j->in[0])));
    return weir_use_combiner(j, op, element_of(j->in[1]));
}

weir_status weir_scan_by_key_tagged(weir_policy policy, weir_array keys, weir_array values,
                                    size_t count, weir_array out, weir_op same, weir_op op,
                                    const weir_scalar *init) {
    job j = {
        .in = {range_of(keys, count, "the key array"), range_of(values, count, "the value array")},
        .out = {[1] = range_of(out, count, "the output")},
        .in_place = MAY_BE(1, 1),
        .count = count};
    TRY(use_keyed(&j, &same, &op));
    TRY(use_start(&j, init, out.element));
    return weir_job_run(&j, policy, weir_host_scan_by_key, scan_by_key);
}

weir_status weir_reduce_by_key_tagged(weir_policy policy, weir_array keys, weir_array values,
                                      size_t count, weir_array keys_out, weir_array totals,
                                      weir_op same, weir_op op, size_t *groups, weir_place place) {
    job j = {
        .in = {range_of(keys, count, "the key array"), range_of(values, count, "the value array")},
        .out = {if_wanted(keys_out, count > 0, "the output for keys"),
                if_wanted(totals, count > 0, "the output for totals")},
        .count = count,
        .result = count_if_wanted(groups),
        .place = place};
    TRY(count ? weir_require_an_output(&j) : WEIR_OK);
    TRY(use_keyed(&j, &same, &op));
    return weir_job_run(&j, policy, weir_host_reduce_by_key, reduce_by_key);
}

static weir_status launch_select(job *j, const char *element, size_t size, launch_turn turn) {
    weir_element stencil = element_of(j->in[1]);
    bool unique = j->a.flags & KERNEL_UNIQUE;
    kernel_name name = {unique ? "select<$t,$b,heads<$f>,$n>" : "select<$t,$b,passes<$f>,$n>",
                        weir_spell_tested(j, stencil.size ? stencil : element_of(j->in[0])),
                        stencil.size ? "$a" : "none", element,
                        .f = spell_test(j, unique ? "equal<$a>" : "nonzero<$a>")};
    size_t widest = max_of(size, stencil.size);
    return launch_tiles(j, &name, scan_rows(j->count, widest), KERNEL_RUN(widest), sizeof(size_t),
                        turn);
}

static weir_status copy_input_aside(job *j) {
    kernel_arguments before = j->a;
    kernel_input readers[2] = {j->readers[0], j->readers[1]};
    forget_inputs(j);
    void *aside = NULL;
    size_t size = element_of(j->in[0]).size;
    TRY(weir_call_scratch(&j->call, j->count * size, &aside));
    TRY(weir_job_copy(j, j->a.in[0], aside, size, LAUNCH_EARLY));
    memcpy(j->readers, readers, sizeof readers);
    j->a = before;
    j->a.in[0] = aside;
    return WEIR_OK;
}

/* For elements that no kernel takes whole: it selects their indices, and gathers. */
static weir_status select_by_index(job *j) {
    kernel_arguments whole = j->a;
    void *scratch = NULL;
    TRY(weir_call_scratch(&j->call, (j->count + 1) * sizeof(size_t), &scratch));
    size_t *kept = (size_t *)scratch + j->count;
    j->a.out[0] = scratch;
    j->a.result = kept;
    TRY(launch_select(j, "counting", sizeof(size_t), LAUNCH_EARLY));
    forget_inputs(j);
    j->a.bound = (const unsigned long long *)kept;
    TRY(weir_job_gather(j, whole.in[0], (weir_array){scratch, SIZE_ELEMENT}, whole.out[0],
                        element_of(j->in[0]).size, LAUNCH_EARLY));
    j->a =
        (kernel_arguments){.in = {kept}, .count = 1, .result = whole.result, .flags = j->a.flags};
    return weir_job_launch(
        j, &(kernel_name){.pattern = "reduce<fold<u64,none,identity,u64,plus<u64>>>"}, 1,
        LAUNCH_LAST);
}

static weir_status select_elements(job *j) {
    size_t size = element_of(j->in[0]).size;
    if (j->in[1].name && !j->out[0].name) { /* Only the stencil matters to the count. */
        j->readers[0] = (kernel_input){};
        return launch_select(j, "counting", sizeof(size_t), LAUNCH_LAST);
    }
    bool plain = is_plain(j->in[0]);
    bool whole = !j->in[1].name || !plain || weir_word_size(size, j->a.in[0], j->a.out[0]) == size;
    if (j->count && j->a.in[0] && j->a.in[0] == j->a.out[0]) {
        if (!whole || (j->a.flags & KERNEL_PARTITION)) {
            TRY(copy_input_aside(j));
        } else {
            j->a.flags |= KERNEL_IN_PLACE;
        }
    }
    if (!whole) {
        return select_by_index(j);
    }
    if (!j->in[1].name) {
        return launch_select(j, "$a", size, LAUNCH_LAST);
    }
    return launch_select(j, plain ? weir_spell_word(size) : weir_spell_moved(j), size, LAUNCH_LAST);
}

static job selection(weir_array in, weir_array stencil, size_t count, weir_array out, size_t *kept,
                     weir_place place) {
    return (job){
        .in = {range_of(in, count, "the input"), if_present(stencil, count, "the stencil")},
        .out = {if_wanted(out, count > 0, "the output")},
        .in_place = MAY_BE(0, 0) | (in.data == stencil.data ? MAY_BE(0, 1) : 0),
        .count = count,
        .result = count_if_wanted(kept),
        .place = place};
}

static weir_status use_selection(job *j, unsigned form) {
    j->a.flags = form;
    TRY(j->count ? weir_require_an_output(j) : WEIR_OK);
    TRY(weir_use_inputs(j));
    return weir_widen(j, 0, j->out[0]);
}

static weir_status run_selection(job *j, weir_policy policy, const weir_op *test, unsigned form) {
    TRY(use_selection(j, form));
    TRY(weir_use_predicate(j, test, element_of(j->in[j->in[1].name ? 1 : 0])));
    return weir_job_run(j, policy, weir_host_select, select_elements);
}

weir_status weir_copy_if_tagged(weir_policy policy, weir_array in, weir_array stencil, size_t count,
                                weir_array out, weir_op test, size_t *kept, weir_place place) {
    job j = selection(in, stencil, count, out, kept, place);
    return run_selection(&j, policy, &test, 0);
}

weir_status weir_remove_if_tagged(weir_policy policy, weir_array in, weir_array stencil,
                                  size_t count, weir_array out, weir_op test, size_t *kept,
                                  weir_place place) {
    job j = selection(in, stencil, count, out, kept, place);
    return run_selection(&j, policy, &test, KERNEL_OTHER_FORM);
}

weir_status weir_partition_tagged(weir_policy policy, weir_array in, size_t count, weir_array out,
                                  weir_op test, size_t *kept, weir_place place) {
    job j = selection(in, WEIR_NO_ARRAY, count, out, kept, place);
    j.out[0].count = count;
    return run_selection(&j, policy, &test, KERNEL_PARTITION);
}

weir_status weir_unique_tagged(weir_policy policy, weir_array in, size_t count, weir_array out,
                               weir_op same, size_t *kept, weir_place place) {
    job j = selection(in, WEIR_NO_ARRAY, count, out, kept, place);
    TRY(use_selection(&j, KERNEL_UNIQUE));
    TRY(weir_use_equality(&j, &same, element_of(j.in[0]), element_of(j.in[0])));
    return weir_job_run(&j, policy, weir_host_select, select_elements);
}
