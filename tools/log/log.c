#include "tools/log/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LINES_BEFORE_HEADER = 20, PER_THREAD_STREAM = 2, LEGACY_STREAM = 1 };

typedef struct slot {
    uint64_t size; /* Of a live block; else the next unused slot, plus 1. */
    uint64_t line;
} slot;

struct log_reader {
    line_reader *lines;
    row_layout layout;
    map live, streams, threads;
    slot *slots;
    uint64_t unused; /* The first unused slot, plus 1. */
    log_summary summary;
};

static bool find_header(log_reader *reader, problem *why) {
    line text;
    read_result result = READ_ONE;
    for (int i = 0; i < MAX_LINES_BEFORE_HEADER &&
                    (result = lines_next(reader->lines, &text, why)) == READ_ONE;
         i++) {
        if (row_read_header(text, &reader->layout)) {
            return true;
        }
        if (memchr(text.start, 0, (size_t)(text.end - text.start))) {
            return COMPLAIN(why,
                            "line %" PRIu64
                            " has zero bytes: the file is UTF-16 or not text; save it as UTF-8 CSV",
                            text.number);
        }
        if (memmem(text.start, (size_t)(text.end - text.start), "allocate", strlen("allocate")) &&
            memmem(text.start, (size_t)(text.end - text.start), "0x", 2)) {
            break; /* Looking further would skip events. */
        }
    }
    return result != READ_FAILED && COMPLAIN(why, "there is no header; a log starts with the line "
                                                  "Thread,Time,Action,Pointer,Size,Stream");
}

log_reader *log_open(const char *path, problem *why) {
    log_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)COMPLAIN(why, "out of host memory");
        return NULL;
    }
    reader->lines = lines_open(path, why);
    if (!reader->lines || !find_header(reader, why)) {
        log_close(reader);
        return NULL;
    }
    return reader;
}

static bool number_of(map *known, uint64_t key, size_t limit, const char *what, uint32_t *number,
                      problem *why) {
    const map_entry *entry = map_find(known, key);
    *number = entry ? entry->value : (uint32_t)known->count;
    if (*number == limit) {
        return COMPLAIN(why, "the log has more %s than the limit of %zu", what, limit);
    }
    return entry || map_add(known, key, *number) || COMPLAIN(why, "out of host memory");
}

static bool number_places(log_reader *reader, const row *r, log_event *event, problem *why) {
    if (!number_of(&reader->threads, r->thread, LOG_MAX_THREADS, "threads", &event->thread, why)) {
        return false;
    }
    /* One handle stands for a different stream in each thread, and two stand for the same one. */
    uint64_t key = r->stream == LEGACY_STREAM ? 0 : r->stream;
    key = r->stream == PER_THREAD_STREAM ? ~(uint64_t)event->thread : key;
    bool numbered =
        number_of(&reader->streams, key, LOG_MAX_STREAMS, "streams", &event->stream, why);
    reader->summary.streams = (uint32_t)reader->streams.count;
    reader->summary.threads = (uint32_t)reader->threads.count;
    return numbered;
}

static bool begin_block(log_reader *reader, const row *r, uint64_t line_number, uint32_t *number,
                        problem *why) {
    log_summary *summary = &reader->summary;
    const map_entry *live = map_find(&reader->live, r->pointer);
    if (live) {
        return COMPLAIN(why,
                        "line %" PRIu64 " allocates %#" PRIx64 ", which is live since line %" PRIu64
                        "; are lines missing or out of order?",
                        line_number, r->pointer, reader->slots[live->value].line);
    }
    if (r->size > PTRDIFF_MAX - summary->live_bytes) {
        return COMPLAIN(why,
                        "line %" PRIu64 ": with these %" PRIu64
                        " bytes, more is live than an address space holds",
                        line_number, r->size);
    }
    *number = reader->unused ? (uint32_t)(reader->unused - 1) : summary->slots;
    if ((!reader->unused &&
         (summary->slots == UINT32_MAX ||
          !array_reserve((void *)&reader->slots, summary->slots, sizeof(slot)))) ||
        !map_add(&reader->live, r->pointer, *number)) {
        return COMPLAIN(why, "out of host memory");
    }
    summary->slots += !reader->unused;
    reader->unused = reader->unused ? reader->slots[*number].size : 0;
    reader->slots[*number] = (slot){r->size, line_number};
    summary->live_bytes += r->size;
    if (summary->live_bytes > summary->peak_live_bytes) {
        summary->peak_live_bytes = summary->live_bytes;
    }
    return true;
}

static bool end_block(log_reader *reader, const row *r, map_entry *live, uint64_t line_number,
                      log_event *event, problem *why) {
    slot *block = &reader->slots[live->value];
    /* A size of 0 is one that the logger did not know. */
    if (r->size && r->size != block->size) {
        return COMPLAIN(why,
                        "line %" PRIu64 " frees %" PRIu64 " bytes at %#" PRIx64
                        ", where line %" PRIu64 " allocated %" PRIu64,
                        line_number, r->size, r->pointer, block->line, block->size);
    }
    event->slot = live->value;
    event->size = block->size;
    reader->summary.live_bytes -= block->size;
    block->size = reader->unused;
    reader->unused = (uint64_t)live->value + 1;
    map_remove(&reader->live, live);
    return true;
}

/* READ_END stands for a row that makes no event. */
static read_result to_event(log_reader *reader, const row *r, uint64_t line_number,
                            log_event *event, problem *why) {
    *event = (log_event){.action = r->action, .size = r->size};
    bool good = true;
    if (r->action == ROW_FAILURE) {
        reader->summary.failures++;
    } else if (r->action == ROW_ALLOCATE) {
        if (!r->pointer || !r->size) {
            return READ_END;
        }
        good = begin_block(reader, r, line_number, &event->slot, why);
    } else {
        map_entry *live = map_find(&reader->live, r->pointer);
        if (!live) {
            reader->summary.early_frees += r->pointer && r->size;
            return READ_END;
        }
        good = end_block(reader, r, live, line_number, event, why);
    }
    return good && number_places(reader, r, event, why) ? READ_ONE : READ_FAILED;
}

/* A cut can fall inside the last field, the stream. A handle that the log has not shown is suspect.
 */
static bool looks_cut(const log_reader *reader, const row *r) {
    return reader->streams.count && r->stream > PER_THREAD_STREAM &&
           !map_find(&reader->streams, r->stream);
}

read_result log_next(log_reader *reader, log_event *event, problem *why) {
    line text;
    read_result result = READ_END;
    while ((result = lines_next(reader->lines, &text, why)) == READ_ONE) {
        row r;
        bool is_row = row_read(text, &reader->layout, &r, why);
        if (!is_row && (row_is_blank(text) || row_read_header(text, &reader->layout))) {
            continue;
        }
        if (text.unfinished && (!is_row || looks_cut(reader, &r))) {
            reader->summary.cut_line = text.number;
            continue;
        }
        result = is_row ? to_event(reader, &r, text.number, event, why) : READ_FAILED;
        if (result != READ_END) {
            return result;
        }
    }
    reader->summary.cut_gzip = lines_were_cut(reader->lines);
    return result;
}

const log_summary *log_summary_of(const log_reader *reader) {
    return &reader->summary;
}

void log_close(log_reader *reader) {
    if (reader->lines) {
        lines_close(reader->lines);
    }
    map_destroy(&reader->live);
    map_destroy(&reader->streams);
    map_destroy(&reader->threads);
    free(reader->slots);
    free(reader);
}

void log_print_omissions(const log_summary *summary, const char *path, FILE *to) {
    if (summary->early_frees) {
        fprintf(to, "%s: left out %" PRIu64 " frees of blocks that the log does not allocate\n",
                path, summary->early_frees);
    }
    if (summary->cut_line) {
        fprintf(to, "%s: left out line %" PRIu64 ", the last, which is cut short\n", path,
                summary->cut_line);
    }
    if (summary->cut_gzip) {
        fprintf(to, "%s: the gzip data stops early; what came before was used\n", path);
    }
}
