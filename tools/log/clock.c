#include "tools/log/clock.h"

#include <stdlib.h>
#include <string.h>

/* Threads read the clock before they take the log's lock, so lines can be a little out of order. */
#define THREAD_SLACK (10 * SECOND)
/* The end of summer time. */
#define MOST_SET_BACK (HOUR + MINUTE)
#define NEVER (36500 * DAY)

static bool read_real(field f, double *value) {
    char text[40] = "";
    size_t length = (size_t)(f.end - f.start);
    if (length >= sizeof text || !is_digit(*f.start)) {
        return false;
    }
    memcpy(text, f.start, length);
    char *comma = strchr(text, ',');
    if (comma) {
        *comma = '.';
    }
    char *end = NULL;
    *value = strtod(text, &end);
    return end == text + length;
}

bool read_seconds(field f, clock_reading *reading) {
    double seconds = 0;
    if (!read_real(f, &seconds) || seconds * SECOND >= (double)NEVER) {
        return false;
    }
    *reading = (clock_reading){(uint64_t)((seconds * SECOND) + 0.5), NEVER};
    return true;
}

/* `at` is the mark before the digits. */
static const char *skip_fraction(const char *at, uint64_t *fraction) {
    for (uint64_t worth = SECOND / 10; is_digit(*++at); worth /= 10) {
        *fraction += worth * (uint64_t)(*at - '0');
    }
    return at;
}

/* `at` is the first digit of the hours, or of the minutes where those were cut off. */
static bool read_clock_face(const char *at, const char *end, clock_reading *reading) {
    uint64_t parts[3] = {};
    int count = 0;
    for (bool more = true; more; at += more) {
        at = scan_decimal(at, &parts[count]);
        if (!at || parts[count] > 9999) {
            return false;
        }
        more = ++count < 3 && *at == ':';
    }
    uint64_t fraction = 0;
    bool has_fraction = at < end && (*at == '.' || *at == ',' || *at == ':');
    field rest = {has_fraction ? skip_fraction(at, &fraction) : at, end};
    if (field_is(rest, "am") || field_is(rest, "pm")) {
        parts[0] = (parts[0] % 12) + (field_is(rest, "pm") ? 12 : 0);
    } else if (rest.start != end) {
        return false;
    }
    if (count == 2 && has_fraction) {
        *reading = (clock_reading){(parts[0] * MINUTE) + (parts[1] * SECOND) + fraction, HOUR};
    } else {
        *reading = (clock_reading){
            (parts[0] * HOUR) + (parts[1] * MINUTE) + (parts[2] * SECOND) + fraction, DAY};
    }
    return true;
}

bool read_time_of_day(field f, clock_reading *reading) {
    const char *at = memchr(f.start, ':', (size_t)(f.end - f.start));
    if (!at) {
        double number = 0;
        *reading = (clock_reading){};
        return f.start == f.end || read_real(f, &number);
    }
    while (at > f.start && is_digit(at[-1])) {
        at--;
    }
    bool after_date = at > f.start && is_digit(*f.start) && (at[-1] == ' ' || at[-1] == 'T');
    return (at == f.start || after_date) && read_clock_face(at, f.end, reading);
}

void clock_advance(log_clock *c, clock_reading reading) {
    uint64_t period = reading.period;
    if (!period) {
        return;
    }
    reading.time = reading.time < period ? reading.time : reading.time % period;
    if (period != c->latest.period) {
        c->latest = reading;
    }
    bool wrapped = reading.time < c->latest.time;
    uint64_t ahead = reading.time + (wrapped ? period : 0) - c->latest.time;
    uint64_t behind = period - ahead;
    if (!ahead || behind <= THREAD_SLACK) {
        return;
    }
    c->latest = reading;
    if (wrapped && (period == NEVER || (period == DAY && behind <= MOST_SET_BACK))) {
        c->set_back++;
        return;
    }
    c->elapsed = c->elapsed + ahead < NEVER ? c->elapsed + ahead : NEVER;
    c->finest_tick = c->ticks++ && c->finest_tick < ahead ? c->finest_tick : ahead;
}
