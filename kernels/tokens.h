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

/** Whether it is one of these words, which single spaces divide. */
bool weir_token_is(token t, const char *words);
bool weir_token_is_name(token t);
bool weir_token_is_number(token t);

/**
 * The first token from `t` on that is one of `words` and in no bracket that opens from there on.
 * Failing that, it is the bracket that closes the one around `t`, or the end.
 */
token weir_token_find(token t, const char *words);

#endif
