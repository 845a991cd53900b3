/* Reads the stack text into a plan. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "resources/stack/stack.h"

#define SEPARATORS " ,\t\r\n"

typedef struct parser {
    stack_plan *plan;
    layer *open; /* The layer that options go to. NULL at the start, and after "else". */
    const char *fallbacks[STACK_MAX_LAYERS]; /* Those that still need their "else". */
    size_t fallback_count;
    char names[256];
} parser;

#define MISTAKE(p, word, format, ...)                                                      \
    FAIL(WEIR_INVALID_ARGUMENT, "\"%.60s\" at column %td of the stack text " format, word, \
         (word) - (p)->plan->words + 1, __VA_ARGS__)

static void list_name(parser *p, const char *name) {
    size_t used = strlen(p->names);
    (void)snprintf(p->names + used, sizeof p->names - used, "%s%s", used ? ", " : "", name);
}

static bool read_number(const char *text, bool with_unit, uint64_t *value) {
    static const char *const units[][2] = {
        {"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}, {"T", "TiB"}};
    char *unit = NULL;
    errno = 0;
    *value = strtoull(text, &unit, 10);
    if (*text < '0' || *text > '9' || errno || (*unit && !with_unit)) {
        return false;
    }
    for (unsigned i = 0; i < sizeof units / sizeof *units; i++) {
        if (strcasecmp(unit, units[i][0]) == 0 || strcasecmp(unit, units[i][1]) == 0) {
            bool fits = *value <= (uint64_t)PTRDIFF_MAX >> (10 * i);
            *value <<= 10 * i;
            return fits;
        }
    }
    return false;
}

static bool read_value(const char *text, field_type type, void *place) {
    if (type == FIELD_PATH) {
        memcpy(place, (const void *)&text, sizeof text);
        return *text;
    }
    uint64_t value = 0;
    bool valid = read_number(text, type == FIELD_SIZE, &value);
    memcpy(place, &value, sizeof value);
    return valid && (type == FIELD_SWITCH ? value <= 1 : value > 0);
}

static const char *expected(field_type type) {
    if (type == FIELD_SIZE) {
        return "a whole size above 0 and below 2^63, such as 4096, 512MiB or 8GiB";
    }
    return type == FIELD_SWITCH ? "0 or 1" : "a path";
}

static weir_status read_option(parser *p, char *word, char *equals) {
    if (!p->open) {
        return MISTAKE(p, word, "%s", "is an option, and must come after its layer");
    }
    const layer_kind *kind = p->open->kind;
    *equals = 0;
    const layer_field *field = weir_layer_field(kind, word);
    *equals = '=';
    if (!field) {
        for (field = kind->fields; field->name; field++) {
            list_name(p, field->name);
        }
        return MISTAKE(p, word, "is no option of %s, which has %s", kind->name,
                       *p->names ? p->names : "none");
    }
    unsigned bit = 1U << (field - kind->fields);
    if (p->open->given & bit) {
        return MISTAKE(p, word, "sets %s a second time", field->name);
    }
    p->open->given |= bit;
    if (!read_value(equals + 1, field->type, (char *)&p->open->options + field->offset)) {
        return MISTAKE(p, word, "needs %s", expected(field->type));
    }
    return WEIR_OK;
}

static weir_status close_layer(parser *p, bool lowest) {
    layer *l = p->open;
    for (const layer_field *field = l->kind->fields; field->name; field++) {
        if (field->required && !(l->given >> (field - l->kind->fields) & 1)) {
            return MISTAKE(p, l->word, "needs the option %s=", field->name);
        }
    }
    if (lowest && l->kind->role != ROLE_SOURCE && l->kind->role != ROLE_POOL) {
        return MISTAKE(p, l->word, "%s", "needs a resource after it, such as pool");
    }
    l->lowest = lowest;
    p->open = NULL;
    return WEIR_OK;
}

static weir_status read_layer(parser *p, const char *word) {
    const layer_kind *kind = weir_layer_kinds;
    while (kind->name && strcmp(kind->name, word) != 0) {
        kind++;
    }
    if (!kind->name && p->open && weir_layer_field(p->open->kind, word)) {
        return MISTAKE(p, word, "needs a value, with no spaces: %s=VALUE", word);
    }
    if (!kind->name) {
        for (kind = weir_layer_kinds; kind->name; kind++) {
            list_name(p, kind->name);
        }
        return MISTAKE(p, word, "is no layer; the layers are %s", p->names);
    }
    if (p->open && p->open->kind->role == ROLE_SOURCE) {
        return MISTAKE(p, word, "cannot be under %s; layers go from the top down",
                       p->open->kind->name);
    }
    if (p->plan->count == STACK_MAX_LAYERS) {
        return MISTAKE(p, word, "is one layer too many; a stack has at most %d", STACK_MAX_LAYERS);
    }
    TRY(p->open ? close_layer(p, false) : WEIR_OK);
    p->open = &p->plan->layers[p->plan->count++];
    memset(p->open, 0, sizeof *p->open);
    p->open->kind = kind;
    p->open->word = word;
    if (kind->role == ROLE_FALLBACK) {
        p->fallbacks[p->fallback_count++] = word;
    }
    return WEIR_OK;
}

static weir_status read_word(parser *p, char *word) {
    if (strcmp(word, "else") != 0) {
        char *equals = strchr(word, '=');
        return equals ? read_option(p, word, equals) : read_layer(p, word);
    }
    if (!p->open || p->fallback_count == 0) {
        return MISTAKE(p, word, "%s", "belongs between the two stacks of a fallback");
    }
    p->fallback_count--;
    return close_layer(p, true);
}

weir_status weir_stack_parse(const char *text, stack_plan *plan) {
    REQUIRE_ARGUMENT(text, "the stack text");
    size_t length = strlen(text);
    if (length > STACK_MAX_TEXT) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the stack text has %zu bytes, and the limit is %d",
                    length, STACK_MAX_TEXT);
    }
    memcpy(plan->words, text, length + 1);
    plan->count = 0;
    parser p = {.plan = plan};
    const char *last = NULL;
    char *rest = plan->words;
    for (char *word = NULL; (word = strtok_r(rest, SEPARATORS, &rest)); last = word) {
        TRY(read_word(&p, word));
    }
    if (!last) {
        return FAIL(WEIR_INVALID_ARGUMENT, "the stack text is empty; the simplest is \"pool\"");
    }
    if (!p.open) {
        return MISTAKE(&p, last, "%s", "needs a second stack after it");
    }
    if (p.fallback_count) {
        return MISTAKE(&p, p.fallbacks[p.fallback_count - 1], "%s",
                       "needs two stacks, as in \"fallback pool else managed\"");
    }
    return close_layer(&p, true);
}

weir_status weir_stack_check(const char *text) {
    stack_plan plan;
    return weir_stack_parse(text, &plan);
}
