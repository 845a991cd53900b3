#include "policies/inputs.h"

#include "policies/operators.h"

static weir_status use_computed(job *j, int input) {
    job_range *range = &j->in[input];
    const weir_op *op = range->array.data;
    REQUIRE_ARGUMENT(op, range->name);
    TRY(weir_use_generator(j, op, input));
    weir_type index = op->definition->parameter_elements[0].type;
    if ((index == WEIR_INT32 && range->count > (size_t)INT32_MAX + 1) ||
        (index == WEIR_UINT32 && range->count > (size_t)UINT32_MAX + 1)) {
        return FAIL(WEIR_OVERFLOW, "the operator %s needs a 64-bit index for %zu elements",
                    op->definition->name, range->count);
    }
    weir_element e = op->definition->result_element;
    range->array = (weir_array){NULL, e};
    range->computed = op;
    static const kernel_input of_structs[] = {{"computed<op2>", "op2::result"},
                                              {"computed<op3>", "op3::result"}};
    j->readers[input] = of_structs[input];
    if (e.type != WEIR_OTHER) {
        j->readers[input].as = weir_spell_exactly(e.type);
    }
    return WEIR_OK;
}

weir_status weir_use_inputs(job *j) {
    for (int i = 0; i < 2; i++) {
        TRY(j->in[i].array.element.type == WEIR_COMPUTED ? use_computed(j, i) : WEIR_OK);
    }
    return WEIR_OK;
}

weir_status weir_widen(job *j, int input, job_range out) {
    static const char *const stored[] = {
        NULL,          "stored<bool>", "stored<u8>",  "stored<u16>", "stored<u32>",
        "stored<u64>", "stored<i8>",   "stored<i16>", "stored<i32>", "stored<i64>",
        "stored<f32>", "stored<f64>",  "stored<f16>", "stored<bf16>"};
    job_range *in = &j->in[input];
    weir_type from = element_of(*in).type;
    weir_type to = element_of(out).type;
    if (!out.name) {
        return WEIR_OK;
    }
    TRY(weir_require_holds(out, *in));
    if (from != to) {
        in->as = element_of(out);
        j->readers[input] = (kernel_input){in->computed ? j->readers[input].from : stored[from],
                                           weir_spell_exactly(to)};
    }
    return WEIR_OK;
}

static bool has_pointers(const weir_op *op) {
    return op && op->definition && weir_kernel_has_pointers(op->definition);
}

bool weir_goes_singly(const job *j) {
    weir_element x = element_of(j->in[0]);
    bool gets_indices = !j->in[0].name || (x.size >= 4 && x.type && x.type < WEIR_FLOAT);
    return has_pointers(j->in[0].computed) || has_pointers(j->in[1].computed) ||
           (gets_indices && has_pointers(j->ops[TESTS]));
}

const char *weir_spell_moved(const job *j) {
    weir_element e = element_of(j->in[0]);
    return e.type == WEIR_OTHER ? "op2::result" : weir_spell_word(e.size);
}
