/* The examples' error handling: print weir's sentence, and stop. */
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include <weir/weir.h>

static inline void check(weir_status status) {
    if (status != WEIR_OK) {
        fprintf(stderr, "%s: %s\n", weir_status_name(status), weir_last_error());
        exit(EXIT_FAILURE);
    }
}

#endif
