/*
 * WEIR_COMPILE_FOR. On the host back end, each call also goes through the steps that it would take
 * on those GPUs. Nothing is allocated or launched, but their kernels are compiled, into the cache.
 */
#include <stdlib.h>

#include "policies/job.h"

enum { OLDEST_ARCHITECTURE = 75, NEWEST_ARCHITECTURE = 999 };

static weir_status rehearse(const job *j, job_step *on_device, int architecture) {
    /* Ranges of other sizes take other kernels, and the real ones may be of any size. */
    static const size_t counts[] = {1, (size_t)1 << 15, (size_t)1 << 30};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        job copy = *j;
        copy.call.rehearses_for = architecture;
        copy.a.count = copy.count = counts[i];
        TRY(on_device(&copy));
    }
    return WEIR_OK;
}

weir_status weir_job_rehearse(const job *j, job_step *on_device) {
    const char *list = getenv("WEIR_COMPILE_FOR");
    for (const char *at = list; at && *at;) {
        char *end = NULL;
        long architecture = strtol(at, &end, 10);
        if (architecture < OLDEST_ARCHITECTURE || architecture > NEWEST_ARCHITECTURE ||
            (*end && *end != ',')) {
            return FAIL(WEIR_INVALID_ARGUMENT,
                        "WEIR_COMPILE_FOR is \"%s\"; it takes compute capabilities from %d up, "
                        "such as 80,90",
                        list, OLDEST_ARCHITECTURE);
        }
        TRY(rehearse(j, on_device, (int)architecture));
        at = end + (*end == ',');
    }
    return WEIR_OK;
}
