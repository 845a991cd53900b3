/**
 * A ledger makes a resource of a few plain functions, by keeping the books around them: live
 * blocks, statistics, a limit, recorded streams, the calls without a stream, and refusal in
 * capture.
 */
#ifndef WEIR_RESOURCES_LEDGER_H
#define WEIR_RESOURCES_LEDGER_H

#include <weir/direct.h>

#include "src/resource.h"

typedef struct ledger_source {
    weir_custom_table table;
    void *state;
    const char *name; /**< As in "the cuda resource". */
    int device;
    /** Optional: the resource that `table` takes its memory from. The ledger keeps it alive. */
    weir_resource *upstream;
    size_t max_bytes; /**< Of live blocks. 0 is no limit. */
    /** The largest alignment that `allocate` gives; the ledger pads for more. 0 is any. */
    size_t alignment;
    /** Its blocks are idle when allocated, and its free waits for the device. If the CPU can write
     * them, the ledger does the waiting. */
    bool ignores_streams;
    /** cudaDeviceReset frees its blocks. */
    bool dies_at_reset;
    /** Optional, for a source that holds more than is live. */
    weir_status (*held)(void *state, bool reset_peak, size_t *held, size_t *peak);
} ledger_source;

weir_status weir_ledger_create(const ledger_source *source, weir_resource **resource);

/** Starts the constructor of a source that ignores streams: checks its arguments, and fills in. */
weir_status weir_ledger_read_options(size_t options_size, const weir_cuda_options *options,
                                     ledger_source *source, weir_resource **resource);

/** Passes on the status of a source's allocation, with the size in its sentence. */
static inline weir_status ledger_explain(weir_status status, const char *name, size_t bytes) {
    if (status == WEIR_OUT_OF_MEMORY) {
        weir_fail(status, "the %s resource has no room for %zu bytes: %s", name, bytes,
                  weir_last_error());
    }
    return status;
}

#endif
