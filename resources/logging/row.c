#include "resources/logging/row.h"

#include <endian.h>
#include <string.h>

#include "src/clock.h"

/* The row is much of what a logged call costs, so numbers go eight digits at a time, straight into
 * the buffer. Each of these returns the end of its text, and may write a little past that. */

static inline char *put_word(char *at, uint64_t digits, unsigned count) {
    digits = htole64(digits >> (8 * (8 - count)));
    memcpy(at, &digits, sizeof digits);
    return at + count;
}

/* The last `count` of the eight hex digits. The first digit is the word's lowest byte. */
static inline char *put_hex_word(char *at, uint32_t value, unsigned count) {
    const uint64_t each = UINT64_C(0x0101010101010101);
    uint64_t x = value;
    x = (x | x << 16) & UINT64_C(0x0000FFFF0000FFFF);
    x = (x | x << 8) & UINT64_C(0x00FF00FF00FF00FF);
    x = __builtin_bswap64((x | x << 4) & (15 * each));
    uint64_t letters = (x + (6 * each)) >> 4 & each;
    return put_word(at, x + ('0' * each) + (letters * ('a' - '9' - 1)), count);
}

static inline char *put_hex(char *at, uint64_t value) {
    unsigned count = (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
    if (count > 8) {
        at = put_hex_word(at, (uint32_t)(value >> 32), count - 8);
    }
    return put_hex_word(at, (uint32_t)value, count > 8 ? 8 : count);
}

/* A value below 10^8 in at least `least` digits. The products divide each part by 100, then 10. */
static inline char *put_decimal_word(char *at, uint64_t value, unsigned least) {
    uint64_t x = (value / 10000) | (value % 10000) << 32;
    uint64_t high = (x * 10486) >> 20 & UINT64_C(0x0000007F0000007F);
    x = high | (x - (high * 100)) << 16;
    high = (x * 103) >> 10 & UINT64_C(0x000F000F000F000F);
    x = high | (x - (high * 10)) << 8;
    unsigned zeros = (unsigned)__builtin_ctzll(x | UINT64_C(1) << (8 * (8 - least))) / 8;
    return put_word(at, x + UINT64_C(0x3030303030303030), 8 - zeros);
}

static inline char *put_decimal(char *at, uint64_t value) {
    const uint64_t word = 100000000;
    if (value >= word * word) {
        at = put_decimal_word(at, value / (word * word), 1);
    }
    if (value >= word) {
        at = put_decimal_word(at, value / word % word, value >= word * word ? 8 : 1);
    }
    return put_decimal_word(at, value % word, value >= word ? 8 : 1);
}

#define PUT(at, literal) ((char *)mempcpy(at, literal, sizeof(literal) - 1))

static void renew_start(row_writer *w, uint32_t thread, time_t second) {
    if (second != w->second) {
        struct tm local;
        (void)strftime(w->clock, sizeof w->clock, ",%H:%M:%S.", localtime_r(&second, &local));
    }
    w->thread = thread;
    w->second = second;
    w->start_length = (size_t)(PUT(put_decimal(w->start, thread), w->clock) - w->start);
}

size_t weir_log_write_row(row_writer *w, const log_event *event, uint64_t ns,
                          char row[LOG_ROW_BYTES]) {
    time_t second = (time_t)(ns / SECOND_NS);
    if (second != w->second || event->thread != w->thread) {
        renew_start(w, event->thread, second);
    }
    char *at = memcpy(row, w->start, sizeof w->start);
    at = put_decimal_word(at + w->start_length, ns % SECOND_NS / 1000, 6);
    if (event->action == LOG_FAILURE) {
        at = PUT(at, ",allocate failure,(nil)");
    } else {
        at = event->action == LOG_FREE ? PUT(at, ",free,0x") : PUT(at, ",allocate,0x");
        at = put_hex(at, (uintptr_t)event->ptr);
    }
    at = put_decimal(PUT(at, ","), event->bytes);
    at = put_hex(event->stream ? PUT(at, ",0x") : PUT(at, ","), (uintptr_t)event->stream);
    return (size_t)(at - row);
}
