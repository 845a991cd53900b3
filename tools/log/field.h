/**
 * The numbers in a log's fields. A scan_ function takes the form that loggers write, and returns
 * where that ends, or NULL. It relies on a line's padding. A read_ function takes a whole field,
 * in that form or as a spreadsheet saves it.
 */
#ifndef WEIR_TOOLS_FIELD_H
#define WEIR_TOOLS_FIELD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct field {
    const char *start, *end;
} field;

/** A hexadecimal digit's value plus 1, or 0 for any other byte. */
extern const uint8_t hex_digits[256];

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline const char *scan_decimal(const char *start, uint64_t *value) {
    const char *at = start;
    uint64_t sum = 0;
    for (; is_digit(*at); at++) {
        sum = (10 * sum) + (uint64_t)(*at - '0');
    }
    *value = sum;
    bool fits =
        at - start < 20 || (at - start == 20 && memcmp(start, "18446744073709551615", 20) <= 0);
    return at > start && fits ? at : NULL;
}

static inline const char *scan_hex(const char *start, uint64_t *value) {
    const char *at = start;
    uint64_t sum = 0;
    for (unsigned digit = 0; (digit = hex_digits[(unsigned char)*at]); at++) {
        sum = (sum << 4) + digit - 1;
    }
    *value = sum;
    return at > start && at - start <= 16 ? at : NULL;
}

/** A pointer or a stream: hexadecimal after 0x, and else decimal, as early RMM wrote streams. */
static inline const char *scan_handle(const char *at, uint64_t *value) {
    return at[0] == '0' && (at[1] | ' ') == 'x' ? scan_hex(at + 2, value) : scan_decimal(at, value);
}

/** Ignores case, and what stands between words: "Size (bytes)" is "sizebytes". */
bool field_is(field f, const char *letters);

/** Also takes 1,048,576 and 1048576.00. The log's `separator` tells what 1.000 means. */
bool read_decimal(field f, char separator, uint64_t *value);

bool read_handle(field f, char separator, uint64_t *value);

#endif
