#include "tools/report/page.h"

#include <inttypes.h>

#include "tools/report/parts.h"

static void write_text(FILE *out, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&' || *at == '"' || *at == '\'') {
            fprintf(out, "&#%d;", *at);
        } else {
            fputc(*at < ' ' ? '?' : *at, out);
        }
    }
}

static void write_head(const page *p, const char *title) {
    const study *s = p->study;
    fputs("<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
          "<meta http-equiv=Content-Security-Policy "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<meta name=viewport content='width=device-width,initial-scale=1'>\n<title>",
          p->out);
    write_text(p->out, title);
    fprintf(p->out, " · weir report</title>\n<style>\n%s</style></head><body>\n<h1>", page_style);
    write_text(p->out, title);
    fprintf(p->out, "</h1>\n<p class=soft>%s and %s, on %s and %s",
            say_several(s->allocations, "allocation").text, say_several(s->frees, "free").text,
            say_several(s->summary.streams, "stream").text,
            say_several(s->summary.threads, "thread").text);
    if (study_has_times(s)) {
        fprintf(p->out, ", in %s", say_time(s->last.time).text);
    }
    fputs(".</p>\n", p->out);
}

/* Leaves the last line open. `data-value` is the exact figure, for programs. */
static void begin_card(const page *p, const char *section, const char *name, uint64_t value,
                       words shown, bool bad) {
    fprintf(p->out, "<div><dt><a href='#%s'>%s</a><dd id=%s-value data-value=%" PRIu64 "%s>%s<dd>",
            section, name, section, value, bad ? " class=bad" : "", shown.text);
}

static void write_cards(const page *p, const advice *a) {
    const study *s = p->study;
    fputs("<dl>\n", p->out);
    begin_card(p, "peak", "Peak live", s->at_peak.bytes, say_bytes(s->at_peak.bytes), false);
    fprintf(p->out, "%s bytes</div>\n", say_count(s->at_peak.bytes).text);
    begin_card(p, "advice", "Suggested max_bytes", a->max_bytes, say_bytes(a->max_bytes), false);
    fprintf(p->out, "%s%s</div>\n", a->checked ? "fits in a replay" : "an estimate",
            a->failures_bytes ? ", without failures" : "");
    begin_card(p, "failures", "Failed allocations", s->summary.failures,
               say_count(s->summary.failures), s->failure_count);
    if (s->failure_count) {
        fprintf(p->out, "the last asked for %s",
                say_bytes(s->failures[s->failure_count - 1].call.size).text);
    }
    fputs("</div>\n", p->out);
    begin_card(p, "unfreed", "Never freed", s->at_end.bytes, say_bytes(s->at_end.bytes), false);
    fprintf(p->out, "%s</div>\n</dl>\n", say_several(s->at_end.blocks, "block").text);
}

static void write_notes(const page *p) {
    problem notes[LOG_MOST_NOTES];
    size_t count = log_notes(&p->study->summary, notes);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "<li>Note: " : "<ul id=notes><li>Note: ", p->out);
        write_text(p->out, notes[i].text);
        fputs(i + 1 < count ? ".\n" : ".</ul>\n", p->out);
    }
}

static void begin_section(const page *p, const char *id, const char *heading) {
    fprintf(p->out, "<section id=%s><h2>%s</h2>\n", id, heading);
}

static void end_section(const page *p) {
    fputs("</section>\n", p->out);
}

static void write_failure(const page *p, size_t index) {
    const study *s = p->study;
    const failure *f = &s->failures[index];
    fprintf(p->out,
            "<details id=failure-%zu%s><summary>At %s: <b class=bad>%s</b> (%s bytes) failed",
            index + 1, index + 1 == s->failure_count ? " open" : "", say_when(s, &f->call).text,
            say_bytes(f->call.size).text, say_count(f->call.size).text);
    if (f->tries > 1) {
        fprintf(p->out, " %s times", say_count(f->tries).text);
    }
    fprintf(p->out, " on stream %s, with <b>%s</b> live in %s</summary>\n",
            say_stream(s, f->call.stream).text, say_bytes(f->live.bytes).text,
            say_several(f->live.blocks, "block").text);
    if (f->call.size <= s->at_peak.bytes - f->live.bytes) {
        fputs("<p class=soft>With this block, no more would have been live than at the peak. So "
              "the free memory was in pieces, or something outside the log held it.</p>\n",
              p->out);
    }
    if (f->live.blocks && !f->live.group_count) {
        fputs("<p class=soft>With so many blocks, only the first failures and the last are broken "
              "down.</p>\n",
              p->out);
    }
    write_census(p, &f->live);
    fputs("</details>\n", p->out);
}

static void write_failures(const page *p) {
    const study *s = p->study;
    begin_section(p, "failures", "Failed allocations");
    uint64_t hidden = s->summary.failures;
    for (size_t i = 0; i < s->failure_count; i++) {
        hidden -= s->failures[i].tries;
    }
    if (!s->failure_count) {
        fputs("<p>The log records none.</p>\n", p->out);
    } else if (hidden) {
        fprintf(p->out, "<p>These are the first %d and the last, which leaves out %s.</p>\n",
                MOST_FAILURES_SHOWN - 1, say_several(hidden, "failure").text);
    }
    for (size_t i = 0; i < s->failure_count; i++) {
        write_failure(p, i);
    }
    end_section(p);
}

static void write_advice(const page *p, const advice *a) {
    begin_section(p, "advice", "Suggested max_bytes");
    if (a->max_bytes) {
        fprintf(p->out, "<p><code>.max_bytes = %" PRIu64 "</code> (%s) is the peak and %s more. ",
                a->max_bytes, say_bytes(a->max_bytes).text,
                say_bytes(a->max_bytes - p->study->at_peak.bytes).text);
        fputs(a->checked ? "The log was played on a weir pool with that limit, and it fitted."
                         : "It is an estimate, since this log is too large to be played here. "
                           "Scattered small blocks can need more.",
              p->out);
        fputs(" <code>weir replay LOG --find-room</code> finds the least that fits.</p>\n", p->out);
    }
    if (a->failures_bytes) {
        fprintf(
            p->out,
            "<p>To grant the failed requests too, a pool needs about <code>.max_bytes = %" PRIu64
            "</code> (%s). The log cannot show what the program would have asked for next.</p>\n",
            a->failures_bytes, say_bytes(a->failures_bytes).text);
    } else if (!a->max_bytes) {
        fputs("<p>The log allocates nothing.</p>\n", p->out);
    }
    end_section(p);
}

static void write_peak(const page *p) {
    const study *s = p->study;
    begin_section(p, "peak", "Live at the peak");
    fprintf(p->out, "<p>%s in %s", say_bytes(s->at_peak.bytes).text,
            say_several(s->at_peak.blocks, "block").text);
    if (s->allocations) {
        fprintf(p->out, ", at %s", say_when(s, &s->peak).text);
    }
    fputs(".</p>\n", p->out);
    write_census(p, &s->at_peak);
    end_section(p);
}

static void write_unfreed(const page *p) {
    const census *c = &p->study->at_end;
    begin_section(p, "unfreed", "Never freed");
    if (c->blocks) {
        fprintf(p->out,
                "<p>%s in %s: leaks, or memory that was still in use when the log ended.</p>\n",
                say_bytes(c->bytes).text, say_several(c->blocks, "block").text);
    } else {
        fputs("<p>Nothing was live when the log ended.</p>\n", p->out);
    }
    write_census(p, c);
    end_section(p);
}

static void write_section(const page *p, const char *id, const char *heading,
                          void (*write)(const page *)) {
    if (p->study->allocations) {
        begin_section(p, id, heading);
        write(p);
        end_section(p);
    }
}

void page_write(FILE *out, const char *title, const study *s, const advice *a) {
    page p = {.out = out, .study = s};
    for (uint32_t i = 0; i < s->summary.streams; i++) {
        ranking_offer(&p.streams, i, s->streams[i].peak_bytes);
    }
    write_head(&p, title);
    write_cards(&p, a);
    write_notes(&p);
    write_section(&p, "chart", "Live bytes by stream", write_charts);
    /* Failures are why the reader came, if there are any. */
    if (s->failure_count) {
        write_failures(&p);
    }
    write_peak(&p);
    write_advice(&p, a);
    write_section(&p, "sizes", "Sizes and lifetimes", write_sizes);
    write_unfreed(&p);
    write_section(&p, "streams", "Streams", write_streams);
    if (!s->failure_count) {
        write_failures(&p);
    }
    fputs("</body></html>\n", out);
}
