#include "kernels/scope.h"

#include <stdlib.h>

const char *const weir_declaration_words[DECLARATION_KINDS] = {"struct", "enum", "typedef",
                                                               "function"};

typedef struct scope_name {
    token name;
    declaration *declaration;
    bool is_enumerator;
} scope_name;

/* A struct's label is its name alone. The others' have their kind first. */
static declaration read_declaration(const weir_struct_text *listed) {
    declaration d = {
        DECLARES_STRUCT, listed->name, listed->members, listed->size, listed->order, false, 0};
    token first = weir_token_at(listed->name);
    for (int kind = 0; kind < DECLARATION_KINDS && *first.end; kind++) {
        if (weir_token_is(first, weir_declaration_words[kind])) {
            d.kind = kind;
            d.name = token_after(first).start;
        }
    }
    return d;
}

static int by_order(const void *a, const void *b) {
    size_t x = ((const declaration *)a)->order;
    size_t y = ((const declaration *)b)->order;
    return (x > y) - (x < y);
}

static int by_name(const void *a, const void *b) {
    token x = ((const scope_name *)a)->name;
    token y = ((const scope_name *)b)->name;
    int longer = token_length(x) - token_length(y);
    return longer ? longer : memcmp(x.start, y.start, (size_t)token_length(x));
}

static bool list_declarations(scope *s) {
    const weir_struct_text *listed = s->op->structs ? *s->op->structs : NULL;
    size_t count = 0;
    for (const weir_struct_text *each = listed; each; each = each->next) {
        count++;
    }
    s->declarations = calloc(count + 1, sizeof *s->declarations);
    if (!s->declarations) {
        return false;
    }
    for (; listed && s->count < count; listed = listed->next) {
        s->declarations[s->count++] = read_declaration(listed);
    }
    qsort(s->declarations, s->count, sizeof *s->declarations, by_order);
    return true;
}

/* Gives the number of names. With NULL, it only counts them. */
static size_t list_names(const scope *s, scope_name *names) {
    size_t count = 0;
    for (size_t i = 0; i < s->count; i++) {
        declaration *d = &s->declarations[i];
        if (names) {
            names[count] = (scope_name){weir_token_at(d->name), d, false};
        }
        count++;
        for (token t = weir_token_at(d->kind == DECLARES_ENUM ? d->text : ""); !token_is_end(t);
             t = next_in_list(t)) {
            if (names) {
                names[count] = (scope_name){t, d, true};
            }
            count++;
        }
    }
    return count;
}

static const scope_name *find_name(const scope *s, token name) {
    if (!s->name_count || !weir_token_is_name(name)) {
        return NULL;
    }
    return bsearch(&(scope_name){.name = name}, s->names, s->name_count, sizeof *s->names, by_name);
}

/* The declaration that `t` names in the text of `user`, or in the operator's if that is NULL. A
 * member is none, and a later declaration can only be a struct, behind its keyword. */
static declaration *named_by(const scope *s, const declaration *user, token before, token t) {
    const scope_name *found = weir_token_is(before, ". ->") ? NULL : find_name(s, t);
    if (found && (!user || found->declaration < user || weir_token_is(before, "struct"))) {
        return found->declaration;
    }
    return NULL;
}

/* Notes what a text needs. True if it newly needs a declaration behind `user`. */
static bool read_text(scope *s, const declaration *user, const char *text) {
    bool needs_later = false;
    token before = weir_token_at("");
    for (token t = weir_token_at(text); !token_is_end(t); before = t, t = token_after(t)) {
        if (weir_token_is(t, "weir_on_host_")) { /* The GPU gets only the branch after the next. */
            t = weir_token_find(next_in_list(t), ",");
        }
        declaration *d = named_by(s, user, before, t);
        if (d && !d->is_needed) {
            d->is_needed = true;
            needs_later |= user && d > user;
        }
        s->uses_halves |= weir_token_is(t, HALF_WORDS) || weir_token_half_suffix(t);
        s->uses_atomics |=
            weir_token_starts_with(t, "__atomic_") || weir_token_is(t, "weir_on_gpu_");
        s->uses_builtins |= weir_token_is(t, "memcmp memmove") ||
                            (weir_token_starts_with(t, "__builtin_") &&
                             !weir_token_is(t, "__builtin_choose_expr __builtin_offsetof"));
    }
    return needs_later;
}

/* Declarations name earlier ones, so one pass from the last to the first nearly always does. */
static void find_needed(scope *s) {
    const weir_operator *op = s->op;
    const char *texts[] = {op->result, op->parameters[0], op->parameters[1], op->state, op->body};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        read_text(s, NULL, texts[i] ? texts[i] : "");
    }
    for (bool again = true; again;) {
        again = false;
        for (size_t i = s->count; i-- > 0;) {
            const declaration *d = &s->declarations[i];
            again |= d->is_needed && read_text(s, d, d->text);
        }
    }
}

/* FNV-1a. */
static uint64_t hash_in(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001B3);
    }
    return hash;
}

static uint64_t hash_of(const scope *s, const declaration *d) {
    uint64_t hash = hash_in(UINT64_C(0xCBF29CE484222325) + d->kind, d->name, strlen(d->name));
    token before = weir_token_at("");
    for (token t = weir_token_at(d->text); !token_is_end(t); before = t, t = token_after(t)) {
        /* A struct's member may share its name with a function, which says nothing of the type. */
        const declaration *named = named_by(s, d, before, t);
        uint64_t meaning = named && named->kind != DECLARES_FUNCTION ? named->hash : 0;
        hash = hash_in(hash_in(hash, t.start, (size_t)token_length(t)), &meaning, sizeof meaning);
    }
    return hash;
}

bool weir_scope_open(scope *s, const weir_operator *op) {
    *s = (scope){.op = op,
                 .is_cpp = strncmp(op->body, WEIR_OVERLOADS_, strlen(WEIR_OVERLOADS_)) == 0};
    if (!list_declarations(s) || !(s->names = calloc(list_names(s, NULL) + 1, sizeof *s->names))) {
        return false;
    }
    s->name_count = list_names(s, s->names);
    qsort(s->names, s->name_count, sizeof *s->names, by_name);
    find_needed(s);
    for (size_t i = 0; i < s->count; i++) {
        declaration *d = &s->declarations[i];
        d->hash = d->is_needed ? hash_of(s, d) : 0;
    }
    return true;
}

void weir_scope_close(scope *s) {
    free(s->declarations);
    free(s->names);
}

const declaration *weir_scope_find(const scope *s, token name) {
    const scope_name *found = find_name(s, name);
    return found ? found->declaration : NULL;
}

bool weir_scope_is_type(const scope *s, token t) {
    const scope_name *found = find_name(s, t);
    if (found) {
        return !found->is_enumerator && found->declaration->kind != DECLARES_FUNCTION;
    }
    return weir_token_is(t, TYPE_WORDS) ||
           (token_length(t) > 2 && strncmp(t.end - 2, "_t", 2) == 0);
}

bool weir_scope_is_enumerator(const scope *s, token t) {
    const scope_name *found = find_name(s, t);
    return found && found->is_enumerator;
}

bool weir_scope_has_same(const scope *s, const declaration *d) {
    const declaration *own = weir_scope_find(s, weir_token_at(d->name));
    return own && own->is_needed && own->hash == d->hash;
}
