/* Writes the text of a kernel with users' operators. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/compile.h"
#include "src/status.h"

/* Which header has the kernels whose names start so. */
static const char *header_for(const char *name) {
    static const char *const headers[][2] = {
        {"reduce_by_key", "keyed"}, {"scan_by_key", "keyed"}, {"map", "map"},
        {"reduce", "reduce"},       {"segmented", "reduce"},  {"merge", "merge"},
        {"sort", "merge"}};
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

/* Two operators may share a struct. The first defines it, and both check its size. */
static void write_structs(FILE *out, const weir_operator *op) {
    for (const weir_struct_text *s = NULL; (s = struct_after(op, s));) {
        if (is_needed(op, s)) {
            fprintf(out,
                    "#ifndef has_%s\n#define has_%s\n#line 1 \"struct %s\"\nstruct %s { %s "
                    "};\n#endif\n",
                    s->name, s->name, s->name, s->name, s->members);
            fprintf(out, "static_assert(sizeof(%s) == %zu, \"it has another size on the host\");\n",
                    s->name, s->size);
        }
    }
}

/* The length of the "(name)" at `text`, if that starts a compound literal of a known struct. */
static size_t literal_type_length(const weir_operator *op, const char *text) {
    const char *name = text + 1 + strspn(text + 1, " ");
    size_t length = strcspn(name, " )");
    const char *close = name + length + strspn(name + length, " ");
    if (*close != ')' || close[1 + strspn(close + 1, " ")] != '{') {
        return 0;
    }
    const weir_struct_text *s = op->structs ? *op->structs : NULL;
    while (s && (strlen(s->name) != length || strncmp(s->name, name, length) != 0)) {
        s = s->next;
    }
    return s ? (size_t)(close + 1 - text) : 0;
}

/* C++ writes a compound literal without the parentheses. */
static void write_body(FILE *out, const weir_operator *op) {
    for (const char *at = op->body; *at;) {
        size_t length = *at == '(' ? literal_type_length(op, at) : 0;
        if (length) {
            fprintf(out, " %.*s", (int)length - 2, at + 1);
        } else {
            fputc(*at, out);
        }
        at += length ? length : 1;
    }
}

static void write_operator(FILE *out, const weir_operator *op, int index) {
    const char *second = op->parameters[1];
    write_structs(out, op);
    fprintf(out,
            "#line 1 \"operator %s\"\nnamespace at%d { struct members { %s char weir_end_; };\n",
            op->name, index, op->state);
    fprintf(out, "#line 1\n__forceinline__ %s call(const members *state, %s%s%s) {\n#line 1\n",
            op->result, op->parameters[0], second ? ", " : "", second ? second : "");
    write_body(out, op);
    fprintf(out,
            "\n}\nstruct first { %s, weir_type_; }; struct second { %s, weir_type_; }; using "
            "result = %s; }\n",
            op->parameters[0], second ? second : "char none", op->result);
}

static void write_functor(FILE *out, int index) {
    fprintf(out,
            "using op%d = users<%d, user::at%d::members, user::at%d::first, user::at%d::second, "
            "user::at%d::result, user::at%d::call>;\n",
            index, index, index, index, index, index, index);
}

weir_status weir_kernel_source(const char *name, kernel_operators operators, char **source) {
    size_t size = 0;
    FILE *out = open_memstream(source, &size);
    if (!out) {
        return FAIL_HOST_MEMORY();
    }
    fprintf(out,
            "#include \"kernels/device/%s.cuh\"\n#include "
            "\"kernels/device/prelude.cuh\"\nnamespace user {\n",
            header_for(name));
    for (int i = 0; i < 2; i++) {
        if (operators.at[i]) {
            write_operator(out, operators.at[i], i);
        }
    }
    fputs("}\n#line 1 \"weir\"\nnamespace weir {\n", out);
    for (int i = 0; i < 2; i++) {
        if (operators.at[i]) {
            write_functor(out, i);
        }
    }
    fprintf(out,
            "extern \"C\" __global__ WEIR_BOUNDS(%s) void weir_kernel(const "
            "__grid_constant__ long_arguments passed) { enter<%s>(passed.all); }\n}\n",
            name, name);
    if (fclose(out) != 0) {
        free(*source);
        return FAIL_HOST_MEMORY();
    }
    return WEIR_OK;
}
