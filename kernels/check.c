/* weir_check_operator(): builds a transform with the operator, down to machine code. */
#include <stdio.h>
#include <stdlib.h>

#include <weir/compiler.h>

#include "kernels/compile.h"
#include "src/status.h"

/* What compiles for the oldest GPU that weir supports compiles for the later ones. */
enum { TURING = 75 };

static weir_status check_definition(const weir_operator *op) {
    if (!op->name || !op->result || !op->parameters[0] || !op->state || !op->body) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the definition of the operator is not whole");
    }
    const struct {
        const char *name;
        size_t size;
    } parts[] = {{"state", op->state_size},
                 {"first parameter", op->parameter_elements[0].size},
                 {"second parameter", op->parameter_elements[1].size},
                 {"result", op->result_element.size}};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (parts[i].size > WEIR_MAX_VALUE_BYTES) {
            return FAIL(WEIR_INVALID_ARGUMENT,
                        "the %s of the operator %s has %zu bytes, and the limit is %d",
                        parts[i].name, op->name, parts[i].size, WEIR_MAX_VALUE_BYTES);
        }
    }
    return WEIR_OK;
}

weir_status weir_check_operator(weir_op op) {
    if (!op.definition) {
        return op.builtin >= WEIR_BUILTIN_PLUS && op.builtin <= WEIR_BUILTIN_DESCENDING
                   ? WEIR_OK
                   : FAIL(WEIR_INVALID_ARGUMENT,
                          "the operator is neither built in nor from WEIR_OP()");
    }
    TRY(check_definition(op.definition));
    char name[64];
    (void)snprintf(name, sizeof name, "map_singly<%s,op0::first,%s,op0,1>",
                   op.definition->result_element.size ? "op0::result" : "none",
                   op.definition->parameters[1] ? "op0::second" : "none");
    char *code = NULL;
    TRY(weir_kernel_build(name, (kernel_operators){.at = {op.definition}}, TURING, &code));
    free(code);
    return WEIR_OK;
}
