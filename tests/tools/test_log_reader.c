/* The log reader and the study, in this process: against plain models, and on mangled input. */
#include <inttypes.h>
#include <zlib.h>

#include "tests/support.h"
#include "tests/tools/fuzz_log.h"

#define HEADER ROW_USUAL_HEADER "\n"

static study *must_study(const char *text) {
    problem why = {""};
    study *s = study_bytes(text, strlen(text), &why);
    assert_string_equal(s ? "" : why.text, "");
    return s;
}

/* Gives the text a line's padding. */
static field field_of(const char *text) {
    static char padded[64 + LINE_PADDING];
    memset(padded, 0, sizeof padded);
    snprintf(padded, 64, "%s", text);
    return (field){padded, padded + strlen(padded)};
}

TEST(numbers_of_every_length_read_as_printf_wrote_them) {
    static const char *const forms[] = {"%" PRIu64, "0x%" PRIx64, "0X%" PRIX64, "0x%016" PRIx64};
    uint64_t seed = 1;
    for (size_t i = 0; i < 100000; i++) {
        uint64_t written = next_random(&seed) >> (i / COUNT_OF(forms) % 64);
        char text[32];
        snprintf(text, sizeof text, forms[i % COUNT_OF(forms)], written);
        uint64_t value = ~written;
        assert_true(read_handle(field_of(text), ',', &value));
        assert_int_equal(value, written);
    }
}

TEST(a_number_ends_at_any_byte_that_is_no_digit) {
    for (int byte = 1; byte < 256; byte++) {
        for (size_t at = 1; at < 15; at++) {
            char text[] = "123456789012345";
            text[at] = (char)byte;
            field f = field_of(text);
            uint64_t value = 0;
            assert_ptr_equal(scan_decimal(f.start, &value), f.start + strspn(text, "0123456789"));
            assert_ptr_equal(scan_hex(f.start, &value),
                             f.start + strspn(text, "0123456789abcdefABCDEF"));
        }
    }
}

TEST(a_spreadsheets_number_is_read_only_if_it_can_mean_one_thing) {
    static const struct {
        const char *text;
        char separator;
        uint64_t value; /* 0 if it is refused. */
    } cases[] = {
        {"1,048,576", ',', 1048576},
        {"1.048.576,00", ';', 1048576},
        {"1\xC2\xA0"
         "024",
         ';', 1024},
        {"1'024", ';', 1024},
        {"1024.000", ',', 1024},
        {"5,000", ',', 5000},
        {"5.000", ';', 5000},
        {"18446744073709551615", ',', UINT64_MAX},
        {"5.000", ',', 0},
        {"5,000", ';', 0},
        {"5.000", '\t', 0},
        {"1.024", ',', 0},
        {"1.5", ',', 0},
        {"1,04,576", ',', 0},
        {"1,048.576", ',', 0},
        {"1.04858E+06", ',', 0},
        {"18446744073709551616", ',', 0},
        {"", ',', 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 0;
        bool read = read_decimal(field_of(cases[i].text), cases[i].separator, &value);
        if ((read ? value : 0) != cases[i].value) {
            fail_msg("\"%s\" was read as %" PRIu64, cases[i].text, read ? value : 0);
        }
    }
}

TEST(times_become_the_time_since_the_start) {
    static const struct {
        const char *times[3];
        uint64_t elapsed;
    } cases[] = {
        {{"13:05:09.123456", "13:05:09.123457", "14:06:10.123458"}, HOUR + MINUTE + SECOND + 2},
        {{"13:05:09:123456", "13:05:09:123457", "13:05:09:123466"}, 10},
        {{"23:59:59.999999", "00:00:00.000001", "00:00:00.000002"}, 3},
        {{"00:00:00.000001", "23:59:59.999999", "00:00:00.000002"}, 1}, /* A late thread. */
        {{"01:00:00.000000", "20:00:00.000000", "15:00:00.000000"}, 38 * HOUR},
        {{"02:59:59.000000", "02:00:00.000000", "02:00:01.000000"}, SECOND}, /* Summer ends. */
        {{"59:59.9", "00:00.0", "00:01.5"}, 1600000},
        {{"11:59:59 PM", "12:00:00 AM", "1:00:00 AM"}, HOUR + SECOND},
        {{"9:05", "9:06", "10:06"}, HOUR + MINUTE},
        {{"\"9:05:01,25\"", "", "\"9:05:01,5\""}, 250000},
        {{"1900-01-01 23:59:59.5", "1900-01-01T00:00:00", "0 days 00:00:01"}, 1500000},
        {{"0.54524", "0.54525", "0.6"}, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const *times = cases[i].times;
        char text[256];
        snprintf(text, sizeof text,
                 HEADER "1,%s,allocate,0x1,1,0\n1,%s,free,0x1,1,0\n1,%s,allocate,0x1,1,0\n",
                 times[0], times[1], times[2]);
        study *s = must_study(text);
        assert_int_equal(s->last.time, cases[i].elapsed);
        study_destroy(s);
    }
}

enum { PLACES = 300, STREAMS = 5, EVENTS = 30000, FIRST_LINE = 2 };

/* A log, with all that a study should find in it worked out the long way. */
typedef struct model {
    log_call places[PLACES];
    uint64_t live[FIRST_LINE + EVENTS][STREAMS + 1]; /* After each line; the last is the total. */
    log_call at_peak[PLACES], at_first_failure[PLACES], at_last_failure[PLACES];
    uint64_t peak, failures;
    uint64_t lifetimes[SIZE_CLASSES][LIFETIME_CLASSES];
} model;

static void count_lifetime(model *m, const log_call *block, uint64_t now) {
    size_t size = 0;
    size_t life = 0;
    while (block->size > size_class_end(size)) {
        size++;
    }
    while (now - block->time >= lifetime_class_end(life)) {
        life++;
    }
    m->lifetimes[size][life]++;
}

static void write_event(model *m, FILE *log, log_call call, size_t place, bool fails) {
    uint64_t *live = m->live[call.line];
    memcpy(live, m->live[call.line - 1], sizeof m->live[0]);
    log_call *block = &m->places[place];
    const char *action = fails ? "allocate failure" : "allocate";
    if (fails) {
        memcpy(m->failures++ ? m->at_last_failure : m->at_first_failure, m->places,
               sizeof m->places);
    } else if (block->line) {
        action = "free";
        call.size = block->size;
        live[block->stream] -= call.size;
        live[STREAMS] -= call.size;
        count_lifetime(m, block, call.time);
        *block = (log_call){};
    } else {
        live[call.stream] += call.size;
        live[STREAMS] += call.size;
        *block = call;
    }
    if (live[STREAMS] > m->peak) {
        m->peak = live[STREAMS];
        memcpy(m->at_peak, m->places, sizeof m->places);
    }
    fprintf(log, "7,%02d:%02d:%02d.%06d,%s,%#zx,%" PRIu64 ",%#x\n", (int)(call.time / HOUR % 24),
            (int)(call.time / MINUTE % 60), (int)(call.time / SECOND % 60),
            (int)(call.time % SECOND), action, 256 * (place + 1), call.size,
            256 * (call.stream + 1));
}

static char *write_random_log(model *m, uint64_t seed) {
    char *text = NULL;
    size_t length = 0;
    FILE *log = open_memstream(&text, &length);
    fputs(HEADER, log);
    uint64_t time = 0;
    for (uint32_t i = 0; i < EVENTS; i++) {
        uint64_t size = (UINT64_C(1) << (next_random(&seed) % 30)) + (i % 2);
        log_call call = {size, FIRST_LINE + i, time, i % STREAMS, 0};
        write_event(m, log, call, next_random(&seed) % PLACES, i % 101 == 100);
        time += next_random(&seed) % (UINT64_C(1) << (i % 28));
    }
    assert_int_equal(fclose(log), 0);
    return text;
}

static void assert_census(const census *c, const log_call places[PLACES]) {
    uint64_t bytes[STREAMS + 1] = {};
    uint64_t largest = 0;
    for (const log_call *block = places; block < places + PLACES; block++) {
        bytes[block->stream] += block->size;
        bytes[STREAMS] += block->size;
        uint64_t together = 0;
        for (size_t i = 0; i < PLACES; i++) {
            together += places[i].size == block->size ? block->size : 0;
        }
        largest = max_of(largest, together);
    }
    assert_int_equal(c->bytes, bytes[STREAMS]);
    assert_int_equal(c->groups[0].count * c->groups[0].oldest.size, largest);
    for (uint32_t stream = 0; stream < STREAMS; stream++) {
        assert_int_equal(ranking_bytes_of(&c->streams, stream), bytes[stream]);
    }
}

/* A span starts with what was live before its first line. */
static void assert_spans(const timeline *t, const model *m) {
    for (size_t i = 1; i <= t->open; i++) {
        size_t highest = (i << t->shift) - 1;
        highest = min_of(highest, FIRST_LINE + EVENTS - 1);
        uint64_t lowest = UINT64_MAX;
        for (size_t at = highest; at < min_of((i + 1) << t->shift, FIRST_LINE + EVENTS); at++) {
            highest = m->live[at][STREAMS] > m->live[highest][STREAMS] ? at : highest;
            lowest = min_of(lowest, m->live[at][STREAMS]);
        }
        assert_int_equal(t->spans[i].lowest, lowest);
        assert_int_equal(t->spans[i].highest, m->live[highest][STREAMS]);
        for (uint32_t stream = 0; stream < STREAMS; stream++) {
            assert_int_equal(ranking_bytes_of(&t->spans[i].streams, stream),
                             m->live[highest][stream]);
        }
    }
}

TEST(a_study_agrees_with_a_plain_model) {
    static model m;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        memset(&m, 0, sizeof m);
        char *text = write_random_log(&m, seed);
        study *s = must_study(text);
        assert_true(s->last.time > DAY);
        assert_int_equal(s->summary.failures, m.failures);
        assert_int_equal(s->failure_count, MOST_FAILURES_SHOWN);
        assert_census(&s->at_peak, m.at_peak);
        assert_census(&s->at_end, m.places);
        assert_census(&s->failures[0].live, m.at_first_failure);
        assert_census(&s->failures[MOST_FAILURES_SHOWN - 1].live, m.at_last_failure);
        assert_spans(&s->timelines[AXIS_LINES], &m);
        for (size_t i = 0; i < SIZE_CLASSES; i++) {
            assert_memory_equal(s->sizes[i].lifetimes[AXIS_TIME], m.lifetimes[i],
                                sizeof m.lifetimes[i]);
        }
        assert_true(fuzz_log((const uint8_t *)text, strlen(text)));
        study_destroy(s);
        free(text);
    }
}

enum { MOST_FUZZ_BYTES = 1024 };

static size_t mangle(uint8_t *bytes, size_t size, uint64_t *seed) {
    static const char *const pieces[] = {
        "",      ",",   ";",   "\"",       "\n",     "\r",
        ".",     ":",   "0x",  "\xFF",     "00",     "99999999",
        "1E+99", " PM", "\t",  "free",     (HEADER), "18446744073709551615",
        "1",     "7",   "0x2", " failure", "(nil)",  ",000"};
    size_t at = next_random(seed) % (size + 1);
    size_t dropped = min_of(next_random(seed) % 3, size - at);
    const char *piece = pieces[next_random(seed) % COUNT_OF(pieces)];
    size_t length = strlen(piece) + (!*piece && at % 2); /* Sometimes a zero byte. */
    memmove(bytes + at + length, bytes + at + dropped, size - at - dropped);
    for (size_t i = 0; i < length; i++) {
        bytes[at + i] = (uint8_t)piece[i];
    }
    size += length - dropped;
    return next_random(seed) % 16 ? size : at;
}

static size_t gzip(const char *text, uint8_t *bytes) {
    z_stream z = {.next_in = (Bytef *)text,
                  .avail_in = (uInt)strlen(text),
                  .next_out = bytes,
                  .avail_out = MOST_FUZZ_BYTES};
    assert_int_equal(deflateInit2(&z, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    deflateEnd(&z);
    return z.total_out;
}

TEST(mangled_logs_are_read_soundly_or_refused) {
    static const char *const samples[] = {
        HEADER "7,23:59:59.999990,allocate,0x7f0000000000,1048576,0\n"
               "8,23:59:59.999995,allocate,0x7f0000200000,3000,0x55d0c0a1b2c0\n"
               "7,00:00:00.000001,allocate failure,(nil),99999999999,0x2\n"
               "8,00:00:00.000002,free,0x7f0000000000,0,0x55d0c0a1b2c0\n",
        "\xEF\xBB\xBF;Time;Action;Pointer;Size;Stream\r\n0;05:09,1;allocate;0x10;1.048.576;0\r\n"
        "1;\"05:09,2\";free;0x10;1048576,00;94558123\r\n",
        "Event Type,Device ID,Address,Stream,Size (bytes),Start,Location\n"
        "Alloc,0,0x10,0,64,1.5e-05,a.cu:1\nRealloc,0,0x10,0,99,0.5,a.cu:2\nFree,0,0x10,0,0,2,a:"
        "3\n"};
    uint64_t seed = 1;
    size_t used = 0;
    const size_t runs = 3000;
    for (size_t run = 0; run < runs; run++) {
        uint8_t bytes[MOST_FUZZ_BYTES];
        const char *sample = samples[run % COUNT_OF(samples)];
        size_t size = run % 10 ? (size_t)snprintf((char *)bytes, sizeof bytes, "%s", sample)
                               : gzip(sample, bytes);
        for (uint64_t changes = 1 + (next_random(&seed) % 3); changes > 0; changes--) {
            size = mangle(bytes, size, &seed);
        }
        used += fuzz_log(bytes, size);
    }
    assert_in_range(used, runs / 10, runs - (runs / 10));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_of_every_length_read_as_printf_wrote_them),
        cmocka_unit_test(a_number_ends_at_any_byte_that_is_no_digit),
        cmocka_unit_test(a_spreadsheets_number_is_read_only_if_it_can_mean_one_thing),
        cmocka_unit_test(times_become_the_time_since_the_start),
        cmocka_unit_test(a_study_agrees_with_a_plain_model),
        cmocka_unit_test(mangled_logs_are_read_soundly_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
