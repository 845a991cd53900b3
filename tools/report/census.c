#include "tools/report/census.h"

#include <stdlib.h>

#include "src/map.h"
#include "tools/log/array.h"

bool moment_keep(moment *m, const log_call *block) {
    if (m->gone_count == m->capacity) {
        if (!array_reserve((void *)&m->gone, m->capacity, sizeof *m->gone)) {
            return false;
        }
        m->capacity = m->capacity ? 2 * m->capacity : 1;
    }
    m->gone[m->gone_count++] = *block;
    return true;
}

void moment_destroy(moment *m) {
    free(m->gone);
    *m = (moment){};
}

typedef struct tally {
    map by_size;
    block_group *groups;
    uint64_t *stream_bytes;
} tally;

static bool count_block(tally *t, const log_call *block) {
    t->stream_bytes[block->stream] += block->size;
    const map_entry *known = map_find(&t->by_size, block->size);
    if (known) {
        block_group *group = &t->groups[known->value];
        group->count++;
        group->many_streams |= block->stream != group->oldest.stream;
        if (block->line < group->oldest.line) {
            group->oldest = *block;
        }
        return true;
    }
    size_t count = t->by_size.count;
    if (!array_reserve((void *)&t->groups, count, sizeof *t->groups)) {
        return false;
    }
    t->groups[count] = (block_group){*block, 1, false};
    return map_add(&t->by_size, block->size, (uint32_t)count);
}

static bool count_blocks(tally *t, const log_call *blocks, size_t count, uint64_t last_line) {
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].line && blocks[i].line <= last_line && !count_block(t, &blocks[i])) {
            return false;
        }
    }
    return true;
}

static void keep_largest(census *c, const tally *t, uint32_t streams) {
    ranking largest = {};
    for (uint32_t i = 0; t->groups && i < t->by_size.count; i++) {
        uint64_t bytes = t->groups[i].count * t->groups[i].oldest.size;
        c->bytes += bytes;
        c->blocks += t->groups[i].count;
        ranking_offer(&largest, i, bytes);
    }
    for (; c->group_count < largest.count; c->group_count++) {
        c->groups[c->group_count] = t->groups[largest.ids[c->group_count]];
    }
    for (uint32_t i = 0; i < streams; i++) {
        ranking_offer(&c->streams, i, t->stream_bytes[i]);
    }
}

bool census_take(census *c, const moment *m, const log_reader *reader) {
    const log_summary *summary = log_summary_of(reader);
    *c = (census){};
    tally t = {.stream_bytes = calloc((size_t)summary->streams + 1, sizeof *t.stream_bytes)};
    bool counted = t.stream_bytes &&
                   count_blocks(&t, log_blocks(reader), summary->slots, m->call.line) &&
                   count_blocks(&t, m->gone, m->gone_count, m->call.line);
    if (counted) {
        keep_largest(c, &t, summary->streams);
    }
    map_destroy(&t.by_size);
    free(t.groups);
    free(t.stream_bytes);
    return counted;
}
