/*
 * Whether an operator may write to memory. It can only do so through a pointer, so this looks for a
 * `*` that might declare one or cast to one. In doubt the answer is yes, which costs only a fence.
 */
#include "kernels/compile.h"
#include "kernels/scope.h"

/* These may stand between a type and its `*`. */
#define SPECIFIERS "static extern register auto constexpr thread_local _Thread_local inline"

/* Behind these, a name or a bracket may be a type that this file does not know of. */
static bool may_hide_a_type(const scope *s, token t) {
    token next = token_after(t);
    if (weir_token_is(t, "struct enum")) {
        return !weir_scope_is_type(s, next) || weir_token_is(token_after(next), "{");
    }
    return weir_token_is(t, "typedef union class template decltype asm __asm__ __attribute__ "
                            "alignas _Alignas " TYPEOF_WORDS) ||
           (weir_token_is(t, "using") && !weir_token_is(next, "namespace")) ||
           (weir_token_is(t, "[") && weir_token_is(next, "["));
}

static bool may_make_pointers(const scope *s, const char *text) {
    bool after_value = false;
    for (token t = weir_token_at(text); !token_is_end(t); t = token_after(t)) {
        bool multiplies = after_value && !weir_token_is(token_after(t), ") > const restrict");
        if (may_hide_a_type(s, t) || (weir_token_is(t, "*") && !multiplies)) {
            return true;
        }
        after_value =
            weir_token_is_number(t) || weir_token_is(t, ") ]") ||
            (weir_token_is_name(t) && !weir_scope_is_type(s, t) && !weir_token_is(t, SPECIFIERS));
    }
    return false;
}

/* Among members, a `*` outside brackets multiplies nothing, whatever name is before it. */
static bool may_hold_pointers(const scope *s, const char *members) {
    return weir_token_is(weir_token_find(weir_token_at(members), "*"), "*") ||
           may_make_pointers(s, members);
}

static bool may_write(const scope *s) {
    const weir_operator *op = s->op;
    bool may = may_hold_pointers(s, op->state) || may_hold_pointers(s, op->parameters[0]) ||
               (op->parameters[1] && may_hold_pointers(s, op->parameters[1])) ||
               may_make_pointers(s, op->body);
    for (size_t i = 0; i < s->count && !may; i++) {
        const declaration *d = &s->declarations[i];
        may = d->is_needed && d->kind != DECLARES_ENUM && may_hold_pointers(s, d->text);
    }
    return may;
}

bool weir_operator_may_write(const weir_operator *op) {
    scope s;
    bool may = !weir_scope_open(&s, op) || may_write(&s);
    weir_scope_close(&s);
    return may;
}
