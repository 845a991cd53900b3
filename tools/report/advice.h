/** The `max_bytes` that a report suggests for a pool. */
#ifndef WEIR_TOOLS_ADVICE_H
#define WEIR_TOOLS_ADVICE_H

#include "tools/report/study.h"

enum { MARGIN_PERCENT = 5 };

typedef enum advice_basis {
    ADVICE_ESTIMATED, /**< The peak and a margin. The log was not played. */
    ADVICE_CHECKED,   /**< The same, and the log was played in that room. */
    ADVICE_SEARCHED   /**< That was too little: the smallest room and a margin, played too. */
} advice_basis;

typedef struct advice {
    uint64_t max_bytes;      /**< For the allocations that succeeded. 0 if there are none. */
    uint64_t failures_bytes; /**< An estimate with the failed ones too. 0 if that adds nothing. */
    advice_basis basis;
} advice;

/** Plays the study's script, if it has one, on the back end that is in use. */
advice advise(const study *s);

#endif
