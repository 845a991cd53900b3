#include "kernels/translate.h"

#define ASSIGNMENTS "= += -= *= /= %= &= |= ^= <<= >>="

typedef struct translation {
    FILE *out;
    const scope *scope;
} translation;

/* Whether the tokens from `t` on are these, which spaces divide. It sets `*rest` behind them. */
static bool matches(token t, const char *sequence, token *rest) {
    for (token wanted = weir_token_at(sequence); !token_is_end(wanted);
         wanted = token_after(wanted)) {
        if (t.end - t.start != wanted.end - wanted.start ||
            strncmp(t.start, wanted.start, (size_t)(t.end - t.start)) != 0) {
            return false;
        }
        t = token_after(t);
    }
    *rest = t;
    return true;
}

static bool is_long_double(token t) {
    return matches(t, "long double", &t) || matches(t, "double long", &t);
}

static bool is_long_double_constant(token t) {
    return weir_token_is_floating(t) && strchr("lL", t.end[-1]);
}

/* With the space behind it. A statement gets a line, since a compiler's message quotes the line. */
static void copy(const translation *x, token t) {
    fprintf(x->out, "%.*s%s", (int)(token_after(t).start - t.start), t.start,
            *t.start == ';' ? "\n" : "");
}

// NOLINTBEGIN(misc-no-recursion): expressions nest.

static void write_range(const translation *x, token t, token end);

/* Whether there is arithmetic from `t` to `end`, outside any brackets. A type has none. */
static bool has_arithmetic(token t, token end) {
    t = weir_token_find(t, "+ - * /");
    return t.start < end.start && token_after(t).start < end.start &&
           !weir_token_is(token_after(t), "* [ const volatile restrict");
}

/* Writes the expression from `t` to `end` with the type that it has in C. */
static void write_with_c_type(const translation *x, token t, token end) {
    token inner = t;
    token inner_end = end;
    while (weir_token_is(inner, "(") &&
           weir_token_is(token_after(weir_token_find(token_after(inner), "")), ") , ;")) {
        inner = token_after(inner);
        inner_end = weir_token_find(inner, "");
    }
    token joint = weir_token_find(inner, "< > <= >= == != && || ? , ; " ASSIGNMENTS);
    bool is_int = weir_token_is(joint, "< > <= >= == != && || ?") || weir_token_is(inner, "!") ||
                  *inner.start == '\'';
    const char *wrapper = NULL;
    if (is_int && !x->scope->is_cpp) {
        wrapper = "weir_promoted((";
    } else if (x->scope->uses_halves &&
               (has_arithmetic(inner, inner_end) || weir_token_half_suffix(inner))) {
        wrapper = "(weir_rounded{}, (";
    }
    fputs(wrapper ? wrapper : "", x->out);
    write_range(x, t, end);
    fputs(wrapper ? "))" : "", x->out);
}

/* _Generic(value, type: result, ...) becomes a lambda. `t` is the first token of the value. */
static token write_generic(const translation *x, token t) {
    token end = weir_token_find(t, ",");
    token fallback = {};
    fputs("[&]() -> decltype(auto) { using weir_type = decltype(weir_value(", x->out);
    write_with_c_type(x, t, end);
    fputs(")); ", x->out);
    while (weir_token_is(end, ",")) {
        token type = token_after(end);
        token colon = weir_token_find(type, ":");
        end = weir_token_find(colon, ",");
        if (weir_token_is(type, "default")) {
            fallback = token_after(colon);
        } else if (weir_token_is(type, HALF_WORDS) ||
                   !(is_long_double(type) || weir_token_starts_with(type, "_Float"))) {
            fputs("if constexpr (weir::same<weir_type, ", x->out);
            write_range(x, type, colon);
            fputs(">) return (", x->out);
            write_range(x, token_after(colon), end);
            fputs("); else ", x->out);
        }
    }
    fputs(fallback.start ? "return (" : "return", x->out);
    if (fallback.start) {
        write_range(x, fallback, weir_token_find(fallback, ","));
    }
    fputs(fallback.start ? "); }()" : "; }()", x->out);
    return token_after(end);
}

/* Each of these writes the construct at `*t` and moves past it, or returns false. */

static bool write_type_query(const translation *x, token *t) {
    token open = token_after(*t);
    if (weir_token_is(*t, "sizeof") && *open.start == '\'' && !x->scope->is_cpp) {
        fputs("sizeof(int)", x->out);
        *t = token_after(open);
        return true;
    }
    if (!weir_token_is(*t, "sizeof _Generic " TYPEOF_WORDS) || !weir_token_is(open, "(")) {
        return false;
    }
    if (weir_token_is(*t, "_Generic")) {
        *t = write_generic(x, token_after(open));
        return true;
    }
    token close = weir_token_find(token_after(open), "");
    copy(x, *t);
    copy(x, open);
    write_with_c_type(x, token_after(open), close);
    *t = close;
    return true;
}

/* auto name = value; C takes the type of the value, which may be an int where C++ has a bool. */
static bool write_inferred_variable(const translation *x, token *t) {
    token name = token_after(*t);
    while (weir_token_is(name, "const volatile")) {
        name = token_after(name);
    }
    if (!weir_token_is(*t, "auto __auto_type") || !weir_token_is(token_after(name), "=")) {
        return false;
    }
    token value = token_after(token_after(name));
    fprintf(x->out, "%.*s", (int)(value.start - t->start), t->start);
    *t = weir_token_find(value, "; ,");
    write_with_c_type(x, value, *t);
    return true;
}

/* (type){...} becomes type{...}. That lasts only through its expression, so an array is left for
 * the compiler to refuse, unless it is indexed on the spot. */
static bool write_compound_literal(const translation *x, token before, token *t) {
    bool follows_name = weir_token_is_name(before) && !weir_token_is(before, "return sizeof else");
    if (!weir_token_is(*t, "(") || follows_name || weir_token_is(before, "]")) {
        return false;
    }
    token type = token_after(*t);
    token close = weir_token_find(type, "");
    if (!weir_token_is(token_after(close), "{")) {
        return false;
    }
    token behind = token_after(weir_token_find(token_after(token_after(close)), ""));
    bool is_indexed = weir_token_is(behind, "[") || matches(behind, ")[", &behind);
    if (memchr(type.start, '[', (size_t)(close.start - type.start)) && !is_indexed) {
        return false;
    }
    fputs(" weir_itself<", x->out);
    write_range(x, type, close);
    fputs(">", x->out);
    *t = token_after(close);
    return true;
}

/* weir/atomics.h puts the host's form of a builtin beside `weir_on_gpu_("name", arguments)`. */
static void write_gpu_form(const translation *x, token call) {
    token name = token_after(token_after(call));
    token first = next_in_list(name);
    fprintf(x->out, "%.*s(", token_length(name) - 2, name.start + 1);
    write_range(x, first, weir_token_find(first, ""));
    fputs(")", x->out);
}

/* __builtin_choose_expr(condition, first, second) becomes a lambda. */
static bool write_choice(const translation *x, token *t) {
    token condition = {};
    if (!matches(*t, "__builtin_choose_expr(", &condition)) {
        return false;
    }
    token first = next_in_list(condition);
    token second = next_in_list(first);
    token close = weir_token_find(condition, "");
    if (second.start >= close.start) {
        return false;
    }
    if (weir_token_is(condition, "weir_on_host_") &&
        weir_token_starts_with(token_after(token_after(second)), "\"__")) {
        write_gpu_form(x, second);
    } else {
        fputs("([&]() -> decltype(auto) { if constexpr ((", x->out);
        write_range(x, condition, weir_token_find(condition, ","));
        fputs(") != 0) return (", x->out);
        write_range(x, first, weir_token_find(first, ","));
        fputs("); else return (", x->out);
        write_range(x, second, close);
        fputs("); }())", x->out);
    }
    *t = token_after(close);
    return true;
}

/* Where the operand of ?: that starts at `t` ends: at the colon, or for the last at a comma too. */
static token end_of_operand(token t, const char *ends) {
    for (t = weir_token_find(t, ends); weir_token_is(t, "?");) {
        t = weir_token_find(token_after(end_of_operand(token_after(t), "? :")), ends);
    }
    return t;
}

static void write_operand(const translation *x, token t, token end) {
    /* A lone number stays as it is, since 0 may be a null pointer. */
    bool is_plain =
        weir_token_is_number(t) && !weir_token_half_suffix(t) && token_after(t).start == end.start;
    fputs(is_plain ? "" : "(weir_widened{}, (", x->out);
    write_range(x, t, end);
    fputs(is_plain ? "" : "))", x->out);
}

/* C++ finds no common type for a half and another number, so ?: gets its halves as floats. */
static bool write_conditional(const translation *x, token *t) {
    if (!x->scope->uses_halves || !weir_token_is(*t, "?")) {
        return false;
    }
    token colon = end_of_operand(token_after(*t), "? :");
    if (!weir_token_is(colon, ":")) {
        return false;
    }
    fputs("? ", x->out);
    write_operand(x, token_after(*t), colon);
    fputs(" : ", x->out);
    *t = end_of_operand(token_after(colon), "? : , ;");
    write_operand(x, token_after(colon), *t);
    return true;
}

// NOLINTEND(misc-no-recursion)

/* What is constant only to an optimizer gives 0, as it does in GCC without optimization. */
static bool write_constant_test(const translation *x, token *t) {
    token at = {};
    if (!matches(*t, "__builtin_constant_p(", &at)) {
        return false;
    }
    token close = weir_token_find(at, "");
    bool is_constant = true;
    for (; at.start < close.start; at = token_after(at)) {
        if (weir_token_is(at, "sizeof") && weir_token_is(token_after(at), "(")) {
            at = weir_token_find(token_after(token_after(at)), "");
        } else if (weir_token_is_name(at) && !weir_token_is(at, "true false")) {
            is_constant &=
                weir_scope_is_type(x->scope, at) || weir_scope_is_enumerator(x->scope, at);
        }
    }
    fprintf(x->out, " %d ", is_constant);
    *t = token_after(close);
    return true;
}

/* GCC keeps a constant such as 0.1f16 in a float's precision, until it is assigned or cast. */
static bool write_half_constant(const translation *x, token *t) {
    int suffix = weir_token_half_suffix(*t);
    if (suffix) {
        fprintf(x->out, "weir_unrounded<%s>(%.*sF) ",
                suffix == strlen("f16") ? "weir_half" : "weir_bfloat16", token_length(*t) - suffix,
                t->start);
        *t = token_after(*t);
    }
    return suffix > 0;
}

/* C++ has a NULL of its own. */
static bool write_null(const translation *x, token *t) {
    return matches(*t, "(void *)0", t) && fputs("nullptr", x->out) >= 0;
}

/* The GPU would quietly use a double. float.h writes a double's limits as long double constants. */
static bool write_long_double(const translation *x, token *t) {
    token number = *t;
    if ((matches(*t, "(double)", &number) || matches(*t, "double(", &number)) &&
        is_long_double_constant(number)) {
        fprintf(x->out, "%.*s", (int)(number.end - 1 - t->start), t->start);
        *t = token_after(number);
        return true;
    }
    if (is_long_double(*t) || is_long_double_constant(*t)) {
        fputs("\n#error the GPU has no long double; use double\n", x->out);
    }
    return false;
}

/* Words that C++ does not take there, and that change no value. */
static bool is_left_out(const translation *x, token before, token t) {
    token next = token_after(t);
    if (weir_token_is(t, "enum")) { /* A shared enum is an integer type here. */
        const declaration *d = weir_scope_find(x->scope, next);
        return d && d->kind == DECLARES_ENUM && !weir_token_is(token_after(next), "{");
    }
    return (weir_token_is(t, "auto") && weir_token_is(next, TYPE_WORDS)) ||
           (weir_token_is(before, "[") && weir_token_is(t, "static restrict"));
}

// NOLINTNEXTLINE(misc-no-recursion)
static void write_range(const translation *x, token t, token end) {
    for (token before = weir_token_at(""); t.start < end.start;) {
        token first = t;
        if (!write_type_query(x, &t) && !write_inferred_variable(x, &t) &&
            !write_compound_literal(x, before, &t) && !write_null(x, &t) &&
            !write_long_double(x, &t) && !write_choice(x, &t) && !write_conditional(x, &t) &&
            !write_constant_test(x, &t) && !write_half_constant(x, &t)) {
            if (!is_left_out(x, before, t)) {
                copy(x, t);
            }
            t = token_after(t);
        }
        before = first;
    }
}

static token end_of(const char *text) {
    return weir_token_at(strchr(text, 0));
}

void weir_translate(FILE *out, const scope *s, const char *text) {
    write_range(&(translation){out, s}, weir_token_at(text), end_of(text));
}

void weir_translate_function(FILE *out, const scope *s, const char *text) {
    translation x = {out, s};
    token body = token_after(weir_token_find(weir_token_at(text), "{"));
    write_range(&x, weir_token_at(text), body);
    fputs(s->is_cpp ? WEIR_OVERLOADS_ : "", out);
    write_range(&x, body, end_of(text));
}
