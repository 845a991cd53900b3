#include "kernels/translate.h"

#include "kernels/tokens.h"

#define TYPE_WORDS \
    "void char short int long float double signed unsigned _Bool bool const volatile __int128"
#define TYPEOF_WORDS "typeof typeof_unqual __typeof __typeof__"
#define ASSIGNMENTS "= += -= *= /= %= &= |= ^= <<= >>="

typedef struct translation {
    FILE *out;
    const weir_operator *op;
    bool is_cpp; /* The host's compiler read the text as C++ too. */
} translation;

static bool is_struct(const weir_operator *op, token t) {
    const weir_struct_text *s = op->structs ? *op->structs : NULL;
    while (s && !weir_token_is(t, s->name)) {
        s = s->next;
    }
    return s != NULL;
}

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
    size_t length = (size_t)(t.end - t.start);
    bool is_hex = length > 1 && strchr("xX", t.start[1]);
    return weir_token_is_number(t) && strchr("lL", t.end[-1]) &&
           strcspn(t.start, is_hex ? "pP" : ".eE") < length;
}

/* With the space behind it. A statement gets a line, since a compiler's message quotes the line. */
static void copy(const translation *x, token t) {
    fprintf(x->out, "%.*s%s", (int)(token_after(t).start - t.start), t.start,
            *t.start == ';' ? "\n" : "");
}

// NOLINTBEGIN(misc-no-recursion): expressions nest.

static void write_range(const translation *x, token t, token end);

/* Writes the expression from `t` to `end` with the type that it has in C. */
static void write_with_c_type(const translation *x, token t, token end) {
    token inner = t;
    while (weir_token_is(inner, "(") &&
           weir_token_is(token_after(weir_token_find(token_after(inner), "")), ") , ;")) {
        inner = token_after(inner);
    }
    token joint = weir_token_find(inner, "< > <= >= == != && || ? , ; " ASSIGNMENTS);
    bool is_int = weir_token_is(joint, "< > <= >= == != && || ?") || weir_token_is(inner, "!") ||
                  *inner.start == '\'';
    fputs(is_int && !x->is_cpp ? "weir_promoted((" : "", x->out);
    write_range(x, t, end);
    fputs(is_int && !x->is_cpp ? "))" : "", x->out);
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
        } else if (!is_long_double(type) && strncmp(type.start, "_Float", strlen("_Float")) != 0) {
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
    if (weir_token_is(*t, "sizeof") && *open.start == '\'' && !x->is_cpp) {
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

// NOLINTEND(misc-no-recursion)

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

// NOLINTNEXTLINE(misc-no-recursion)
static void write_range(const translation *x, token t, token end) {
    for (token before = weir_token_at(""); t.start < end.start;) {
        token first = t;
        if (!write_type_query(x, &t) && !write_inferred_variable(x, &t) &&
            !write_compound_literal(x, before, &t) && !write_null(x, &t) &&
            !write_long_double(x, &t)) {
            /* Before a type, `auto` is a storage class, which C++ no longer has. */
            if (!weir_token_is(t, "auto") || !weir_token_is(token_after(t), TYPE_WORDS)) {
                copy(x, t);
            }
            t = token_after(t);
        }
        before = first;
    }
}

void weir_translate(FILE *out, const weir_operator *op, const char *text) {
    const char *end = strchr(text, 0);
    bool is_cpp = strncmp(op->body, WEIR_OVERLOADS_, strlen(WEIR_OVERLOADS_)) == 0;
    write_range(&(translation){out, op, is_cpp}, weir_token_at(text), (token){end, end});
}

bool weir_may_make_pointers(const weir_operator *op, const char *text) {
    bool after_value = false;
    for (token t = weir_token_at(text); !token_is_end(t); t = token_after(t)) {
        if (weir_token_is(
                t, "typedef struct union enum decltype asm __asm__ __attribute__ " TYPEOF_WORDS) ||
            (weir_token_is(t, "*") && !after_value)) {
            return true;
        }
        bool is_type = weir_token_is(t, TYPE_WORDS) || is_struct(op, t) ||
                       (t.end - t.start > 2 && strncmp(t.end - 2, "_t", 2) == 0);
        after_value = weir_token_is_number(t) || weir_token_is(t, ") ]") ||
                      (weir_token_is_name(t) && !is_type);
    }
    return false;
}
