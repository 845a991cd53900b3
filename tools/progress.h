/** One line on a terminal that shows how long work is going. Calls must not overlap. */
#ifndef WEIR_TOOLS_PROGRESS_H
#define WEIR_TOOLS_PROGRESS_H

#include <stdint.h>

double now_ns(void);

/** Until this is called, and wherever standard error is not a terminal, nothing is shown. */
void progress_enable(void);

/** Names the work that follows. */
void progress_begin(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** `share` runs from 0 to 1, or is negative if the end is not known. Short work shows nothing. */
void progress_show(uint64_t count, const char *unit, double share);

/** Clears the line, so that other output can follow. */
void progress_clear(void);

#endif
