#include "tests/tools/fuzz_log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/report/page.h"

#define MUST(condition) must(condition, #condition)

static void must(bool holds, const char *condition) {
    if (!holds) {
        fprintf(stderr, "fuzz_log: it does not hold that %s\n", condition);
        abort();
    }
}

study *study_bytes(const void *bytes, size_t size, problem *why) {
    int file = memfd_create("log", 0);
    MUST(file >= 0 && write(file, bytes, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    study *s = study_log(path, why);
    close(file);
    return s;
}

static void check_timeline(const timeline *t, const study *s) {
    uint64_t highest = 0;
    for (const span *at = t->spans; at <= t->spans + t->open; at++) {
        uint64_t sum = 0;
        for (uint32_t i = 0; i < at->streams.count; i++) {
            sum += at->streams.bytes[i];
        }
        MUST(at->lowest <= at->highest);
        MUST(at->streams.count == RANKING_PLACES ? sum <= at->highest : sum == at->highest);
        highest = at->highest > highest ? at->highest : highest;
    }
    MUST(highest == s->summary.peak_live_bytes);
}

static void check_page(const study *s) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    MUST(out != NULL);
    page_write(out, "log", s, &(advice){.max_bytes = s->peak_aligned_bytes});
    MUST(fclose(out) == 0);
    MUST(strlen(text) == size && strstr(text, "</html>"));
    MUST(!strstr(text, "nan") && !strstr(text, "inf"));
    free(text);
}

bool fuzz_log(const uint8_t *bytes, size_t size) {
    problem why = {""};
    study *s = study_bytes(bytes, size, &why);
    if (!s) {
        MUST(strstr(why.text, "line") || strstr(why.text, "gzip"));
        return false;
    }
    MUST(s->at_peak.bytes == s->summary.peak_live_bytes);
    MUST(s->at_end.bytes == s->summary.live_bytes);
    MUST(s->at_end.blocks == s->allocations - s->frees);
    for (axis along = 0; along < AXES; along++) {
        check_timeline(&s->timelines[along], s);
    }
    check_page(s);
    study_destroy(s);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_log(bytes, size);
    return 0;
}
