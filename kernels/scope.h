/** What an operator sees of its file: the declarations of WEIR_STRUCT() and its kin. */
#ifndef WEIR_KERNELS_SCOPE_H
#define WEIR_KERNELS_SCOPE_H

#include <weir/operators.h>

#include "kernels/tokens.h"

typedef enum declaration_kind {
    DECLARES_STRUCT,
    DECLARES_ENUM,
    DECLARES_TYPEDEF,
    DECLARES_FUNCTION,
    DECLARATION_KINDS
} declaration_kind;

/** "struct", "enum" and so on. */
extern const char *const weir_declaration_words[DECLARATION_KINDS];

typedef struct declaration {
    declaration_kind kind;
    const char *name, *text;
    size_t size, order;
    bool is_needed; /**< The operator names it, or a needed declaration does. */
    uint64_t hash;  /**< If needed: of its name and text, and of the declarations that it names. */
} declaration;

typedef struct scope {
    const weir_operator *op;
    declaration *declarations; /**< In the file's order. */
    size_t count;
    struct scope_name *names; /**< Of the declarations and enumerators, sorted. */
    size_t name_count;
    bool is_cpp; /**< The host's compiler read the text as C++ too. */
    /** What the operator's texts and the needed declarations hold. */
    bool uses_halves, uses_atomics, uses_builtins;
} scope;

/** False if memory runs out. Close the scope either way. */
bool weir_scope_open(scope *s, const weir_operator *op);
void weir_scope_close(scope *s);

/** The declaration of this name, or an enumerator's enum. NULL if there is none. */
const declaration *weir_scope_find(const scope *s, token name);

/** Whether it is a word of one of C's types, or names a standard or shared type. */
bool weir_scope_is_type(const scope *s, token t);
bool weir_scope_is_enumerator(const scope *s, token t);

/** Whether the scope needs a declaration that means the same as `d`, which is another scope's. */
bool weir_scope_has_same(const scope *s, const declaration *d);

#endif
