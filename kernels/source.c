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

/* Only texts that need one of these headers pay for its compilation. */
static void write_includes(FILE *out, const scope *s) {
    static const char *const include = "#include \"kernels/device/c_%s.cuh\"\n";
    if (s->uses_halves) {
        fprintf(out, include, "half");
    }
    if (s->uses_atomics) {
        fprintf(out, include, "atomics");
    }
    if (s->uses_builtins) {
        fprintf(out, include, "builtins");
    }
}

static void write_struct(FILE *out, const scope *s, const declaration *d) {
    fprintf(out, "struct %s { ", d->name);
    weir_translate(out, s, d->text);
    fputs(" };\n", out);
}

/* C++ converts no int to an enum, so the type is the integer that C gives it, and the enumerators
 * are constants. A real enum, out of sight, counts their values. */
static void write_enum(FILE *out, const scope *s, const declaration *d) {
    fprintf(out, "namespace weir_enum_%s { enum weir_values { ", d->name);
    weir_translate(out, s, d->text);
    fprintf(out, " }; }\nusing %s = weir_enum<%zu, %d", d->name, d->size, s->is_cpp);
    for (token t = weir_token_at(d->text); !token_is_end(t); t = next_in_list(t)) {
        fprintf(out, ", weir_enum_%s::%.*s", d->name, token_length(t), t.start);
    }
    fputs(">;\n", out);
    for (token t = weir_token_at(d->text); !token_is_end(t); t = next_in_list(t)) {
        fprintf(out, "constexpr auto %.*s = weir_enumerator<%s>(weir_enum_%s::%.*s);\n",
                token_length(t), t.start, d->name, d->name, token_length(t), t.start);
    }
}

static void write_typedef(FILE *out, const scope *s, const declaration *d) {
    fprintf(out, "using %s = ", d->name);
    weir_translate(out, s, d->text);
    fputs(";\n", out);
}

/* Functions stand apart from the structs. C++ also looks for a function beside its arguments'
 * types, where it would find another file's function of the same name. */
static void write_function(FILE *out, const scope *s, const declaration *d) {
    fputs("namespace weir_functions { inline ", out);
    weir_translate_function(out, s, d->text);
    fputs(" }\n", out);
}

/* One operator's result may be another's argument, so a type that both have must be one type. */
static int first_with_type(const scope *scopes, int index, const declaration *d) {
    int first = 0;
    bool may_be_struct = d->kind == DECLARES_STRUCT || d->kind == DECLARES_TYPEDEF;
    while (first < index && !(may_be_struct && weir_scope_has_same(&scopes[first], d))) {
        first++;
    }
    return first;
}

static void write_declaration(FILE *out, const scope *scopes, int index, const declaration *d) {
    static void (*const writers[])(FILE *, const scope *,
                                   const declaration *) = {[DECLARES_STRUCT] = write_struct,
                                                           [DECLARES_ENUM] = write_enum,
                                                           [DECLARES_TYPEDEF] = write_typedef,
                                                           [DECLARES_FUNCTION] = write_function};
    fprintf(out, "#line 1 \"%s %s\"\n", weir_declaration_words[d->kind], d->name);
    int first = first_with_type(scopes, index, d);
    if (first < index) {
        fprintf(out, "using at%d::%s;\n", first, d->name);
    } else {
        writers[d->kind](out, &scopes[index], d);
    }
    if (d->kind == DECLARES_STRUCT) {
        fprintf(out, "static_assert(sizeof(%s) == %zu, \"it has another size on the host\");\n",
                d->name, d->size);
    }
}

/* Writes one of an operator's texts, with weir's own before it. */
static void write_after(FILE *out, const char *before, const scope *s, const char *text) {
    fputs(before, out);
    weir_translate(out, s, text);
}

static void write_operator(FILE *out, const scope *scopes, int index) {
    const scope *s = &scopes[index];
    const weir_operator *op = s->op;
    const char *second = op->parameters[1];
    fprintf(out, "namespace at%d { namespace weir_functions {} using namespace weir_functions;\n",
            index);
    for (size_t i = 0; i < s->count; i++) {
        if (s->declarations[i].is_needed) {
            write_declaration(out, scopes, index, &s->declarations[i]);
        }
    }
    fprintf(out, "#line 1 \"operator %s\"\n", op->name);
    write_after(out, "struct weir_state { ", s, op->state);
    write_after(out, " char weir_end_; };\n#line 1\n__forceinline__ ", s, op->result);
    write_after(out, " weir_call(const weir_state *state, ", s, op->parameters[0]);
    write_after(out, second ? ", " : "", s, second ? second : "");
    write_after(out, ") {\n#line 1\n", s, op->body);
    write_after(out, "\n}\nstruct weir_first { ", s, op->parameters[0]);
    write_after(out, ", weir_type_; }; struct weir_second { ", s, second ? second : "char none");
    write_after(out, ", weir_type_; }; using weir_result = ", s, op->result);
    fputs("; }\n", out);
}

/* Writes namespace `c`, in which each operator has a namespace. False if memory runs out. */
static bool write_operators(FILE *out, kernel_operators operators) {
    scope scopes[KERNEL_OPERATORS] = {};
    bool ok = true;
    for (int i = 0; ok && i < KERNEL_OPERATORS; i++) {
        ok = !operators.at[i] || weir_scope_open(&scopes[i], operators.at[i]);
        write_includes(out, &scopes[i]);
    }
    fputs("namespace c {\n", out);
    for (int i = 0; ok && i < KERNEL_OPERATORS; i++) {
        if (operators.at[i]) {
            write_operator(out, scopes, i);
        }
    }
    fputs("}\n", out);
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        weir_scope_close(&scopes[i]);
    }
    return ok;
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
    fprintf(out, "#include \"kernels/device/%s.cuh\"\n#include \"kernels/device/prelude.cuh\"\n",
            header_for(name));
    bool is_whole = write_operators(out, operators);
    int states = 0;
    fputs("#line 1 \"weir\"\nnamespace weir {\n", out);
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        if (operators.at[i]) {
            write_functor(out, i);
            states = i + 1;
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
    if (fclose(out) != 0 || !is_whole) {
        free(*source);
        return FAIL_HOST_MEMORY();
    }
    return WEIR_OK;
}
