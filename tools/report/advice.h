/** The `max_bytes` that a report suggests for a pool. */
#ifndef WEIR_TOOLS_ADVICE_H
#define WEIR_TOOLS_ADVICE_H

#include "tools/report/study.h"

typedef struct advice {
    uint64_t max_bytes;      /**< For the allocations that succeeded. 0 if there are none. */
    bool checked;            /**< The log was played in that room. Otherwise it is an estimate. */
    uint64_t failures_bytes; /**< An estimate with the failed ones too. 0 if that adds nothing. */
} advice;

/** Plays the study's script, if it has one, on the back end that is in use. */
advice advise(const study *s);

#endif
