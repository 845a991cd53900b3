/** Writes a study as one HTML page. It has no script, and loads nothing. */
#ifndef WEIR_TOOLS_PAGE_H
#define WEIR_TOOLS_PAGE_H

#include "tools/report/advice.h"

/** `title` is the only text on the page that comes from outside. The caller checks `out`. */
void page_write(FILE *out, const char *title, const study *s, const advice *a);

#endif
