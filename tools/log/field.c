#include "tools/log/field.h"

#include <ctype.h>
#include <string.h>

bool field_is(field f, const char *letters) {
    for (; f.start < f.end; f.start++) {
        int c = (unsigned char)*f.start;
        if (!isalnum(c)) {
            continue;
        }
        if (tolower(c) != tolower(*letters)) {
            return false;
        }
        letters++;
    }
    return !*letters;
}

/* The length of a mark that may stand between thousands, or 0. */
static size_t group_mark(const char *at) {
    static const char *const marks[] = {",",    ".",           " ", "'", "\xC2\xA0", "\xE2\x80\xAF",
                                        "\xA0", "\xE2\x80\x99"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        if (strncmp(at, marks[i], strlen(marks[i])) == 0) {
            return strlen(marks[i]);
        }
    }
    return 0;
}

static bool is_zero_fraction(const char *at, const char *end) {
    return (*at == '.' || *at == ',') && end - at > 1 && at + 1 + strspn(at + 1, "0") == end;
}

bool read_decimal(field f, char separator, uint64_t *value) {
    const char *first_mark = scan_decimal(f.start, value);
    if (!first_mark || first_mark == f.end) {
        return first_mark != NULL;
    }
    bool may_group = first_mark - f.start <= 3 && *f.start != '0';
    bool one_group = may_group && f.end - first_mark == 4;
    if (!one_group && is_zero_fraction(first_mark, f.end)) {
        return true;
    }
    /* 5,000 or 5.000. Where spreadsheets part fields with ';', they group with '.'. */
    if (one_group &&
        ((*first_mark == ',' && separator != ',') || (*first_mark == '.' && separator != ';'))) {
        return false;
    }
    size_t length = group_mark(first_mark);
    const char *at = first_mark;
    while (may_group && length && at < f.end && memcmp(at, first_mark, length) == 0) {
        uint64_t group = 0;
        if (scan_decimal(at + length, &group) != at + length + 3 || *value >= UINT64_MAX / 1000) {
            return false;
        }
        *value = (1000 * *value) + group;
        at += length + 3;
    }
    return at == f.end || (at < f.end && is_zero_fraction(at, f.end));
}

bool read_handle(field f, char separator, uint64_t *value) {
    if (field_is(f, "nil")) {
        *value = 0;
        return true;
    }
    return scan_handle(f.start, value) == f.end || read_decimal(f, separator, value) ||
           scan_hex(f.start, value) == f.end;
}
