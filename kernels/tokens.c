#include "kernels/tokens.h"

#include <ctype.h>
#include <string.h>

static bool is_in_name(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static bool starts_number(const char *at) {
    return isdigit((unsigned char)at[*at == '.']);
}

static const char *end_of_number(const char *at) {
    for (at++; is_in_name(*at) || *at == '.' || (*at == '\'' && is_in_name(at[1])) ||
               (*at && strchr("+-", *at) && strchr("eEpP", at[-1]));) {
        at++;
    }
    return at;
}

static const char *end_of_quoted(const char *at) {
    char quote = *at++;
    while (*at && *at != quote) {
        at += *at == '\\' && at[1] ? 2 : 1;
    }
    return at + (*at != 0);
}

token weir_token_at(const char *text) {
    static const char *const operators[] = {
        "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
        "&&",  "||",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "::"};
    const char *start = text + strspn(text, " \t\r\n");
    if (starts_number(start)) {
        return (token){start, end_of_number(start)};
    }
    if (*start == '"' || *start == '\'') {
        return (token){start, end_of_quoted(start)};
    }
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        if (strncmp(start, operators[i], strlen(operators[i])) == 0) {
            return (token){start, start + strlen(operators[i])};
        }
    }
    const char *end = start;
    while (is_in_name(*end)) {
        end++;
    }
    return (token){start, end + (end == start && *start)};
}

bool weir_token_is(token t, const char *words) {
    size_t length = (size_t)(t.end - t.start);
    while (*words) {
        size_t word = strcspn(words, " ");
        if (word == length && strncmp(words, t.start, length) == 0) {
            return true;
        }
        words += word + (words[word] != 0);
    }
    return false;
}

bool weir_token_is_name(token t) {
    return is_in_name(*t.start) && !starts_number(t.start);
}

bool weir_token_is_number(token t) {
    return starts_number(t.start);
}

bool weir_token_starts_with(token t, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)token_length(t) >= length && strncmp(t.start, prefix, length) == 0;
}

bool weir_token_is_floating(token t) {
    bool is_hex = weir_token_starts_with(t, "0x") || weir_token_starts_with(t, "0X");
    const char *at = t.start;
    while (at < t.end && !strchr(is_hex ? "pP" : ".eE", *at)) {
        at++;
    }
    return weir_token_is_number(t) && at < t.end;
}

int weir_token_half_suffix(token t) {
    static const char *const suffixes[] = {"bf16", "BF16", "f16", "F16"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes && weir_token_is_floating(t); i++) {
        int length = (int)strlen(suffixes[i]);
        if (token_length(t) > length &&
            weir_token_is((token){t.end - length, t.end}, suffixes[i])) {
            return length;
        }
    }
    return 0;
}

token weir_token_find(token t, const char *words) {
    for (int depth = 0; !token_is_end(t) && (depth > 0 || !weir_token_is(t, words));
         t = token_after(t)) {
        depth += weir_token_is(t, "( [ {") - weir_token_is(t, ") ] }");
        if (depth < 0) {
            break;
        }
    }
    return t;
}
