/* Writes the text of a kernel with users' operators. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/compile.h"
#include "kernels/translate.h"
#include "src/status.h"

/* Which header has the kernels whose names start so. */
static const char *header_for(const char *name) {
    static const char *const headers[][2] = {
        {"reduce_by_key", "keyed"}, {"scan_by_key", "keyed"},   {"map", "map"},
        {"reduce", "reduce"},       {"segmented", "segmented"}, {"merge", "merge"},
        {"sort", "merge"},          {"permute", "map"},         {"reverse", "map"},
        {"histogram", "histogram"}, {"group", "groups"},        {"top", "top"}};
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        if (strncmp(name, headers[i][0], strlen(headers[i][0])) == 0) {
            return headers[i][1];
        }
    }
    return "scan";
}

static bool mentions(const weir_operator *op, const char *word) {
    const char *texts[] = {op->result, op->parameters[0], op->parameters[1], op->state, op->body};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        if (texts[i] && strstr(texts[i], word)) {
            return true;
        }
    }
    return false;
}

/* A struct can only hold earlier ones, so this ends. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool is_needed(const weir_operator *op, const weir_struct_text *s) {
    bool needed = mentions(op, s->name);
    for (const weir_struct_text *later = *op->structs; later && !needed; later = later->next) {
        needed = later->order > s->order && strstr(later->members, s->name) && is_needed(op, later);
    }
    return needed;
}

static const weir_struct_text *struct_after(const weir_operator *op, const weir_struct_text *last) {
    const weir_struct_text *next = NULL;
    for (const weir_struct_text *s = op->structs ? *op->structs : NULL; s; s = s->next) {
        if ((!last || s->order > last->order) && (!next || s->order < next->order)) {
            next = s;
        }
    }
    return next;
}

/* Whether an operator of another file has a struct of the same name and members. */
static bool is_shared(const weir_struct_text *s, const weir_operator *other) {
    for (const weir_struct_text *known = NULL; other && (known = struct_after(other, known));) {
        if (strcmp(known->name, s->name) == 0 && strcmp(known->members, s->members) == 0) {
            return is_needed(other, known);
        }
    }
    return false;
}

static void write_structs(FILE *out, const weir_operator *op, const weir_operator *earlier) {
    for (const weir_struct_text *s = NULL; (s = struct_after(op, s));) {
        if (!is_needed(op, s)) {
            continue;
        }
        fprintf(out, "#line 1 \"struct %s\"\n", s->name);
        if (is_shared(s, earlier)) {
            fprintf(out, "using at0::%s;\n", s->name);
        } else {
            fprintf(out, "struct %s { ", s->name);
            weir_translate(out, op, s->members);
            fputs(" };\n", out);
        }
        fprintf(out, "static_assert(sizeof(%s) == %zu, \"it has another size on the host\");\n",
                s->name, s->size);
    }
}

static void write_operator(FILE *out, kernel_operators operators, int index) {
    const weir_operator *op = operators.at[index];
    const char *second = op->parameters[1];
    fprintf(out, "namespace at%d {\n", index);
    write_structs(out, op, index == 1 ? operators.at[0] : NULL);
    fprintf(out, "#line 1 \"operator %s\"\nstruct weir_state { ", op->name);
    weir_translate(out, op, op->state);
    fprintf(out, " char weir_end_; };\n");
    fprintf(out,
            "#line 1\n__forceinline__ %s weir_call(const weir_state *state, %s%s%s) {\n#line 1\n",
            op->result, op->parameters[0], second ? ", " : "", second ? second : "");
    weir_translate(out, op, op->body);
    fprintf(out,
            "\n}\nstruct weir_first { %s, weir_type_; }; struct weir_second { %s, weir_type_; }; "
            "using weir_result = %s; }\n",
            op->parameters[0], second ? second : "char none", op->result);
}

bool weir_operator_may_write(const weir_operator *op) {
    bool may = weir_may_make_pointers(op, op->state) || weir_may_make_pointers(op, op->body);
    for (const weir_struct_text *s = NULL; !may && (s = struct_after(op, s));) {
        may = is_needed(op, s) && weir_may_make_pointers(op, s->members);
    }
    return may;
}

static void write_functor(FILE *out, int index) {
    fprintf(out, "using op%d = users<%d", index, index);
    static const char *const parts[] = {"state", "first", "second", "result", "call"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        fprintf(out, ", c::at%d::weir_%s", index, parts[i]);
    }
    fputs(">;\n", out);
}

weir_status weir_kernel_source(const char *name, kernel_operators operators, char **source) {
    size_t size = 0;
    FILE *out = open_memstream(source, &size);
    if (!out) {
        return FAIL_HOST_MEMORY();
    }
    fprintf(out,
            "#include \"kernels/device/%s.cuh\"\n#include "
            "\"kernels/device/prelude.cuh\"\nnamespace c {\n",
            header_for(name));
    int states = 0;
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        if (operators.at[i]) {
            write_operator(out, operators, i);
            states = i + 1;
        }
    }
    fputs("}\n#line 1 \"weir\"\nnamespace weir {\n", out);
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        if (operators.at[i]) {
            write_functor(out, i);
        }
    }
    for (int i = 0; i < 2; i++) {
        if (operators.inputs[i].from) {
            fprintf(out, "namespace { template <> struct reader<%d> : converting<%s, %s> {}; }\n",
                    i, operators.inputs[i].from, operators.inputs[i].as);
        }
    }
    fprintf(out,
            "extern \"C\" __global__ WEIR_BOUNDS(%s) void weir_kernel(const "
            "__grid_constant__ long_arguments<%d> passed) { "
            "enter<%s>(reinterpret_cast<const arguments &>(passed)); }\n}\n",
            name, states, name);
    if (fclose(out) != 0) {
        free(*source);
        return FAIL_HOST_MEMORY();
    }
    return WEIR_OK;
}
