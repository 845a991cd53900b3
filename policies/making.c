/* sequence, fill, and the transforms. */
#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"

static size_t map_blocks(size_t count, size_t rows, size_t widest) {
    return blocks_for(count, KERNEL_THREADS * rows * KERNEL_RUN(widest));
}

weir_status weir_job_sequence(job *j, weir_element e, launch_turn turn) {
    kernel_name name = {"map<$t,counting,none,progression<$t>,4>",
                        .t = e.type == WEIR_BOOL ? "bool" : weir_spell_signless(e)};
    return weir_job_launch(j, &name, map_blocks(j->count, 4, e.size), turn);
}

static weir_status sequence(job *j) {
    return weir_job_sequence(j, element_of(j->out[0]), LAUNCH_LAST);
}

weir_status weir_sequence_tagged(weir_policy policy, weir_array out, size_t count,
                                 weir_scalar start, weir_scalar step) {
    job j = {.out = {range_of(out, count, "the output")}, .count = count};
    TRY(weir_require_numbers(j.out[0]));
    TRY(weir_scalar_store(start, out.element, "the start", &j.a.value[0]));
    TRY(weir_scalar_store(
        step, out.element.type == WEIR_BOOL ? (weir_element){8, WEIR_INT64} : out.element,
        "the step", &j.a.value[1]));
    return weir_job_run(&j, policy, weir_host_sequence, sequence);
}

static weir_status repeat(job *j, size_t size, launch_turn turn) {
    enum { RUN_BYTES = 16, STORES = 16 };
    size_t period = size >> min_of((size_t)__builtin_ctzll(size), 4);
    bool short_period = period <= KERNEL_THREADS;
    j->a.numbers[0] = size;
    j->a.numbers[1] = short_period ? KERNEL_THREADS / period * period : KERNEL_THREADS;
    j->a.numbers[2] = short_period ? STORES : 1;
    return weir_job_launch(
        j, &(kernel_name){.pattern = "repeat"},
        blocks_for(j->a.count * size, RUN_BYTES * j->a.numbers[1] * j->a.numbers[2]), turn);
}

/* A copy could wait for the stream, and could not be captured. So launches carry the value. */
static weir_status upload(job *j, const char *value, size_t size) {
    void *place = NULL;
    TRY(weir_call_scratch(&j->call, size, &place));
    kernel_arguments whole = j->a;
    j->a.count = 1;
    j->a.bound = NULL;
    for (size_t done = 0; done < size; done += KERNEL_VALUE_BYTES) {
        size_t piece = min_of(size - done, KERNEL_VALUE_BYTES);
        memcpy(j->a.value, value + done, piece);
        j->a.out[0] = (char *)place + done;
        TRY(repeat(j, piece, LAUNCH_EARLY));
    }
    j->a = whole;
    j->a.in[0] = place;
    return WEIR_OK;
}

static weir_status fill(job *j) {
    const char *value = j->in[0].array.data;
    size_t size = element_of(j->out[0]).size;
    j->a.in[0] = NULL;
    if (size > KERNEL_VALUE_BYTES) {
        TRY(upload(j, value, size));
    } else {
        memcpy(j->a.value, value, size);
    }
    if (weir_word_size(size, j->a.out[0], NULL) != size) {
        return repeat(j, size, LAUNCH_LAST);
    }
    kernel_name name = {"map<$t,counting,none,constant<$t>,4>", .t = weir_spell_word(size)};
    return weir_job_launch(j, &name, map_blocks(j->count, 4, size), LAUNCH_LAST);
}

weir_status weir_fill_tagged(weir_policy policy, weir_array out, size_t count, const void *value) {
    REQUIRE_ARGUMENT(value, "the value");
    job j = {
        .in = {{.array.data = value}}, .out = {range_of(out, count, "the output")}, .count = count};
    return weir_job_run(&j, policy, weir_host_fill, fill);
}

weir_status weir_job_map(job *j, kernel_name name, size_t widest, launch_turn turn) {
    enum { MOST_BLOCKS_AT_ONCE = 8 };
    size_t rows = j->in[1].name ? 2 : 4;
    rows = widest > 32 ? 1 : rows;
    size_t blocks = map_blocks(j->count, rows, widest);
    name.pattern = "map<$t,$a,$b,$f,$n>";
    if (widest == 0 || weir_goes_singly(j)) {
        /* A thread gets several elements only once the card is full. */
        size_t full =
            (size_t)weir_driver_facts[j->call.device].multiprocessors * MOST_BLOCKS_AT_ONCE;
        name.pattern = "map_singly<$t,$a,$b,$f,$n>";
        blocks = max_of(blocks_for(j->count, KERNEL_THREADS * rows),
                        min_of(blocks_for(j->count, KERNEL_THREADS), full));
    }
    name.n = weir_spell_number(rows);
    return weir_job_launch(j, &name, blocks, turn);
}

static weir_status transform(job *j) {
    weir_element x = element_of(j->in[0]);
    weir_element y = element_of(j->in[1]);
    weir_element out = element_of(j->out[0]);
    kernel_name name = {.a = x.size ? weir_spell_type(j, x, "op0::first") : "counting",
                        .b = weir_spell_type(j, y, "op0::second"),
                        .t = weir_spell_type(j, out, "op0::result"),
                        .f = "op0"};
    if (!is_custom(j)) {
        static const char *const operations[] = {"plus<$t>", "minus<$t>", "multiplies<$t>",
                                                 "min<$t>", "max<$t>"};
        name.f = operations[j->a.operators[TESTS]];
        if (j->a.operators[TESTS] < KERNEL_MIN) {
            name.a = name.b = name.t = weir_spell_signless(out);
        }
    }
    return weir_job_map(j, name, max_of(max_of(x.size, y.size), out.size), LAUNCH_LAST);
}

weir_status weir_transform_tagged(weir_policy policy, weir_array a, weir_array b, size_t count,
                                  weir_array out, weir_op op) {
    job j = {.in = {if_present(a, count, "the input"), if_present(b, count, "the second input")},
             .out = {if_present(out, count, "the output")},
             .in_place = MAY_BE(0, 0) | MAY_BE(0, 1),
             .count = count};
    TRY(weir_use_inputs(&j));
    if (!op.definition && j.in[0].name && j.in[1].name) {
        TRY(weir_widen(&j, 0, j.out[0]));
        TRY(weir_widen(&j, 1, j.out[0]));
    }
    TRY(weir_use_transform(&j, &op, j.in[0].name ? element_of(j.in[0]) : SIZE_ELEMENT,
                           element_of(j.in[1]), out.element));
    return weir_job_run(&j, policy, weir_host_transform, transform);
}
