#include "tools/log/left_out.h"

#include <inttypes.h>

void left_out_add(left_out *lines, uint64_t number, const problem *cause) {
    if (lines->count++ == 0) {
        lines->first_cause = *cause;
    }
    if (lines->run_count && lines->runs[lines->run_count - 1].last + 1 == number) {
        lines->runs[lines->run_count - 1].last = number;
    } else if (lines->run_count < LEFT_OUT_RUNS) {
        lines->runs[lines->run_count].first = number;
        lines->runs[lines->run_count++].last = number;
    }
}

void left_out_say(const left_out *lines, const char *why, bool with_cause, problem *note) {
    *note = (problem){""};
    FILE *out = fmemopen(note->text, sizeof note->text - 1, "w");
    if (!out) {
        return;
    }
    uint64_t rest = lines->count;
    fprintf(out, "left out line%s", plural(lines->count));
    for (size_t i = 0; i < lines->run_count; i++) {
        fprintf(out, "%s %" PRIu64, i ? "," : "", lines->runs[i].first);
        if (lines->runs[i].last > lines->runs[i].first) {
            fprintf(out, "-%" PRIu64, lines->runs[i].last);
        }
        rest -= lines->runs[i].last - lines->runs[i].first + 1;
    }
    if (rest) {
        fprintf(out, " and %" PRIu64 " more", rest);
    }
    fprintf(out, ", %s", why);
    if (with_cause) {
        fprintf(out, ": %s", lines->first_cause.text);
    }
    fclose(out);
}
