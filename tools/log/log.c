#include "tools/log/log.h"

#include <inttypes.h>
#include <stdlib.h>

#include "src/map.h"
#include "tools/log/array.h"
#include "tools/log/rows.h"

enum { BATCH_ROWS = 64, CACHED_BLOCKS = 16384 };

struct log_reader {
    row_reader rows;
    row batch[BATCH_ROWS];
    size_t next, count;
    read_result after_batch;
    problem damage; /* That follows the batch. */
    map live, stream_numbers, thread_numbers;
    log_call *blocks;
    uint32_t *unused_slots;
    uint32_t unused_count;
    log_stream *streams;
    log_summary summary;
};

log_reader *log_open(const char *path, problem *why) {
    log_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)OUT_OF_HOST_MEMORY(why);
        return NULL;
    }
    if (!rows_open(&reader->rows, path, why)) {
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
    call->thread = known ? (uint32_t)known->value : reader->summary.threads++;
    if (call->thread == LOG_MAX_THREADS) {
        return too_many("threads", LOG_MAX_THREADS, call, why);
    }
    return known || map_add(&reader->thread_numbers, r->thread, call->thread) ||
           OUT_OF_HOST_MEMORY(why);
}

static uint64_t handle_of(const row *r) {
    return r->stream ? r->stream : LOG_DEFAULT_STREAM;
}

static bool number_stream(log_reader *reader, const row *r, log_call *call, problem *why) {
    /* One handle stands for a different stream in each thread. */
    uint64_t handle = handle_of(r);
    uint64_t key = handle == LOG_PER_THREAD_STREAM ? ~(uint64_t)call->thread : handle;
    const map_entry *known = map_find(&reader->stream_numbers, key);
    call->stream = known ? (uint32_t)known->value : reader->summary.streams;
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

static bool take_slot(log_reader *reader, uint32_t *slot) {
    if (reader->unused_count) {
        *slot = reader->unused_slots[--reader->unused_count];
        return true;
    }
    *slot = reader->summary.slots++;
    return *slot < UINT32_MAX &&
           array_reserve((void *)&reader->blocks, *slot, sizeof *reader->blocks) &&
           array_reserve((void *)&reader->unused_slots, *slot, sizeof *reader->unused_slots);
}

static bool begin_block(log_reader *reader, uint64_t pointer, log_event *event, problem *why) {
    log_summary *summary = &reader->summary;
    if (event->call.size > PTRDIFF_MAX - summary->live_bytes) {
        return COMPLAIN(why,
                        "line %" PRIu64 ": with these %" PRIu64
                        " bytes, more is live than an address space holds",
                        event->call.line, event->call.size);
    }
    if (!take_slot(reader, &event->slot) || !map_add(&reader->live, pointer, event->slot)) {
        return OUT_OF_HOST_MEMORY(why);
    }
    reader->blocks[event->slot] = event->call;
    summary->live_bytes += event->call.size;
    if (summary->live_bytes > summary->peak_live_bytes) {
        summary->peak_live_bytes = summary->live_bytes;
    }
    return true;
}

static bool contradicts(log_reader *reader, const row *r, const map_entry *live) {
    const log_call *block = &reader->blocks[live->value];
    /* A size of 0 is one that the logger did not know. */
    if (r->action == ROW_FAILURE ||
        (r->action == ROW_FREE && (!r->size || r->size == block->size))) {
        return false;
    }
    problem cause;
    if (r->action == ROW_FREE) {
        SAY(&cause,
            "line %" PRIu64 " frees %" PRIu64 " bytes at %#" PRIx64 ", where line %" PRIu64
            " allocated %" PRIu64,
            r->line, r->size, r->pointer, block->line, block->size);
    } else {
        SAY(&cause, "line %" PRIu64 " allocates %#" PRIx64 ", which is live since line %" PRIu64,
            r->line, r->pointer, block->line);
    }
    left_out_add(&reader->summary.contradicting, r->line, &cause);
    return true;
}

static void end_block(log_reader *reader, map_entry *live, log_event *event) {
    log_call *block = &reader->blocks[live->value];
    event->slot = (uint32_t)live->value;
    event->block = *block;
    event->call.size = block->size;
    reader->summary.live_bytes -= block->size;
    block->line = 0;
    reader->unused_slots[reader->unused_count++] = (uint32_t)live->value;
    map_remove(&reader->live, live);
}

/* READ_END stands for a row that makes no event. */
static read_result to_event(log_reader *reader, const row *r, log_event *event, problem *why) {
    log_summary *summary = &reader->summary;
    clock_advance(&summary->clock, r->time);
    map_entry *live = map_find(&reader->live, r->pointer);
    if (r->action == ROW_FREE && !live) {
        summary->early_frees += r->pointer && (r->size || r->first_format);
        return READ_END;
    }
    if ((r->action == ROW_ALLOCATE && (!r->pointer || !r->size)) ||
        (live && contradicts(reader, r, live))) {
        return READ_END;
    }
    event->action = r->action;
    event->slot = 0;
    event->call = (log_call){.size = r->size, .line = r->line, .time = summary->clock.elapsed};
    bool good =
        number_thread(reader, r, &event->call, why) && number_stream(reader, r, &event->call, why);
    if (r->action == ROW_FAILURE) {
        summary->failures++;
    } else if (r->action == ROW_FREE) {
        end_block(reader, live, event);
    } else {
        good = good && begin_block(reader, r->pointer, event, why);
    }
    return good ? READ_ONE : READ_FAILED;
}

/* A cut can fall inside the last field, the stream: it leaves a new handle that lacks digits. */
static bool looks_cut(const log_reader *reader, const row *r) {
    if (r->stream == LOG_PER_THREAD_STREAM || map_find(&reader->stream_numbers, handle_of(r))) {
        return false;
    }
    bool shorter = false;
    for (uint32_t i = 0; i < reader->summary.streams; i++) {
        shorter |= handle_of(r) <= reader->streams[i].handle / 8;
    }
    return shorter;
}

/* Among many live blocks each look-up misses the cache. In a batch, the misses overlap. */
static void read_batch(log_reader *reader) {
    reader->next = reader->count = 0;
    while (reader->count < BATCH_ROWS &&
           (reader->after_batch = rows_next(&reader->rows, &reader->batch[reader->count],
                                            &reader->damage)) == READ_ONE) {
        reader->count++;
    }
    if (reader->summary.slots < CACHED_BLOCKS) {
        return;
    }
    const map *live = &reader->live;
    for (size_t i = 0; i < reader->count; i++) {
        const map_entry *home = map_slot(live, map_home(live, reader->batch[i].pointer));
        __builtin_prefetch(home);
        __builtin_prefetch(home + 2);
    }
    for (size_t i = 0; i < reader->count; i++) {
        const log_call *block =
            &reader->blocks[map_slot(live, map_probe(live, reader->batch[i].pointer))->value];
        __builtin_prefetch(&block->size);
        __builtin_prefetch(&block->thread);
    }
}

static read_result finish(log_reader *reader, problem *why) {
    log_summary *summary = &reader->summary;
    summary->first_line = reader->rows.first_line;
    summary->cut_line = summary->cut_line ? summary->cut_line : reader->rows.cut_line;
    summary->cut_gzip = lines_were_cut(reader->rows.lines);
    summary->foreign = reader->rows.foreign;
    summary->damaged = reader->rows.damaged;
    *why = reader->damage;
    return reader->after_batch;
}

/* A reallocation in place becomes a free, and stays in the batch as an allocation. */
static const row *take_row(log_reader *reader, row *spare) {
    row *r = &reader->batch[reader->next];
    if (r->action == ROW_REALLOCATE) {
        r->action = ROW_ALLOCATE;
        if (map_find(&reader->live, r->pointer)) {
            *spare = *r;
            spare->action = ROW_FREE;
            spare->size = 0;
            return spare;
        }
        reader->summary.moved_blocks++;
    }
    reader->next++;
    return r;
}

read_result log_next(log_reader *reader, log_event *event, problem *why) {
    for (;;) {
        if (reader->next == reader->count) {
            if (reader->after_batch != READ_ONE) {
                return finish(reader, why);
            }
            read_batch(reader);
            continue;
        }
        row spare;
        const row *r = take_row(reader, &spare);
        if (r->unfinished && looks_cut(reader, r)) {
            reader->summary.cut_line = r->line;
            continue;
        }
        read_result result = to_event(reader, r, event, why);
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
    rows_close(&reader->rows);
    map_destroy(&reader->live);
    map_destroy(&reader->stream_numbers);
    map_destroy(&reader->thread_numbers);
    free(reader->blocks);
    free(reader->unused_slots);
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
    if (summary->foreign.count) {
        left_out_say(&summary->foreign, "for holding no row of the log", false, &notes[count++]);
    }
    if (summary->damaged.count) {
        left_out_say(&summary->damaged, "for damage", true, &notes[count++]);
    }
    if (summary->contradicting.count) {
        left_out_say(&summary->contradicting, "for contradicting an earlier row", true,
                     &notes[count++]);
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
