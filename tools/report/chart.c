/* Live bytes as stacked areas, in SVG. */
#include "tools/report/parts.h"

enum {
    WIDTH = 1000,
    HEIGHT = 330,
    LEFT = 64,
    RIGHT = WIDTH - 28,
    TOP = 24,
    BOTTOM = HEIGHT - 24,
    MOST_TICKS = 7,
    HOVER_STRIPS = 128
};

typedef struct chart {
    const page *page;
    FILE *out;
    axis along;
    const timeline *line;
    uint64_t end, top; /* The position and the bytes at the far edges. */
    uint32_t colours;
} chart;

static double x_of(const chart *c, double position) {
    double share = position / (double)c->end;
    return (double)LEFT + ((RIGHT - LEFT) * (share < 1 ? share : 1));
}

static double y_of(const chart *c, uint64_t bytes) {
    return (double)BOTTOM - ((BOTTOM - TOP) * (double)bytes / (double)c->top);
}

static double span_x(const chart *c, size_t number) {
    return x_of(c, (double)((uint64_t)number << c->line->shift));
}

static uint64_t next_round_gap(axis along, uint64_t gap) {
    static const uint64_t on_a_clock[] = {30 * SECOND, MINUTE,      2 * MINUTE, 5 * MINUTE,
                                          10 * MINUTE, 30 * MINUTE, HOUR};
    for (size_t i = 0; along == AXIS_TIME && gap >= 20 * SECOND; i++) {
        if (i == sizeof on_a_clock / sizeof *on_a_clock) {
            return 2 * gap;
        }
        if (on_a_clock[i] > gap) {
            return on_a_clock[i];
        }
    }
    uint64_t digit = gap;
    while (digit >= 10) {
        digit /= 10;
    }
    return digit == 2 ? gap / 2 * 5 : 2 * gap;
}

static void write_axes(const chart *c) {
    uint64_t gap = 1;
    while (c->top / gap >= MOST_TICKS) {
        gap *= 2;
    }
    for (uint64_t i = 0; i <= c->top / gap; i++) {
        double y = y_of(c, i * gap);
        fprintf(c->out,
                "<path class=grid d='M%d %.1fH%d'/><text x=%d y=%.1f text-anchor=end>%s</text>\n",
                LEFT, y, RIGHT, LEFT - 8, y + 4, say_bytes(i * gap).text);
    }
    for (gap = 1; c->end / gap > MOST_TICKS;) {
        gap = next_round_gap(c->along, gap);
    }
    for (uint64_t at = 0; at <= c->end; at += gap) {
        double x = x_of(c, (double)at);
        fprintf(c->out,
                "<path class=grid d='M%.1f %dv5'/><text x=%.1f y=%d text-anchor=middle>%s</text>\n",
                x, BOTTOM, x, BOTTOM + 19, say_position(c->along, at).text);
    }
}

enum { LAYER_LOWEST = STREAM_COLOURS + 1 };

/* The outline of a colour and all later ones. So the steadier, smaller streams lie at the bottom.
 */
static uint64_t layer_bytes(const chart *c, const span *s, uint32_t layer) {
    if (layer == LAYER_LOWEST) {
        return s->lowest;
    }
    uint64_t bytes = s->highest;
    for (uint32_t colour = 0; colour < layer; colour++) {
        bytes -= ranking_bytes_of(&s->streams, c->page->streams.ids[colour]);
    }
    return bytes;
}

static void write_outline(const chart *c, uint32_t layer) {
    fprintf(c->out, "d='M%d %d", LEFT, BOTTOM);
    uint64_t level = 0;
    for (size_t i = 0; i <= c->line->open; i++) {
        uint64_t bytes = layer_bytes(c, &c->line->spans[i], layer);
        if (bytes != level) {
            fprintf(c->out, "H%.1fV%.1f", span_x(c, i), y_of(c, bytes));
            level = bytes;
        }
    }
    fprintf(c->out, "H%d", RIGHT);
}

/* Each layer is filled down to the axis, and the lower ones are painted over it. */
static void write_areas(const chart *c) {
    uint32_t layers = c->colours + (c->page->streams.count > c->colours);
    for (uint32_t layer = 0; layer < layers; layer++) {
        fprintf(c->out, "<path class='area c%u' ", layer);
        write_outline(c, layer);
        fprintf(c->out, "V%dZ'/>\n", BOTTOM);
    }
    fputs("<path class=lowest ", c->out);
    write_outline(c, LAYER_LOWEST);
    fputs("'/>\n", c->out);
}

static void write_hover(const chart *c) {
    size_t count = c->line->open + 1;
    size_t width = (count + HOVER_STRIPS - 1) / HOVER_STRIPS;
    fputs("<g class=hover>\n", c->out);
    for (size_t first = 0; first < count; first += width) {
        const span *most = &c->line->spans[first];
        for (size_t i = first; i < first + width && i < count; i++) {
            most = c->line->spans[i].highest > most->highest ? &c->line->spans[i] : most;
        }
        double x = span_x(c, first);
        fprintf(c->out, "<rect x=%.1f y=%d width=%.1f height=%d><title>From %s%s: up to %s", x, TOP,
                span_x(c, first + width) - x, BOTTOM - TOP, c->along == AXIS_LINES ? "line " : "",
                say_position(c->along, (uint64_t)first << c->line->shift).text,
                say_bytes(most->highest).text);
        for (uint32_t i = 0; c->colours > 1 && i < most->streams.count && i < c->colours; i++) {
            fprintf(c->out, "\n%s: %s", say_stream(c->page->study, most->streams.ids[i]).text,
                    say_bytes(most->streams.bytes[i]).text);
        }
        fputs("</title></rect>\n", c->out);
    }
    fputs("</g>\n", c->out);
}

static void write_marks(const chart *c) {
    const study *s = c->page->study;
    for (size_t i = 0; i < s->failure_count; i++) {
        const log_call *call = &s->failures[i].call;
        fprintf(c->out,
                "<a href='#failure-%zu'><path class=failure d='M%.1f %dV9l-4 -8h8l-4 8'/>"
                "<title>%s failed at %s</title></a>\n",
                i + 1, x_of(c, (double)position_on(c->along, call)), BOTTOM,
                say_bytes(call->size).text, say_when(s, call).text);
    }
    double x = x_of(c, (double)position_on(c->along, &s->peak));
    double y = y_of(c, s->at_peak.bytes);
    bool on_left = x > (double)WIDTH / 2;
    fprintf(c->out,
            "<circle cx=%.1f cy=%.1f r='3.5'/>"
            "<text class=peak x=%.1f y=%.1f text-anchor=%s>peak %s</text>\n",
            x, y, x + (on_left ? -6 : 6), y - 7, on_left ? "end" : "start",
            say_bytes(s->at_peak.bytes).text);
}

static void write_chart(const page *p, axis along, uint32_t colours) {
    const study *s = p->study;
    chart c = {.page = p,
               .out = p->out,
               .along = along,
               .line = &s->timelines[along],
               .end = position_on(along, &s->last) + 1,
               .top = s->at_peak.bytes + (s->at_peak.bytes / 20),
               .colours = colours};
    fprintf(p->out,
            "<div class='wide %s'><svg viewBox='0 0 %d %d' aria-label='Live bytes by %s'>\n",
            along == AXIS_TIME ? "time" : "lines", WIDTH, HEIGHT,
            along == AXIS_TIME ? "time" : "line of the log");
    write_axes(&c);
    write_areas(&c);
    write_hover(&c);
    write_marks(&c);
    fputs("</svg></div>\n", p->out);
}

void write_charts(const page *p) {
    uint32_t colours = p->streams.count < STREAM_COLOURS ? p->streams.count : STREAM_COLOURS;
    if (study_has_times(p->study)) {
        fputs("<input type=radio name=axis id=by-time checked><label for=by-time> by time</label>"
              "<input type=radio name=axis id=by-lines>"
              "<label for=by-lines> by line of the log</label>\n",
              p->out);
        write_chart(p, AXIS_TIME, colours);
    } else {
        fputs("<p class=soft>By line of the log, since its times are missing or too coarse.</p>\n",
              p->out);
    }
    write_chart(p, AXIS_LINES, colours);
    fputs("<p class=keys>", p->out);
    for (uint32_t colour = 0; colour < colours; colour++) {
        fputs("<span>", p->out);
        write_stream(p, p->streams.ids[colour]);
        fputs("</span>", p->out);
    }
    fprintf(p->out,
            "%s</p>\n<p class='keys soft'>Each column shows its highest moment, and the thin line "
            "its lowest. A block counts for the stream that allocated it.%s</p>\n",
            p->streams.count > colours ? "<span><i class=c7></i>other streams</span>" : "",
            p->study->failure_count ? " Red lines are failures." : "");
}
