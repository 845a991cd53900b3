#include "tools/report/study.h"

#include <stdlib.h>

#include <weir/resource.h>

/* Times that move less often than this say too little, unless most events have their own. */
enum { LEAST_TICKS = 16 };

/* Beyond this, counting the blocks at failures may take only a share of the time to read them. */
enum { FREE_CENSUS_WORK = 4000000 };

/* What is needed only while the log is read. */
typedef struct pass {
    study *study;
    log_reader *reader;
    moment peak, last_failure;
    uint64_t peak_bytes, aligned_bytes;
    uint64_t calls_at_failure;
    uint64_t census_work; /* Slots looked at for failures. */
} pass;

uint64_t lifetime_class_end(size_t number) {
    static const uint64_t ends[LIFETIME_CLASSES] = {
        1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, UINT64_MAX};
    return ends[number];
}

static unsigned bit_width(uint64_t value) {
    return 64 - (unsigned)__builtin_clzll(value | 1);
}

/* A bit is worth a little over 3/10 of a digit, which leaves two classes to choose from. */
static size_t lifetime_class_of(uint64_t lifetime) {
    size_t number = bit_width(lifetime) * 3 / 10;
    return number < LIFETIME_CLASSES - 1 ? number + (lifetime >= lifetime_class_end(number))
                                         : LIFETIME_CLASSES - 1;
}

static size_class *size_class_of(study *s, uint64_t size) {
    return &s->sizes[(bit_width((size - 1) | 255) - 7) / 2];
}

static uint64_t aligned(uint64_t size) {
    return (size + WEIR_DEFAULT_ALIGNMENT - 1) & ~(WEIR_DEFAULT_ALIGNMENT - 1);
}

static void raise_to(uint64_t *peak, uint64_t value) {
    *peak = value > *peak ? value : *peak;
}

static void draw(study *s, const log_call *when, uint32_t stream, uint64_t change) {
    for (axis along = 0; along < AXES; along++) {
        timeline_add(&s->timelines[along], position_on(along, when), stream, change);
    }
}

static void see_allocation(pass *p, const log_call *call) {
    study *s = p->study;
    s->allocations++;
    size_class *size = size_class_of(s, call->size);
    size->allocations++;
    raise_to(&size->peak_bytes, size->live_bytes += call->size);
    stream_study *stream = &s->streams[call->stream];
    stream->allocations++;
    raise_to(&stream->peak_bytes, stream->live_bytes += call->size);
    raise_to(&s->peak_aligned_bytes, p->aligned_bytes += aligned(call->size));
    draw(s, call, call->stream, call->size);
    if (s->timelines[0].live > p->peak_bytes) {
        p->peak_bytes = s->timelines[0].live;
        moment_set(&p->peak, call);
    }
}

static bool see_free(pass *p, const log_call *call, const log_call *block) {
    study *s = p->study;
    s->frees++;
    size_class *size = size_class_of(s, block->size);
    size->frees++;
    size->live_bytes -= block->size;
    for (axis along = 0; along < AXES; along++) {
        uint64_t lifetime = position_on(along, call) - position_on(along, block);
        size->lifetimes[along][lifetime_class_of(lifetime)]++;
    }
    stream_study *stream = &s->streams[block->stream];
    stream->freed_elsewhere += call->stream != block->stream;
    stream->live_bytes -= block->size;
    p->aligned_bytes -= aligned(block->size);
    draw(s, call, block->stream, -block->size);
    return moment_see_free(&p->peak, block) && moment_see_free(&p->last_failure, block);
}

/* The last place goes to each later failure in turn. That one is counted at the log's end. */
static bool see_failure(pass *p, const log_call *call) {
    study *s = p->study;
    draw(s, call, call->stream, 0);
    double wanted = (double)s->timelines[0].live + (double)call->size;
    s->most_wanted_bytes = wanted > s->most_wanted_bytes ? wanted : s->most_wanted_bytes;

    uint64_t calls = s->allocations + s->frees;
    const log_call *previous = &p->last_failure.call;
    if (s->failure_count && calls == p->calls_at_failure && call->size == previous->size &&
        call->stream == previous->stream) {
        s->failures[s->failure_count - 1].tries++;
        return true;
    }
    p->calls_at_failure = calls;
    moment_set(&p->last_failure, call);
    s->failure_count += s->failure_count < MOST_FAILURES_SHOWN;
    failure *f = &s->failures[s->failure_count - 1];
    *f = (failure){*call, 1, {.bytes = s->timelines[0].live, .blocks = s->allocations - s->frees}};
    uint64_t work = p->census_work + log_summary_of(p->reader)->slots;
    if (s->failure_count == MOST_FAILURES_SHOWN || work > FREE_CENSUS_WORK + (calls / 4)) {
        return true;
    }
    p->census_work = work;
    return census_take(&f->live, &p->last_failure, p->reader);
}

static bool see(pass *p, const log_event *e) {
    study *s = p->study;
    s->last = e->call;
    if (e->action == ROW_FAILURE) {
        return see_failure(p, &e->call);
    }
    uint64_t calls = s->allocations + s->frees;
    if (calls == MOST_EVENTS_KEPT) {
        script_destroy(&s->script);
    } else if (calls < MOST_EVENTS_KEPT && !script_add_event(&s->script, e)) {
        return false;
    }
    if (e->action == ROW_FREE) {
        return see_free(p, &e->call, &e->block);
    }
    see_allocation(p, &e->call);
    return true;
}

static bool conclude(pass *p) {
    study *s = p->study;
    s->summary = s->script.summary = *log_summary_of(p->reader);
    s->peak = p->peak.call;
    for (uint32_t i = 0; i < s->summary.streams; i++) {
        s->streams[i].name = log_streams(p->reader)[i];
    }
    for (axis along = 0; along < AXES; along++) {
        timeline_close(&s->timelines[along]);
    }
    return census_take(&s->at_peak, &p->peak, p->reader) &&
           census_take(&s->at_end, &(moment){.call = s->last}, p->reader) &&
           (!s->failure_count ||
            census_take(&s->failures[s->failure_count - 1].live, &p->last_failure, p->reader));
}

static bool read_all(pass *p, problem *why) {
    log_event e;
    read_result result = READ_ONE;
    while ((result = log_next(p->reader, &e, why)) == READ_ONE) {
        if (!see(p, &e)) {
            return OUT_OF_HOST_MEMORY(why);
        }
    }
    return result == READ_END && (conclude(p) || OUT_OF_HOST_MEMORY(why));
}

study *study_log(const char *path, problem *why) {
    pass p = {.reader = log_open(path, why)};
    if (!p.reader) {
        return NULL;
    }
    p.study = calloc(1, sizeof *p.study);
    if (!p.study) {
        (void)OUT_OF_HOST_MEMORY(why);
    } else if (!read_all(&p, why)) {
        study_destroy(p.study);
        p.study = NULL;
    }
    moment_destroy(&p.peak);
    moment_destroy(&p.last_failure);
    log_close(p.reader);
    return p.study;
}

void study_destroy(study *s) {
    script_destroy(&s->script);
    free(s);
}

bool study_has_times(const study *s) {
    uint64_t ticks = s->summary.clock.ticks;
    return ticks >= LEAST_TICKS || (ticks && 3 * ticks >= s->allocations + s->frees);
}
