/*
 * An error in the log looks like this, where the place is what a #line in source.c set:
 *
 *     operator twice(2): error: identifier "helper" is undefined
 *       return helper(x);
 *              ^
 *
 * One that is inside a device header has a trace behind it, which ends in the user's text with
 * "at line 2 of operator twice". One from the assembler has no place.
 */
#include "kernels/messages.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/tokens.h"
#include "src/status.h"

/* The keywords of C++ that are plain names in C. */
#define CPP_KEYWORDS                                                                             \
    "catch class concept consteval constinit decltype delete explicit export friend mutable "    \
    "namespace new noexcept operator private protected public requires template this throw try " \
    "typeid typename using virtual"

/* From the C++ runtime, which the CUDA runtime needs anyway. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

typedef struct mistake {
    char place[96]; /* Such as "operator twice" or "struct point". Empty if it is not the user's. */
    long line;
    char error[400];
    char statement[100];
} mistake;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *next_line(const char *at) {
    at = strchrnul(at, '\n');
    return at + (*at != 0);
}

/* Without the spaces around it. What is too long ends in "...". */
static void copy_text(char *to, size_t size, const char *start, const char *end) {
    while (start < end && *start == ' ') {
        start++;
    }
    while (start < end && end[-1] == ' ') {
        end--;
    }
    if (snprintf(to, size, "%.*s", (int)(end - start), start) >= (int)size) {
        memcpy(to + size - sizeof "...", "...", sizeof "...");
    }
}

#define COPY_TEXT(array, start, end) copy_text(array, sizeof(array), start, end)
#define COPY_LINE(array, start) COPY_TEXT(array, start, strchrnul(start, '\n'))

/* The text of an error on this line, behind "error: " or "fatal   : ". Or NULL. */
static const char *error_on(const char *line) {
    size_t length = strcspn(line, "\n");
    const char *word = *line == ' ' ? NULL : memmem(line, length, "error", strlen("error"));
    word = starts_with(line, "ptxas fatal") ? line : word;
    const char *place_end = word ? memmem(line, length, "): ", strlen("): ")) : NULL;
    word = place_end ? place_end + strlen("): ") : word;
    const char *colon = word ? memmem(word, line + length - word, ": ", strlen(": ")) : NULL;
    return colon ? colon + strlen(": ") : NULL;
}

/* The places in the user's text have two words. Those in weir's are file names. */
static bool set_place(mistake *m, const char *start, const char *end, const char *number) {
    if (!memchr(start, ' ', end - start)) {
        return false;
    }
    COPY_TEXT(m->place, start, end);
    m->line = strtol(number, NULL, 10);
    return true;
}

/* Reads the indented lines behind an error. */
static void read_details(const char *line, mistake *m) {
    bool is_direct = m->place[0] != 0;
    for (const char *previous = line; *line == ' '; previous = line, line = next_line(line)) {
        const char *end = strchrnul(line, '\n');
        const char *number = memmem(line, end - line, " at line ", strlen(" at line "));
        const char *of = number ? memmem(number, end - number, " of ", strlen(" of ")) : NULL;
        if (is_direct && line + strspn(line, " ") + 1 == end && end[-1] == '^') {
            COPY_LINE(m->statement, previous);
        } else if (!m->place[0] && of) {
            set_place(m, of + strlen(" of "), end, number + strlen(" at line "));
        }
    }
}

static mistake first_mistake(const char *log) {
    mistake m = {};
    const char *line = log;
    while (*line && !error_on(line)) {
        line = next_line(line);
    }
    if (!*line) {
        COPY_LINE(m.error, log);
        return m;
    }
    const char *error = error_on(line);
    const char *bracket = memchr(line, '(', error - line);
    COPY_LINE(m.error, error);
    if (bracket) {
        set_place(&m, line, bracket, bracket + 1);
    }
    read_details(next_line(line), &m);
    return m;
}

static const weir_operator *operator_at(const char *place, kernel_operators operators) {
    for (int i = 0; i < KERNEL_OPERATORS && starts_with(place, "operator "); i++) {
        if (operators.at[i] && strcmp(operators.at[i]->name, strchr(place, ' ') + 1) == 0) {
            return operators.at[i];
        }
    }
    return NULL;
}

/* weir_translate() ends a line at each semicolon. */
static void quote_line(mistake *m, const char *text, long line) {
    token first = weir_token_at(text);
    token t = first;
    for (; !token_is_end(t); t = token_after(t)) {
        if (weir_token_is(t, ";")) {
            if (--line <= 0 || token_is_end(token_after(t))) {
                break;
            }
            first = token_after(t);
        }
    }
    COPY_TEXT(m->statement, first.start, t.end);
}

/* The log quotes the C++ that NVRTC got. Where weir wrote some of that, quote the C instead. */
static void quote_users_text(mistake *m, const weir_operator *op) {
    bool is_directive = m->statement[0] == '#'; /* It has a line to itself, inside a statement. */
    if (!op) {
        if (is_directive || strstr(m->statement, "weir_")) {
            m->statement[0] = 0;
        }
    } else if (strstr(m->statement, "weir_call(") || strstr(m->statement, "weir_first")) {
        const char *second = op->parameters[1];
        (void)snprintf(m->statement, sizeof m->statement, "%s %s(%s%s%s)", op->result, op->name,
                       op->parameters[0], second ? ", " : "", second ? second : "");
    } else if (strstr(m->statement, "weir_state") || strstr(m->statement, "weir_end_") ||
               (is_directive && strstr(op->state, "long double"))) {
        COPY_LINE(m->statement, op->state);
    } else if (!m->statement[0] || strstr(m->statement, "weir_") || is_directive ||
               strcmp(m->statement, "}") == 0 || strlen(m->statement) + 1 == sizeof m->statement) {
        quote_line(m, op->body, m->line - is_directive);
    }
}

/* weir's own checks, by static_assert and #error, are worded for the user already. */
static void drop_preamble(mistake *m) {
    static const char assertion[] = "static assertion failed with \"";
    static const char directive[] = "#error directive: ";
    mistake old = *m;
    if (starts_with(old.error, assertion)) {
        const char *text = old.error + strlen(assertion);
        COPY_TEXT(m->error, text, strchrnul(text, '"'));
    } else if (starts_with(old.error, directive)) {
        COPY_LINE(m->error, old.error + strlen(directive));
    } else if (starts_with(old.error, "A namespace scope variable")) {
        COPY_LINE(m->error, "the GPU cannot reach a variable of the host; put it in the state");
    }
}

static void name_missing_function(mistake *m) {
    char symbol[200];
    if (sscanf(m->error, "Unresolved extern function '%199[^']", symbol) == 1) {
        char *plain = __cxa_demangle(symbol, NULL, NULL, NULL);
        const char *name = plain ? plain : symbol;
        (void)snprintf(m->error, sizeof m->error, "function \"%.*s\" is undefined",
                       (int)strcspn(name, "("), name);
        free(plain);
    }
}

/* Drops namespaces, which C does not have, and the prefix of the names that weir made. */
static void drop_internal_names(mistake *m) {
    char *to = m->error;
    for (const char *at = m->error; *at;) {
        token t = weir_token_at(at);
        char word[sizeof m->error];
        COPY_TEXT(word, t.start, t.end);
        if (starts_with(at, "<unnamed>::")) {
            at += strlen("<unnamed>::");
        } else if (t.start != at || !weir_token_is_name(t)) {
            *to++ = *at++;
        } else if (starts_with(t.end, "::")) {
            at = t.end + strlen("::");
        } else {
            at += starts_with(word, "weir_") && !strstr(m->statement, word) ? strlen("weir_") : 0;
            while (at < t.end) {
                *to++ = *at++;
            }
        }
    }
    *to = 0;
}

static void write_hint(char *hint, size_t size, const mistake *m) {
    bool is_builtin = strstr(m->error, "identifier \"_") != NULL;
    if ((strstr(m->error, "is undefined") && !is_builtin) || strstr(m->error, "incomplete type")) {
        (void)snprintf(hint, size,
                       ". The GPU sees only the functions and types that WEIR_FUNCTION, "
                       "WEIR_TYPEDEF, WEIR_ENUM and WEIR_STRUCT define; variables go in the state");
        return;
    }
    for (token t = weir_token_at(m->statement); !token_is_end(t); t = token_after(t)) {
        if (starts_with(m->error, "expected") && weir_token_is(t, CPP_KEYWORDS)) {
            (void)snprintf(hint, size, ". On the GPU \"%.*s\" is a keyword, so pick another name",
                           (int)(t.end - t.start), t.start);
            return;
        }
    }
}

/* "a", or "a or b". It is empty for a kernel with only built-in operators. */
static void list_operators(char *list, size_t size, kernel_operators operators) {
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        size_t used = strlen(list);
        if (operators.at[i]) {
            (void)snprintf(list + used, size - used, "%s%s", used ? " or " : "",
                           operators.at[i]->name);
        }
    }
}

weir_status weir_fail_with_log(const char *log, const char *name, kernel_operators operators) {
    mistake m = first_mistake(log);
    char names[128] = "";
    list_operators(names, sizeof names, operators);
    if (!names[0]) {
        return FAIL(WEIR_DRIVER_ERROR, "NVRTC cannot compile weir's kernel %s: %s", name, m.error);
    }
    const weir_operator *op = operator_at(m.place, operators);
    quote_users_text(&m, op);
    drop_preamble(&m);
    name_missing_function(&m);
    drop_internal_names(&m);

    char hint[160] = "";
    char within[sizeof m.place + 16] = "";
    char quote[sizeof m.statement + 16] = "";
    write_hint(hint, sizeof hint, &m);
    if (m.place[0] && !op) {
        (void)snprintf(within, sizeof within, "in the %s, ", m.place);
    }
    if (m.statement[0]) {
        (void)snprintf(quote, sizeof quote, ", at `%s`", m.statement);
    }
    return FAIL(WEIR_INVALID_ARGUMENT, "the operator %s does not compile for the GPU: %s%.160s%s%s",
                op ? op->name : names, within, m.error, quote, hint);
}
