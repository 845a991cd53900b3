/** What the parts of a page share. */
#ifndef WEIR_TOOLS_PARTS_H
#define WEIR_TOOLS_PARTS_H

#include "tools/report/words.h"

/** The largest streams have the style's colours c0 to c6. All others share c7. */
enum { STREAM_COLOURS = 7 };

typedef struct page {
    FILE *out;
    const study *study;
    ranking streams; /**< By their own peaks. */
} page;

extern const char page_style[];

void write_charts(const page *p);
void write_census(const page *p, const census *c);
void write_sizes(const page *p);
void write_streams(const page *p);

/** A stream's name behind its colour. */
void write_stream(const page *p, uint32_t stream);

#endif
