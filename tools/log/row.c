#include "tools/log/row.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

typedef struct field {
    const char *start, *end;
} field;

static const char *const column_names[COLUMN_KINDS] = {"Thread",  "Time", "Action",
                                                       "Pointer", "Size", "Stream"};

static bool is_padding(char c) {
    return c == ' ' || c == '"' || c == '\r' || c == '\t';
}

static field trimmed(const char *start, const char *end) {
    while (start < end && is_padding(*start)) {
        start++;
    }
    while (start < end && is_padding(end[-1])) {
        end--;
    }
    return (field){start, end};
}

static int split(line text, char separator, field fields[MAX_COLUMNS]) {
    int count = 0;
    for (const char *start = text.start; count < MAX_COLUMNS;) {
        const char *end = start;
        for (bool quoted = false; end < text.end && (quoted || *end != separator); end++) {
            quoted ^= *end == '"';
        }
        fields[count++] = trimmed(start, end);
        if (end == text.end) {
            break;
        }
        start = end + 1;
    }
    return count;
}

static bool is_word(field f, const char *word) {
    size_t length = strlen(word);
    return (size_t)(f.end - f.start) == length &&
           (memcmp(f.start, word, length) == 0 || strncasecmp(f.start, word, length) == 0);
}

static bool read_layout(line text, char separator, row_layout *layout) {
    field fields[MAX_COLUMNS];
    int count = split(text, separator, fields);
    *layout = (row_layout){.separator = separator};
    for (int kind = 0; kind < COLUMN_KINDS; kind++) {
        int at = count - 1;
        while (at >= 0 && !is_word(fields[at], column_names[kind])) {
            at--;
        }
        layout->position[kind] = at;
        layout->needed = at >= layout->needed ? at + 1 : layout->needed;
    }
    const int *at = layout->position;
    return at[COLUMN_ACTION] >= 0 && at[COLUMN_POINTER] >= 0 && at[COLUMN_SIZE] >= 0 &&
           at[COLUMN_STREAM] >= 0;
}

bool row_read_header(line text, row_layout *layout) {
    static const char mark[] = "\xEF\xBB\xBF";
    if (text.end - text.start >= 3 && memcmp(text.start, mark, 3) == 0) {
        text.start += 3;
    }
    for (const char *separator = ",;\t|"; *separator; separator++) {
        row_layout found;
        if (read_layout(text, *separator, &found)) {
            *layout = found;
            return true;
        }
    }
    return false;
}

bool row_is_blank(line text) {
    while (text.start < text.end && (strchr(",;|\x1A", *text.start) || is_padding(*text.start))) {
        text.start++;
    }
    return text.start == text.end;
}

static bool read_hex(field f, uint64_t *value) {
    *value = 0;
    if (f.end - f.start > 2 && f.start[0] == '0' && (f.start[1] | ' ') == 'x') {
        f.start += 2;
    } else if (is_word(f, "(nil)")) {
        return true;
    }
    bool valid = f.start < f.end && f.end - f.start <= 16;
    for (; f.start < f.end; f.start++) {
        unsigned digit = (unsigned char)*f.start - '0';
        unsigned letter = ((unsigned char)*f.start | ' ') - 'a';
        valid &= digit < 10 || letter < 6;
        *value = *value << 4 | (digit < 10 ? digit : letter + 10);
    }
    return valid;
}

/* Takes 1048576, and what a spreadsheet makes of it without loss: 1,048,576 or 1048576.00. */
static bool read_decimal(field f, uint64_t *value) {
    *value = 0;
    ptrdiff_t group = 0;
    for (const char *at = f.start; at < f.end; at++) {
        unsigned digit = (unsigned char)*at - '0';
        if (digit < 10) {
            if (__builtin_mul_overflow(*value, 10, value) ||
                __builtin_add_overflow(*value, digit, value)) {
                return false;
            }
            group++;
            continue;
        }
        ptrdiff_t rest = f.end - at - 1;
        bool is_mark = *at == '.' || *at == ',';
        if (is_mark && group && rest >= 1 && rest <= 2 && at[1] == '0' && at[rest] == '0') {
            return true;
        }
        if (!(is_mark || *at == ' ' || *at == '\'') || group < 1 || group > 3 || rest < 3 ||
            (rest > 3 && isdigit((unsigned char)at[4])) || !isdigit((unsigned char)at[2]) ||
            !isdigit((unsigned char)at[3])) {
            return false;
        }
        group = 0;
    }
    return group > 0;
}

static bool read_action(field f, row_action *action) {
    static const char *const names[] = {"allocate", "free", "allocate failure"};
    for (*action = ROW_ALLOCATE; *action <= ROW_FAILURE; ++*action) {
        if (is_word(f, names[*action])) {
            return true;
        }
    }
    return false;
}

static bool reject(line text, column kind, field f, problem *why) {
    static const char *const expected[COLUMN_KINDS] = {
        "a thread's number",     "a time of day",           "allocate, free or allocate failure",
        "a hexadecimal address", "a whole number of bytes", "a hexadecimal stream handle"};
    char shown[41] = "";
    for (size_t i = 0; i < sizeof shown - 1 && f.start + i < f.end; i++) {
        shown[i] = isprint((unsigned char)f.start[i]) ? f.start[i] : '?';
    }
    bool rounded = strcasestr(shown, "E+");
    return COMPLAIN(why, "line %llu: the %s \"%s\" is not %s%s", (unsigned long long)text.number,
                    column_names[kind], shown, expected[kind],
                    rounded ? "; a spreadsheet has rounded it, so use the original log" : "");
}

bool row_read(line text, const row_layout *layout, row *result, problem *why) {
    field fields[MAX_COLUMNS];
    int count = split(text, layout->separator, fields);
    if (count < layout->needed) {
        return COMPLAIN(why, "line %llu has %d of the %d fields that the header names",
                        (unsigned long long)text.number, count, layout->needed);
    }
    const int *at = layout->position;
    column bad = COLUMN_KINDS;
    result->thread = 0;
    if (!read_action(fields[at[COLUMN_ACTION]], &result->action)) {
        bad = COLUMN_ACTION;
    } else if (!read_hex(fields[at[COLUMN_POINTER]], &result->pointer)) {
        bad = COLUMN_POINTER;
    } else if (!read_decimal(fields[at[COLUMN_SIZE]], &result->size)) {
        bad = COLUMN_SIZE;
    } else if (!read_hex(fields[at[COLUMN_STREAM]], &result->stream)) {
        bad = COLUMN_STREAM;
    } else if (at[COLUMN_THREAD] >= 0 &&
               !read_decimal(fields[at[COLUMN_THREAD]], &result->thread)) {
        bad = COLUMN_THREAD;
    }
    return bad == COLUMN_KINDS || reject(text, bad, fields[at[bad]], why);
}
