/* The algorithms that give one value for a range, and the histogram. */
#include <float.h>
#include <math.h>

#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"

/* As `part` in kernels/device/reduce.cuh has it. */
static size_t tile_of(weir_element x, weir_element y) {
    size_t rows = x.size + max_of(y.size, 1) > 64 ? 1 : KERNEL_STREAM_ROWS;
    return KERNEL_THREADS * rows * KERNEL_RUN(max_of(x.size, y.size));
}

/* `$n` in the name's pattern stands behind the part. */
static weir_status launch_reduce(job *j, kernel_name *name, size_t total_size) {
    size_t tile = tile_of(element_of(j->in[0]), element_of(j->in[1]));
    /* One block is done with two tiles before two blocks could meet. */
    size_t blocks = j->count <= 2 * tile ? 1 : weir_job_resident_blocks(j, j->count, tile);
    name->n = "";
    if (weir_goes_singly(j)) { /* Such operators wait for memory, so they need every thread. */
        name->n = ",false";
        blocks = blocks_for(j->count, KERNEL_THREADS);
        TRY(weir_job_limit_to_resident(j, name, &blocks));
    }
    TRY(weir_job_slots(j, blocks, total_size));
    return weir_job_launch(j, name, blocks, LAUNCH_ONLY_FOR_RESULT);
}

static job reduction(weir_array in, size_t count, job_range result, weir_place place) {
    return (job){
        .in = {range_of(in, count, "the input")}, .count = count, .result = result, .place = place};
}

static weir_status fold(job *j) {
    weir_element x = element_of(j->in[0]);
    weir_element y = element_of(j->in[1]);
    weir_element total = element_of(j->result);
    kernel_name name = {"reduce<fold<$a,$b,$f,$t,$g>$n>", .b = "none", .f = "identity"};
    weir_spell_combiner(j, x, total, &name);
    unsigned operation = j->a.operators[COMBINES];
    if (j->ops[TESTS] && j->ops[TESTS]->definition) {
        name.a = weir_spell_type(j, x, "op0::first");
        name.b = weir_spell_type(j, y, "op0::second");
        name.f = "op0";
    } else if (j->ops[TESTS]) {
        bool dot = j->a.operators[TESTS] == KERNEL_MULTIPLIES && operation == KERNEL_PLUS;
        if (!dot && !is_custom(j)) {
            name = (kernel_name){name.pattern, weir_spell_type(j, x, NULL),
                                 .t = weir_spell_type(j, total, NULL), .g = "any<$t,1>"};
        }
        name.b = name.a;
        name.f = dot && !is_custom(j) ? "multiplies<$t>" : "any<$t,0>";
    } else if (!is_custom(j) && operation >= KERNEL_MIN && x.size == total.size) {
        name.g = operation == KERNEL_MIN ? "min<$t>" : "max<$t>";
    }
    return launch_reduce(j, &name, total.size);
}

static weir_status run_fold(job *j, weir_policy policy, const weir_op *op, weir_scalar init) {
    TRY(weir_use_combiner(j, op, element_of(j->result)));
    TRY(weir_scalar_store(init, element_of(j->result), "the start value", j->a.value));
    return weir_job_run(j, policy, weir_host_fold, fold);
}

weir_status weir_reduce_tagged(weir_policy policy, weir_array in, size_t count, weir_op op,
                               weir_scalar init, weir_array result, weir_place place) {
    job j = reduction(in, count, range_of(result, 1, "the place for the result"), place);
    TRY(weir_use_inputs(&j));
    TRY(weir_require_holds(j.result, j.in[0]));
    return run_fold(&j, policy, &op, init);
}

weir_status weir_transform_reduce_tagged(weir_policy policy, weir_array a, weir_array b,
                                         size_t count, weir_op transform, weir_op op,
                                         weir_scalar init, weir_array result, weir_place place) {
    job j = reduction(a, count, range_of(result, 1, "the place for the result"), place);
    j.in[1] = if_present(b, count, "the second input");
    TRY(weir_use_inputs(&j));
    TRY(weir_use_transform(&j, &transform, element_of(j.in[0]), element_of(j.in[1]),
                           result.element));
    if (!transform.definition) {
        TRY(weir_require_holds(j.result, j.in[0]));
    }
    return run_fold(&j, policy, &op, init);
}

static weir_status tally(job *j) {
    kernel_name name = {"reduce<tally<$a,$f>$n>", weir_spell_tested(j, element_of(j->in[0])),
                        .f = spell_test(j, j->ops[TESTS]->builtin == WEIR_BUILTIN_EQUAL
                                               ? "equal_to_value<$a>"
                                               : "nonzero<$a>")};
    return launch_reduce(j, &name, sizeof(size_t));
}

weir_status weir_count_tagged(weir_policy policy, weir_array in, size_t count, weir_scalar value,
                              size_t *result, weir_place place) {
    job j = reduction(in, count, size_result(result), place);
    TRY(weir_use_inputs(&j));
    weir_op same = WEIR_EQUAL;
    TRY(weir_use_equality(&j, &same, element_of(j.in[0]), element_of(j.in[0])));
    TRY(weir_scalar_store(value, element_of(j.in[0]), "the value", j.a.value));
    return weir_job_run(&j, policy, weir_host_tally, tally);
}

weir_status weir_count_if_tagged(weir_policy policy, weir_array in, size_t count, weir_op test,
                                 size_t *result, weir_place place) {
    job j = reduction(in, count, size_result(result), place);
    TRY(weir_use_inputs(&j));
    TRY(weir_use_predicate(&j, &test, element_of(j.in[0])));
    return weir_job_run(&j, policy, weir_host_tally, tally);
}

static weir_status find(job *j) {
    weir_element y = element_of(j->in[1]);
    kernel_name name = {"reduce<find<$a,$b,$f>$n>", weir_spell_tested(j, element_of(j->in[0])),
                        is_custom(j) ? weir_spell_type(j, y, "op0::second")
                                     : weir_spell_word(y.size),
                        .f = spell_test(j, y.size ? "equal<$a>" : "nonzero<$a>")};
    return launch_reduce(j, &name, sizeof(size_t));
}

weir_status weir_find_if_tagged(weir_policy policy, weir_array in, size_t count, weir_op test,
                                size_t *index, weir_place place) {
    job j = reduction(in, count, size_result(index), place);
    TRY(weir_use_inputs(&j));
    TRY(weir_use_predicate(&j, &test, element_of(j.in[0])));
    return weir_job_run(&j, policy, weir_host_find, find);
}

weir_status weir_equal_tagged(weir_policy policy, weir_array a, weir_array b, size_t count,
                              weir_op same, bool *result, weir_place place) {
    job j = reduction(a, count, range_of(WEIR_ARRAY(result), 1, "the place for the result"), place);
    j.in[1] = range_of(b, count, "the second input");
    TRY(weir_use_inputs(&j));
    TRY(weir_use_equality(&j, &same, element_of(j.in[0]), element_of(j.in[1])));
    return weir_job_run(&j, policy, weir_host_find, find);
}

static weir_status extreme(job *j) {
    weir_element x = element_of(j->in[0]);
    j->a.flags ^= j->a.flags & KERNEL_OTHER_FORM ? KERNEL_DESCENDING : 0;
    kernel_name name = {"reduce<extreme<$a,$f>$n>", weir_spell_ordered(j, x),
                        .f = spell_test(j, "order<$a>")};
    return launch_reduce(j, &name, size_with_count(x.size, 8));
}

static weir_status run_extreme(job *j, weir_policy policy, const weir_op *order, unsigned form) {
    j->a.flags = form;
    TRY(weir_use_order(j, order, element_of(j->in[0])));
    return weir_job_run(j, policy, weir_host_extreme, extreme);
}

weir_status weir_min_element_tagged(weir_policy policy, weir_array in, size_t count, weir_op order,
                                    size_t *index, weir_place place) {
    job j = reduction(in, count, size_result(index), place);
    TRY(weir_use_inputs(&j));
    return run_extreme(&j, policy, &order, 0);
}

weir_status weir_max_element_tagged(weir_policy policy, weir_array in, size_t count, weir_op order,
                                    size_t *index, weir_place place) {
    job j = reduction(in, count, size_result(index), place);
    TRY(weir_use_inputs(&j));
    return run_extreme(&j, policy, &order, KERNEL_OTHER_FORM);
}

static weir_status span(job *j) {
    weir_element x = element_of(j->in[0]);
    return launch_reduce(j, &(kernel_name){"reduce<span<$a>$n>", .a = weir_spell_type(j, x, NULL)},
                         (size_t)2 * x.size);
}

weir_status weir_minmax_tagged(weir_policy policy, weir_array in, size_t count, weir_array pair,
                               weir_place place) {
    job j = reduction(in, count, range_of(pair, 2, "the place for the result"), place);
    TRY(weir_use_inputs(&j));
    TRY(weir_require_numbers(j.in[0]));
    TRY(weir_widen(&j, 0, j.result));
    weir_type type = element_of(j.in[0]).type;
    uint64_t sign = (uint64_t)(WEIR_WIDEST(type) == WEIR_INT64)
                    << ((8 * element_of(j.in[0]).size) - 1);
    bool floats = WEIR_WIDEST(type) == WEIR_DOUBLE;
    weir_number_write(floats ? weir_scalar_double(INFINITY) : weir_scalar_uint(~sign), type,
                      j.a.value);
    weir_number_write(floats ? weir_scalar_double(-INFINITY) : weir_scalar_uint(sign), type,
                      (char *)j.a.value + element_of(j.in[0]).size);
    return weir_job_run(&j, policy, weir_host_span, span);
}

static weir_status histogram(job *j) {
    weir_element x = element_of(j->in[0]);
    TRY(weir_job_clear(j, j->a.out[0], j->a.numbers[0] * sizeof(size_t)));
    /* Each block ends by adding all its bins to the output, so it should have counted far more. */
    size_t tile = max_of(tile_of(x, NO_ELEMENT), 2 * min_of(j->a.numbers[0], KERNEL_SHARED_BINS));
    return weir_job_launch(j, &(kernel_name){"histogram<$a>", .a = weir_spell_type(j, x, NULL)},
                           weir_job_resident_blocks(j, j->count, tile), LAUNCH_LAST);
}

static weir_status set_bounds(job *j, size_t bins, weir_scalar lower, weir_scalar upper) {
    weir_type type = WEIR_WIDEST(element_of(j->in[0]).type);
    TRY(weir_scalar_convert(&lower, type, "the lower bound"));
    TRY(weir_scalar_convert(&upper, type, "the upper bound"));
    uint64_t sign = type == WEIR_INT64 ? UINT64_C(1) << 63 : 0;
    double scale = type == WEIR_DOUBLE ? (double)bins / (upper.as.f - lower.as.f) : 0;
    if (type == WEIR_DOUBLE ? !(scale > 0 && scale <= DBL_MAX)
                            : (lower.as.u ^ sign) >= (upper.as.u ^ sign)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "the lower bound must be below the upper, by a finite amount");
    }
    j->a.value[0] = lower.as.u;
    j->a.value[1] = upper.as.u;
    j->a.numbers[0] = bins;
    uint64_t width = upper.as.u - lower.as.u;
    if (type == WEIR_DOUBLE) {
        memcpy(&j->a.numbers[1], &scale, sizeof scale);
    } else if (bins < width && width <= UINT32_MAX) {
        j->a.numbers[1] = (uint64_t)(((wide_product)bins << 64) / width) + 1;
    }
    return WEIR_OK;
}

weir_status weir_histogram_tagged(weir_policy policy, weir_array in, size_t count, size_t *counts,
                                  size_t bins, weir_scalar lower, weir_scalar upper) {
    job j = {.in = {range_of(in, count, "the input")},
             .out = {range_of(WEIR_ARRAY(counts), bins, "the count array")},
             .count = count,
             .runs_when_empty = true};
    TRY(weir_use_inputs(&j));
    TRY(weir_require_numbers(j.in[0]));
    if (bins == 0 || bins > UINT32_MAX) {
        return FAIL(WEIR_INVALID_ARGUMENT, "a histogram has 1 to %u bins, not %zu", UINT32_MAX,
                    bins);
    }
    TRY(set_bounds(&j, bins, lower, upper));
    return weir_job_run(&j, policy, weir_host_histogram, histogram);
}
