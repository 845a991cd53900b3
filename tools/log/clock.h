/** Turns a log's times of day into the time since its first event. All times are microseconds. */
#ifndef WEIR_TOOLS_CLOCK_H
#define WEIR_TOOLS_CLOCK_H

#include "tools/log/field.h"

#define SECOND UINT64_C(1000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

typedef struct clock_reading {
    uint64_t time;
    uint64_t period; /**< After which such a clock shows 0 again. 0 if there is no reading. */
} clock_reading;

/** All zeros is a clock that has not started. */
typedef struct log_clock {
    clock_reading latest;
    uint64_t elapsed;     /**< It never goes back. */
    uint64_t ticks;       /**< How often it has moved. */
    uint64_t finest_tick; /**< The least that it has moved by. */
    uint64_t set_back;    /**< How often readings went back by more than threads explain. */
} log_clock;

/** 13:05:09.123456, or 13:05:09:123456. Returns its end, or NULL. */
static inline const char *scan_time_of_day(const char *at, clock_reading *reading) {
    /* This leaves each digit's value, and 0 for a colon. The sum overflows a byte that has more. */
    uint64_t face = eight_bytes(at) ^ eight_bytes("00:00:00");
    uint64_t wrong =
        ((face + eight_bytes("\x76\x76\x7F\x76\x76\x7F\x76\x76")) | face) & EACH_BYTE(0x80);
    uint64_t fraction = 0;
    if (wrong || (at[8] != '.' && at[8] != ':') || scan_decimal(at + 9, &fraction) != at + 15) {
        return NULL;
    }
    face = (face * 10) + (face >> 8);
    *reading = (clock_reading){((face & 0xFF) * HOUR) + ((face >> 24 & 0xFF) * MINUTE) +
                                   ((face >> 48 & 0xFF) * SECOND) + fraction,
                               DAY};
    return at + 15;
}

/** Also takes 1:05:09 PM, 05:09.1 and a date in front. A bare number has no unit: no reading. */
bool read_time_of_day(field f, clock_reading *reading);

/** Seconds since a program's start, such as 1.5e-05. */
bool read_seconds(field f, clock_reading *reading);

void clock_advance(log_clock *c, clock_reading reading);

#endif
