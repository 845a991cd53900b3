#include "tools/log/row.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char separators[] = ",;\t|";

static const column usual_kinds[] = {COLUMN_THREAD,  COLUMN_TIME, COLUMN_ACTION,
                                     COLUMN_POINTER, COLUMN_SIZE, COLUMN_STREAM};

static const struct {
    const char *name, *first_format_name, *holds;
} columns[COLUMN_KINDS] = {
    [COLUMN_THREAD] = {"Thread", NULL, "a thread's number"},
    [COLUMN_TIME] = {"Time", NULL, "a time of day"},
    [COLUMN_SECONDS] = {"Start", NULL, "a number of seconds"},
    [COLUMN_ACTION] = {"Action", "EventType", "allocate, free or allocate failure"},
    [COLUMN_POINTER] = {"Pointer", "Address", "a hexadecimal address"},
    [COLUMN_SIZE] = {"Size", "SizeBytes", "a whole number of bytes"},
    [COLUMN_STREAM] = {"Stream", NULL, "a stream's handle"},
};

static bool is_padding(char c) {
    return c == ' ' || c == '"' || c == '\r' || c == '\t';
}

/* Returns where the field at `start` stops: at a separator, or at `end`. */
static const char *cut_field(const char *start, const char *end, char separator, field *f) {
    const char *stop = start;
    for (bool quoted = false; stop < end && (quoted || *stop != separator); stop++) {
        quoted ^= *stop == '"';
    }
    *f = (field){start, stop};
    while (f->start < f->end && is_padding(*f->start)) {
        f->start++;
    }
    while (f->start < f->end && is_padding(f->end[-1])) {
        f->end--;
    }
    return stop;
}

static column column_named(field f) {
    for (column kind = COLUMN_OTHER + 1; kind < COLUMN_KINDS; kind++) {
        const char *other_name = columns[kind].first_format_name;
        if (field_is(f, columns[kind].name) || (other_name && field_is(f, other_name))) {
            return kind;
        }
    }
    return COLUMN_OTHER;
}

static bool read_layout(line text, char separator, row_layout *layout) {
    *layout = (row_layout){.separator = separator};
    bool seen[COLUMN_KINDS] = {};
    for (const char *at = text.start; at <= text.end && layout->count < MAX_COLUMNS; at++) {
        field f;
        at = cut_field(at, text.end, separator, &f);
        column kind = column_named(f);
        layout->first_format |= field_is(f, columns[COLUMN_ACTION].first_format_name);
        if (seen[kind] || (kind == COLUMN_SECONDS && !layout->first_format)) {
            kind = COLUMN_OTHER;
        }
        seen[kind] = true;
        layout->kinds[layout->count++] = kind;
        layout->needed = kind == COLUMN_OTHER ? layout->needed : layout->count;
    }
    layout->usual = memcmp(layout->kinds, usual_kinds, sizeof usual_kinds) == 0;
    return seen[COLUMN_ACTION] && seen[COLUMN_POINTER] && seen[COLUMN_SIZE] && seen[COLUMN_STREAM];
}

bool row_read_header(line text, row_layout *layout) {
    for (const char *separator = separators; *separator; separator++) {
        row_layout found;
        if (read_layout(text, *separator, &found)) {
            *layout = found;
            return true;
        }
    }
    return false;
}

bool row_fits_usual_header(line text, row_layout *layout) {
    static const char header[] = ROW_USUAL_HEADER;
    read_layout((line){.start = header, .end = header + strlen(header)}, ',', layout);
    for (const char *separator = separators; *separator; separator++) {
        row r;
        problem ignored;
        layout->separator = *separator;
        if (row_read(&text, layout, &r, &ignored)) {
            return true;
        }
    }
    return false;
}

/* strchr finds a zero byte too. 0x1A ends a file from old Windows programs. */
bool row_is_blank(line text) {
    while (text.start < text.end && (strchr(",;|\x1A", *text.start) || is_padding(*text.start))) {
        text.start++;
    }
    return text.start >= text.end;
}

/* With no branch on which word it is, since that cannot be predicted. */
static const char *scan_action(const char *at, row_action *action) {
    size_t frees = memcmp(at, "free", strlen("free")) == 0;
    size_t allocates = memcmp(at, "allocate", strlen("allocate")) == 0;
    size_t length = (frees * strlen("free")) + (allocates * strlen("allocate"));
    *action = frees ? ROW_FREE : ROW_ALLOCATE;
    return length ? at + length : NULL;
}

static bool read_action(field f, row_action *action) {
    static const struct {
        const char *name;
        row_action action;
    } words[] = {{"allocate", ROW_ALLOCATE},
                 {"free", ROW_FREE},
                 {"allocatefailure", ROW_FAILURE},
                 {"alloc", ROW_ALLOCATE},
                 {"realloc", ROW_REALLOCATE}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (field_is(f, words[i].name)) {
            *action = words[i].action;
            return true;
        }
    }
    return false;
}

__attribute__((always_inline)) static inline const char *scan_column(column kind, const char *at,
                                                                     row *r) {
    switch (kind) {
    case COLUMN_THREAD:
        return scan_decimal(at, &r->thread);
    case COLUMN_TIME:
        return scan_time_of_day(at, &r->time);
    case COLUMN_ACTION:
        return scan_action(at, &r->action);
    case COLUMN_POINTER:
        return scan_handle(at, &r->pointer);
    case COLUMN_SIZE:
        return scan_decimal(at, &r->size);
    case COLUMN_STREAM:
        return scan_handle(at, &r->stream);
    default:
        return NULL;
    }
}

static bool read_column(column kind, field f, char separator, row *r) {
    switch (kind) {
    case COLUMN_THREAD:
        return read_decimal(f, separator, &r->thread);
    case COLUMN_TIME:
        return read_time_of_day(f, &r->time);
    case COLUMN_SECONDS:
        return read_seconds(f, &r->time);
    case COLUMN_ACTION:
        return read_action(f, &r->action);
    case COLUMN_POINTER:
        return read_handle(f, separator, &r->pointer);
    case COLUMN_SIZE:
        return read_decimal(f, separator, &r->size);
    case COLUMN_STREAM:
        return read_handle(f, separator, &r->stream);
    default:
        return true;
    }
}

/* Sets the complaint if the line has too few fields or too many. */
static bool has_right_count(line text, const row_layout *layout, problem *why) {
    int count = 0;
    int filled = 0;
    for (const char *at = text.start; at <= text.end; at++) {
        field f;
        at = cut_field(at, text.end, layout->separator, &f);
        count++;
        filled = f.start < f.end ? count : filled;
    }
    if (count < layout->needed) {
        return COMPLAIN(why, "line %" PRIu64 " has %d of the %d fields that the header names",
                        text.number, count, layout->count);
    }
    return filled <= layout->count ||
           COMPLAIN(why, "line %" PRIu64 " has %d fields, where the header names %d", text.number,
                    filled, layout->count);
}

static void reject(line text, column kind, field f, row *r, problem *why) {
    char shown[41] = "";
    for (size_t i = 0; i < sizeof shown - 1 && f.start + i < f.end; i++) {
        shown[i] = isprint((unsigned char)f.start[i]) ? f.start[i] : '?';
    }
    const char *advice = "";
    if (strcasestr(shown, "E+")) {
        advice = "; a spreadsheet has rounded it, so use the original log";
    } else if (kind == COLUMN_SIZE && strpbrk(shown, ".,")) {
        advice = "; save the column as plain digits";
    }
    r->spoilt = *advice && shown[strspn(shown, "0123456789.,Ee+ '?")] == 0;
    SAY(why, "line %" PRIu64 ": the %s \"%s\" is not %s%s", text.number, columns[kind].name, shown,
        columns[kind].holds, advice);
}

/* Returns where the field stops, or NULL. */
__attribute__((noinline)) static const char *read_field(const line *text, const char *at,
                                                        column kind, const row_layout *layout,
                                                        row *r, problem *why) {
    field f;
    const char *stop = cut_field(at, text->end, layout->separator, &f);
    if (read_column(kind, f, layout->separator, r)) {
        return stop;
    }
    if (has_right_count(*text, layout, why)) {
        reject(*text, kind, f, r, why);
    }
    return NULL;
}

/* Moves `*at` past a field and its separator. Where `kind` is a constant, one scan is left of it.
 */
__attribute__((always_inline)) static inline bool take_field(const line *text, const char **at,
                                                             column kind, const row_layout *layout,
                                                             row *r, problem *why) {
    if (*at > text->end) {
        return has_right_count(*text, layout, why);
    }
    const char *stop = scan_column(kind, *at, r);
    if (!stop || (*stop != layout->separator && stop != text->end)) {
        stop = read_field(text, *at, kind, layout, r, why);
    }
    *at = stop ? stop + 1 : *at;
    return stop != NULL;
}

bool row_is_damaged(line text, const row_layout *layout) {
    bool readable[COLUMN_KINDS] = {};
    const char *at = text.start;
    for (int i = 0; i < layout->needed && at <= text.end; i++, at++) {
        field f;
        row ignored;
        column kind = layout->kinds[i];
        at = cut_field(at, text.end, layout->separator, &f);
        readable[kind] = read_column(kind, f, layout->separator, &ignored) &&
                         (kind != COLUMN_POINTER || strncasecmp(f.start, "0x", 2) == 0);
    }
    return readable[COLUMN_ACTION] || (readable[COLUMN_POINTER] && readable[COLUMN_SIZE]);
}

bool row_read(const line *text, const row_layout *layout, row *result, problem *why) {
    *result = (row){
        .line = text->number, .first_format = layout->first_format, .unfinished = text->unfinished};
    const char *at = text->start;
    bool good = true;
    if (layout->usual) {
#pragma GCC unroll 8
        for (size_t i = 0; i < sizeof usual_kinds / sizeof *usual_kinds; i++) {
            good = good && take_field(text, &at, usual_kinds[i], layout, result, why);
        }
    } else {
        for (int i = 0; i < layout->needed; i++) {
            good = good && take_field(text, &at, layout->kinds[i], layout, result, why);
        }
    }
    if (layout->first_format && result->action != ROW_FREE && !result->pointer && result->size) {
        result->action = ROW_FAILURE;
    }
    return good && (at > text->end || has_right_count(*text, layout, why));
}
