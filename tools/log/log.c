#include "tools/log/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LINES_BEFORE_HEADER = 20 };

struct log_reader {
    line_reader *lines;
    row_layout layout;
    line held; /* If its number is not 0, it is to be read once more. */
    map live, stream_numbers, thread_numbers;
    log_call *blocks; /* An unused slot's size is the next unused slot, plus 1. */
    uint64_t unused;  /* The first unused slot, plus 1. */
    log_stream *streams;
    log_summary summary;
};

static bool contains(line text, const char *part, size_t length) {
    return memmem(text.start, (size_t)(text.end - text.start), part, length) != NULL;
}

static bool find_header(log_reader *reader, problem *why) {
    line text;
    read_result result = READ_ONE;
    for (int i = 0; i < MAX_LINES_BEFORE_HEADER &&
                    (result = lines_next(reader->lines, &text, why)) == READ_ONE;
         i++) {
        if (contains(text, "", 1)) {
            return COMPLAIN(why,
                            "line %" PRIu64
                            " has zero bytes: the file is UTF-16 or not text; save it as UTF-8 CSV",
                            text.number);
        }
        if (row_read_header(text, &reader->layout)) {
            return true;
        }
        if (row_fits_usual_header(text, &reader->layout)) {
            reader->summary.first_line = text.number;
            reader->held = text;
            return true;
        }
        /* Only the first line can be the end of an event. Looking further would skip whole ones. */
        if (i && contains(text, "allocate", strlen("allocate")) && contains(text, "0x", 2)) {
            break;
        }
    }
    return result != READ_FAILED &&
           COMPLAIN(why, "there is no header; a log starts with the line " ROW_USUAL_HEADER);
}

log_reader *log_open(const char *path, problem *why) {
    log_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)OUT_OF_HOST_MEMORY(why);
        return NULL;
    }
    reader->lines = lines_open(path, why);
    if (!reader->lines || !find_header(reader, why)) {
        log_close(reader);
        return NULL;
    }
    return reader;
}

static bool too_many(const char *what, int limit, const log_call *call, problem *why) {
    return COMPLAIN(why, "line %" PRIu64 ": the log has more %s than the limit of %d", call->line,
                    what, limit);
}

static bool number_thread(log_reader *reader, const row *r, log_call *call, problem *why) {
    const map_entry *known = map_find(&reader->thread_numbers, r->thread);
    call->thread = known ? known->value : reader->summary.threads++;
    if (call->thread == LOG_MAX_THREADS) {
        return too_many("threads", LOG_MAX_THREADS, call, why);
    }
    return known || map_add(&reader->thread_numbers, r->thread, call->thread) ||
           OUT_OF_HOST_MEMORY(why);
}

static bool number_stream(log_reader *reader, const row *r, log_call *call, problem *why) {
    /* Two handles stand for the same stream, and one for a different stream in each thread. */
    uint64_t handle = r->stream ? r->stream : LOG_DEFAULT_STREAM;
    uint64_t key = handle == LOG_PER_THREAD_STREAM ? ~(uint64_t)call->thread : handle;
    const map_entry *known = map_find(&reader->stream_numbers, key);
    call->stream = known ? known->value : reader->summary.streams;
    if (known) {
        return true;
    }
    if (call->stream == LOG_MAX_STREAMS) {
        return too_many("streams", LOG_MAX_STREAMS, call, why);
    }
    if (!array_reserve((void *)&reader->streams, call->stream, sizeof *reader->streams) ||
        !map_add(&reader->stream_numbers, key, call->stream)) {
        return OUT_OF_HOST_MEMORY(why);
    }
    reader->streams[reader->summary.streams++] = (log_stream){handle, r->thread};
    return true;
}

static bool begin_block(log_reader *reader, uint64_t pointer, log_event *event, problem *why) {
    log_summary *summary = &reader->summary;
    if (event->call.size > PTRDIFF_MAX - summary->live_bytes) {
        return COMPLAIN(why,
                        "line %" PRIu64 ": with these %" PRIu64
                        " bytes, more is live than an address space holds",
                        event->call.line, event->call.size);
    }
    event->slot = reader->unused ? (uint32_t)(reader->unused - 1) : summary->slots;
    if ((!reader->unused &&
         (summary->slots == UINT32_MAX ||
          !array_reserve((void *)&reader->blocks, summary->slots, sizeof *reader->blocks))) ||
        !map_add(&reader->live, pointer, event->slot)) {
        return OUT_OF_HOST_MEMORY(why);
    }
    summary->slots += !reader->unused;
    reader->unused = reader->unused ? reader->blocks[event->slot].size : 0;
    reader->blocks[event->slot] = event->call;
    summary->live_bytes += event->call.size;
    if (summary->live_bytes > summary->peak_live_bytes) {
        summary->peak_live_bytes = summary->live_bytes;
    }
    return true;
}

static bool end_block(log_reader *reader, map_entry *live, log_event *event, problem *why) {
    log_call *block = &reader->blocks[live->value];
    /* A size of 0 is one that the logger did not know. */
    if (event->call.size && event->call.size != block->size) {
        return COMPLAIN(why,
                        "line %" PRIu64 " frees %" PRIu64 " bytes at %#" PRIx64
                        ", where line %" PRIu64 " allocated %" PRIu64,
                        event->call.line, event->call.size, live->key, block->line, block->size);
    }
    event->slot = live->value;
    event->block = *block;
    event->call.size = block->size;
    reader->summary.live_bytes -= block->size;
    *block = (log_call){.size = reader->unused};
    reader->unused = (uint64_t)live->value + 1;
    map_remove(&reader->live, live);
    return true;
}

/* A reallocation in place is read twice: as a free, and then as an allocation. */
static void split_reallocation(log_reader *reader, row *r, line text, bool again) {
    bool in_place = map_find(&reader->live, r->pointer) != NULL;
    r->action = in_place ? ROW_FREE : ROW_ALLOCATE;
    if (in_place) {
        r->size = 0;
        reader->held = text;
    }
    reader->summary.moved_blocks += !in_place && !again;
}

/* READ_END stands for a row that makes no event. */
static read_result to_event(log_reader *reader, const row *r, uint64_t line_number,
                            log_event *event, problem *why) {
    log_summary *summary = &reader->summary;
    clock_advance(&summary->clock, r->time);
    map_entry *live = map_find(&reader->live, r->pointer);
    if (r->action == ROW_FREE && !live) {
        summary->early_frees += r->pointer && (r->size || reader->layout.first_format);
        return READ_END;
    }
    if (r->action == ROW_ALLOCATE && (!r->pointer || !r->size)) {
        return READ_END;
    }
    event->action = r->action;
    event->slot = 0;
    event->call = (log_call){.size = r->size, .line = line_number, .time = summary->clock.elapsed};
    bool good =
        number_thread(reader, r, &event->call, why) && number_stream(reader, r, &event->call, why);
    if (r->action == ROW_FAILURE) {
        summary->failures++;
    } else if (r->action == ROW_FREE) {
        good = good && end_block(reader, live, event, why);
    } else if (live) {
        good = COMPLAIN(why,
                        "line %" PRIu64 " allocates %#" PRIx64 ", which is live since line %" PRIu64
                        "; are lines missing or out of order?",
                        line_number, r->pointer, reader->blocks[live->value].line);
    } else {
        good = good && begin_block(reader, r->pointer, event, why);
    }
    return good ? READ_ONE : READ_FAILED;
}

/* A cut can fall inside the last field, the stream: it leaves a new handle that lacks digits. */
static bool looks_cut(const log_reader *reader, const row *r) {
    if (r->stream <= LOG_PER_THREAD_STREAM || map_find(&reader->stream_numbers, r->stream)) {
        return false;
    }
    bool shorter = false;
    for (uint32_t i = 0; i < reader->summary.streams; i++) {
        shorter |= r->stream <= reader->streams[i].handle / 8;
    }
    return shorter;
}

read_result log_next(log_reader *reader, log_event *event, problem *why) {
    for (;;) {
        line text = reader->held;
        bool again = text.number != 0;
        reader->held.number = 0;
        read_result result = again ? READ_ONE : lines_next(reader->lines, &text, why);
        if (result != READ_ONE) {
            reader->summary.cut_gzip = lines_were_cut(reader->lines);
            return result;
        }
        row r;
        bool is_row = row_read(text, &reader->layout, &r, why);
        if (!is_row && (row_is_blank(text) || row_read_header(text, &reader->layout))) {
            continue;
        }
        if (text.unfinished && (!is_row || looks_cut(reader, &r))) {
            reader->summary.cut_line = text.number;
            continue;
        }
        if (is_row && r.action == ROW_REALLOCATE) {
            split_reallocation(reader, &r, text, again);
        }
        result = is_row ? to_event(reader, &r, text.number, event, why) : READ_FAILED;
        if (result != READ_END) {
            return result;
        }
    }
}

const log_summary *log_summary_of(const log_reader *reader) {
    return &reader->summary;
}

const log_call *log_blocks(const log_reader *reader) {
    return reader->blocks;
}

const log_stream *log_streams(const log_reader *reader) {
    return reader->streams;
}

void log_close(log_reader *reader) {
    if (reader->lines) {
        lines_close(reader->lines);
    }
    map_destroy(&reader->live);
    map_destroy(&reader->stream_numbers);
    map_destroy(&reader->thread_numbers);
    free(reader->blocks);
    free(reader->streams);
    free(reader);
}

size_t log_notes(const log_summary *summary, problem notes[LOG_MOST_NOTES]) {
    size_t count = 0;
    if (summary->first_line) {
        SAY(&notes[count++],
            "there is no header, so the log was read as " ROW_USUAL_HEADER " from line %" PRIu64,
            summary->first_line);
    }
    if (summary->early_frees) {
        SAY(&notes[count++],
            "left out %" PRIu64 " free%s of blocks that the log does not allocate; if it starts "
            "late, more was live than it shows",
            summary->early_frees, plural(summary->early_frees));
    }
    if (summary->moved_blocks) {
        SAY(&notes[count++],
            "the log does not name the old block in %" PRIu64
            " Realloc line%s, so that block counts as never freed",
            summary->moved_blocks, plural(summary->moved_blocks));
    }
    if (summary->clock.set_back) {
        SAY(&notes[count++],
            "the time goes back on %" PRIu64 " line%s; lines were taken in the file's order",
            summary->clock.set_back, plural(summary->clock.set_back));
    }
    if (summary->cut_line) {
        SAY(&notes[count++], "left out line %" PRIu64 ", the last, which is cut short",
            summary->cut_line);
    }
    if (summary->cut_gzip) {
        SAY(&notes[count++], "the gzip data stops early; what came before was used");
    }
    return count;
}
