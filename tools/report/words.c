#include "tools/report/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

__attribute__((format(printf, 1, 2))) static words say(const char *format, ...) {
    words w;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(w.text, sizeof w.text, format, arguments);
    va_end(arguments);
    return w;
}

words say_count(uint64_t count) {
    words digits = say("%" PRIu64, count);
    words w = {""};
    size_t length = strlen(digits.text);
    for (size_t from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0) {
            w.text[to++] = ',';
        }
        w.text[to++] = digits.text[from];
    }
    return w;
}

words say_several(uint64_t count, const char *noun) {
    return say("%s %s%s", say_count(count).text, noun, plural(count));
}

static words say_measure(double value, const char *unit) {
    return say(value < 999.5 ? "%.3g %s" : "%.0f %s", value, unit);
}

words say_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = (size_t)(63 - __builtin_clzll(bytes | 1)) / 10;
    return say_measure((double)bytes / (double)(UINT64_C(1) << (10 * unit)), units[unit]);
}

words say_time(uint64_t microseconds) {
    static const struct {
        uint64_t from, worth;
        const char *name;
    } units[] = {{5 * HOUR, HOUR, "h"}, {5 * MINUTE, MINUTE, "min"},
                 {SECOND, SECOND, "s"}, {1000, 1000, "ms"},
                 {1, 1, "µs"},          {0, 1, "s"}};
    size_t i = 0;
    while (microseconds < units[i].from) {
        i++;
    }
    return say_measure((double)microseconds / (double)units[i].worth, units[i].name);
}

words say_position(axis along, uint64_t position) {
    return along == AXIS_TIME ? say_time(position) : say_count(position);
}

words say_stream(const study *s, uint32_t stream) {
    log_stream name = s->streams[stream].name;
    if (name.handle == LOG_PER_THREAD_STREAM) {
        return say("default of thread %" PRIu64, name.thread);
    }
    return name.handle == LOG_DEFAULT_STREAM ? say("default") : say("%#" PRIx64, name.handle);
}

words say_when(const study *s, const log_call *call) {
    if (!study_has_times(s)) {
        return say("line %s", say_count(call->line).text);
    }
    return say("%s, line %s", say_time(call->time).text, say_count(call->line).text);
}
