/* The page's tables. */
#include "tools/report/parts.h"

static void begin_table(const page *p, const char *headings) {
    fprintf(p->out, "<div class=wide><table><tr>%s", headings);
}

static void end_table(const page *p) {
    fputs("</table></div>\n", p->out);
}

static double percent(uint64_t part, uint64_t whole) {
    return whole ? 100 * (double)part / (double)whole : 0;
}

static void write_share(const page *p, uint64_t bytes, uint64_t whole) {
    double share = percent(bytes, whole);
    fprintf(p->out, "<td>%s<td>%.1f%%<td class=bar><div style='width:%.1f%%'></div>",
            say_bytes(bytes).text, share, share);
}

void write_stream(const page *p, uint32_t stream) {
    uint32_t colour = 0;
    while (colour < STREAM_COLOURS &&
           (colour >= p->streams.count || p->streams.ids[colour] != stream)) {
        colour++;
    }
    fprintf(p->out, "<i class=c%u></i>%s", colour, say_stream(p->study, stream).text);
}

static void write_group(const page *p, const block_group *group, uint64_t whole) {
    uint64_t size = group->oldest.size;
    fprintf(p->out, "\n<tr><td>%s<td>%s<td class=soft>%s", say_count(group->count).text,
            say_bytes(size).text, say_count(size).text);
    write_share(p, group->count * size, whole);
    fputs("<td class=left>", p->out);
    if (group->many_streams) {
        fputs("several", p->out);
    } else {
        write_stream(p, group->oldest.stream);
    }
    fprintf(p->out, "<td class=left>%s", say_when(p->study, &group->oldest).text);
}

void write_census(const page *p, const census *c) {
    if (!c->group_count) {
        return;
    }
    if (p->streams.count > 1) {
        fputs("<p class=keys>", p->out);
        for (uint32_t i = 0; i < c->streams.count; i++) {
            fputs("<span>", p->out);
            write_stream(p, c->streams.ids[i]);
            fprintf(p->out, " <b>%s</b></span>", say_bytes(c->streams.bytes[i]).text);
        }
        fputs("</p>\n", p->out);
    }
    begin_table(p, "<th>Blocks<th>Size<th>In bytes<th>Together<th>Share<th><th class=left>Stream"
                   "<th class=left>Oldest allocated at");
    uint64_t other_bytes = c->bytes;
    uint64_t other_blocks = c->blocks;
    for (const block_group *group = c->groups; group < c->groups + c->group_count; group++) {
        write_group(p, group, c->bytes);
        other_bytes -= group->count * group->oldest.size;
        other_blocks -= group->count;
    }
    if (other_blocks) {
        fprintf(p->out, "\n<tr><td>%s<td colspan=2>of other sizes", say_count(other_blocks).text);
        write_share(p, other_bytes, c->bytes);
        fputs("<td><td>", p->out);
    }
    end_table(p);
}

/* The classes of lifetime that get a column. The first also holds all shorter ones. */
typedef struct lifetime_columns {
    axis along;
    size_t first, last;
} lifetime_columns;

static lifetime_columns choose_columns(const study *s) {
    lifetime_columns c = {.along = study_has_times(s) ? AXIS_TIME : AXIS_LINES, .first = 1};
    /* A coarse clock cannot tell shorter lifetimes apart. */
    while (c.along == AXIS_TIME && lifetime_class_end(c.first) < s->summary.clock.finest_tick) {
        c.first++;
    }
    for (c.last = c.first; lifetime_class_end(c.last) <= position_on(c.along, &s->last);) {
        c.last++;
    }
    return c;
}

static void write_heat(const page *p, uint64_t count, uint64_t whole) {
    if (count) {
        fprintf(p->out, "<td class=heat style='--a:%.0f%%'>%s", 6 + (percent(count, whole) / 2),
                say_count(count).text);
    } else {
        fputs("<td>", p->out);
    }
}

static void write_size_class(const page *p, size_t number, lifetime_columns columns) {
    const size_class *size = &p->study->sizes[number];
    fprintf(p->out, "\n<tr><td>%s<td>%s<td>%s", say_bytes(size_class_end(number)).text,
            say_count(size->allocations).text, say_bytes(size->peak_bytes).text);
    uint64_t count = 0;
    for (size_t i = 0; i <= columns.last; i++) {
        count += size->lifetimes[columns.along][i];
        if (i >= columns.first) {
            write_heat(p, count, size->allocations);
            count = 0;
        }
    }
    write_heat(p, size->allocations - size->frees, size->allocations);
}

void write_sizes(const page *p) {
    lifetime_columns columns = choose_columns(p->study);
    begin_table(p,
                "<th rowspan=2>Size up to<th rowspan=2>Blocks<th rowspan=2>Most live<br>at once");
    fprintf(p->out, "<th colspan=%zu>%s<th rowspan=2>Never<br>freed<tr>",
            columns.last - columns.first + 1,
            columns.along == AXIS_TIME ? "Blocks by lifetime" : "Blocks by lifetime, in lines");
    for (size_t i = columns.first; i <= columns.last; i++) {
        if (i + 1 < LIFETIME_CLASSES) {
            fprintf(p->out, "<th>&lt; %s", say_position(columns.along, lifetime_class_end(i)).text);
        } else {
            fputs("<th>longer", p->out);
        }
    }
    for (size_t number = 0; number < SIZE_CLASSES; number++) {
        if (p->study->sizes[number].allocations) {
            write_size_class(p, number, columns);
        }
    }
    end_table(p);
}

void write_streams(const page *p) {
    begin_table(p, "<th class=left>Stream<th>Blocks<th>Freed on another stream<th>Never freed"
                   "<th>Most live at once<th>Of the peak<th>");
    for (uint32_t i = 0; i < p->streams.count; i++) {
        const stream_study *stream = &p->study->streams[p->streams.ids[i]];
        fputs("\n<tr><td class=left>", p->out);
        write_stream(p, p->streams.ids[i]);
        fprintf(p->out, "<td>%s<td>%s<td>%s", say_count(stream->allocations).text,
                say_count(stream->freed_elsewhere).text, say_bytes(stream->live_bytes).text);
        write_share(p, stream->peak_bytes, p->study->at_peak.bytes);
    }
    end_table(p);
    uint32_t others = p->study->summary.streams - p->streams.count;
    if (others) {
        fprintf(p->out, "<p class=soft>And %s.</p>\n", say_several(others, "smaller stream").text);
    }
}
