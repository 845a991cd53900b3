/**
 * The numbers in a log's fields. A scan_ function takes the form that loggers write, and returns
 * where that ends, or NULL. It relies on a line's padding. A read_ function takes a whole field,
 * in that form or as a spreadsheet saves it.
 */
#ifndef WEIR_TOOLS_FIELD_H
#define WEIR_TOOLS_FIELD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct field {
    const char *start, *end;
} field;

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/** The first byte is the lowest, as on every machine that CUDA runs on. */
static inline uint64_t eight_bytes(const char *at) {
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word;
}

/** The top bit of each byte that is from `least` to `most`. */
static inline uint64_t bytes_between(uint64_t word, unsigned least, unsigned most) {
    uint64_t low = word & EACH_BYTE(0x7F);
    return (low + EACH_BYTE(0x80 - least)) & ~(low + EACH_BYTE(0x7F - most)) & ~word &
           EACH_BYTE(0x80);
}

/** How many bytes at the start have their top bit set in `marks`. */
static inline unsigned leading_marked(uint64_t marks) {
    uint64_t others = marks ^ EACH_BYTE(0x80);
    return others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
}

/** Eight digits are taken at once, so that a number's length costs no branch. */
static inline const char *scan_decimal(const char *start, uint64_t *value) {
    uint64_t sum = eight_bytes(start);
    unsigned count = leading_marked(bytes_between(sum, '0', '9'));
    if (!count) {
        return NULL;
    }
    sum = (sum & EACH_BYTE(0x0F)) << (64 - (8 * count));
    sum = ((sum * 10) + (sum >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    sum = ((sum * 100) + (sum >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    sum = ((sum * 10000) + (sum >> 32)) & UINT32_MAX;
    const char *at = start + count;
    for (; is_digit(*at); at++) {
        sum = (10 * sum) + (uint64_t)(*at - '0');
    }
    *value = sum;
    bool fits =
        at - start < 20 || (at - start == 20 && memcmp(start, "18446744073709551615", 20) <= 0);
    return fits ? at : NULL;
}

/** Reads eight bytes as hexadecimal digits, whatever they are, and counts those that lead. */
static inline uint64_t eight_hex_digits(const char *at, unsigned *count) {
    uint64_t word = eight_bytes(at);
    uint64_t letters = bytes_between(word | EACH_BYTE(' '), 'a', 'f');
    *count = leading_marked(letters | bytes_between(word, '0', '9'));
    word = __builtin_bswap64((word & EACH_BYTE(0x0F)) + ((letters >> 7) * 9));
    word = (word | word >> 4) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word | word >> 8) & UINT64_C(0x0000FFFF0000FFFF);
    return (word | word >> 16) & UINT32_MAX;
}

/** It stops after 16 digits. */
static inline const char *scan_hex(const char *at, uint64_t *value) {
    unsigned count = 0;
    unsigned more = 0;
    uint64_t digits = eight_hex_digits(at, &count) << 32 | eight_hex_digits(at + 8, &more);
    count += count == 8 ? more : 0;
    if (!count) {
        return NULL;
    }
    *value = digits >> (64 - (4 * count));
    return at + count;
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
