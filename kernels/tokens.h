/** The tokens of an operator's text, which the C preprocessor has already expanded. */
#ifndef WEIR_KERNELS_TOKENS_H
#define WEIR_KERNELS_TOKENS_H

#include <stddef.h>

/** Empty at the end of the text. */
typedef struct token {
    const char *start, *end;
} token;

/** The first token from `text` on. */
token weir_token_at(const char *text);

static inline token token_after(token t) {
    return weir_token_at(t.end);
}

static inline bool token_is_end(token t) {
    return t.start == t.end;
}

/** For "%.*s". */
static inline int token_length(token t) {
    return (int)(t.end - t.start);
}

/** Whether it is one of these words, which single spaces divide. */
bool weir_token_is(token t, const char *words);
bool weir_token_is_name(token t);
bool weir_token_is_number(token t);
bool weir_token_starts_with(token t, const char *prefix);

/** Whether it is a floating-point constant, with any suffix. */
bool weir_token_is_floating(token t);

/** The length of a floating-point constant's suffix, if that is f16 or bf16. Otherwise 0. */
int weir_token_half_suffix(token t);

/**
 * The first token from `t` on that is one of `words` and in no bracket that opens from there on.
 * Failing that, it is the bracket that closes the one around `t`, or the end.
 */
token weir_token_find(token t, const char *words);

/** The first token of the next item, in a list that commas divide. */
static inline token next_in_list(token t) {
    return token_after(weir_token_find(t, ","));
}

// clang-format off
#define HALF_WORDS "_Float16 __bf16 weir_half weir_bfloat16"
#define TYPE_WORDS HALF_WORDS \
    " void char short int long float double signed unsigned _Bool bool const volatile __int128"
#define TYPEOF_WORDS "typeof typeof_unqual __typeof __typeof__"
// clang-format on

#endif
