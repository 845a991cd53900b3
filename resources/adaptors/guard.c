/*
 * The guard adaptor. Its blocks lie inside larger ones of the upstream, between two zones of
 * canary bytes. Their addresses are its own, so it keeps its own books, in a ledger.
 */
#include <stdlib.h>
#include <string.h>

#include "resources/adaptors/report.h"
#include "resources/ledger.h"
#include "src/numbers.h"

#define MOST_ZONE_BYTES ((size_t)64 << 10)

typedef struct guard {
    weir_resource *upstream;
    size_t zone_bytes;
    report report;
} guard;

/* The CPU may use host-visible memory at once, so it cannot be filled in stream order. */
static bool works_on_cpu(const guard *g) {
    return g->upstream->flags & WEIR_HOST_VISIBLE;
}

static weir_status fill(const guard *g, char *ptr, uint8_t value, size_t bytes,
                        weir_stream stream) {
    if (!works_on_cpu(g)) {
        return weir_driver.set_bytes(ptr, value, bytes, stream);
    }
    memset(ptr, value, bytes);
    return WEIR_OK;
}

static weir_status fill_zones(const guard *g, char *ptr, size_t bytes, weir_stream stream) {
    TRY(fill(g, ptr - g->zone_bytes, WEIR_GUARD_CANARY, g->zone_bytes, stream));
    return fill(g, ptr + bytes, WEIR_GUARD_CANARY, g->zone_bytes, stream);
}

static weir_status guard_allocate(void *state, size_t bytes, size_t alignment, weir_stream stream,
                                  void **ptr) {
    const guard *g = state;
    size_t front = round_up(g->zone_bytes, alignment);
    size_t whole = front + bytes + g->zone_bytes;
    void *base = NULL;
    weir_status status = weir_alloc_aligned(g->upstream, whole, alignment, stream, &base);
    TRY(ledger_explain(status == WEIR_OVERFLOW ? WEIR_OUT_OF_MEMORY : status, "guard", bytes));
    char *block = (char *)base + front;
    status = fill_zones(g, block, bytes, stream);
    status = status == WEIR_OK ? fill(g, block, WEIR_GUARD_NEW, bytes, stream) : status;
    if (status != WEIR_OK) {
        weir_undo_allocation(
            g->upstream,
            &(request){.ptr = base, .bytes = whole, .stream = stream, .owner = g->upstream});
        return status;
    }
    *ptr = block;
    return WEIR_OK;
}

/* Copies both zones, once the stream's work is done. */
static weir_status read_zones(const guard *g, const char *ptr, size_t bytes, weir_stream stream,
                              uint8_t *zones) {
    size_t zone = g->zone_bytes;
    /* CUDA may hold a lock of its own while a copy to ordinary memory waits. */
    TRY(weir_driver.stream_wait(stream));
    if (works_on_cpu(g)) {
        memcpy(zones, ptr - zone, zone);
        memcpy(zones + zone, ptr + bytes, zone);
        return WEIR_OK;
    }
    TRY(weir_driver.copy(zones, ptr - zone, zone, stream));
    TRY(weir_driver.copy(zones + zone, ptr + bytes, zone, stream));
    return weir_driver.stream_wait(stream);
}

static weir_status judge_zones(const guard *g, const void *ptr, size_t bytes,
                               const uint8_t *zones) {
    size_t changed = 0;
    ptrdiff_t first = 0;
    ptrdiff_t last = 0;
    for (size_t i = 0; i < 2 * g->zone_bytes; i++) {
        if (zones[i] != WEIR_GUARD_CANARY) {
            last = (ptrdiff_t)(i - g->zone_bytes + (i < g->zone_bytes ? 0 : bytes));
            first = changed++ ? first : last;
        }
    }
    if (!changed) {
        return WEIR_OK;
    }
    weir_fail(WEIR_OVERRUN,
              "the block %p of %zu bytes was overrun: %zu byte%s outside it changed, from offset "
              "%td to %td",
              ptr, bytes, changed, changed == 1 ? "" : "s", first, last);
    if (g->report.file) {
        (void)fprintf(g->report.file, "weir: %s\n", weir_last_error());
        (void)fflush(g->report.file);
    }
    return WEIR_OVERRUN;
}

static weir_status check_and_free(const guard *g, void *ptr, size_t bytes, size_t alignment,
                                  weir_stream stream) {
    uint8_t *zones = malloc(2 * g->zone_bytes);
    weir_status status = zones ? read_zones(g, ptr, bytes, stream, zones) : FAIL_HOST_MEMORY();
    status = status == WEIR_OK ? judge_zones(g, ptr, bytes, zones) : status;
    free(zones);
    if (status == WEIR_OVERRUN) {
        TRY(fill_zones(g, ptr, bytes, stream)); /* So that the next free succeeds. */
    }
    TRY(status);
    TRY(fill(g, ptr, WEIR_GUARD_FREED, bytes, stream));
    size_t front = round_up(g->zone_bytes, alignment);
    return weir_free(g->upstream, (char *)ptr - front, front + bytes + g->zone_bytes, stream);
}

static weir_status guard_free(void *state, void *ptr, size_t bytes, size_t alignment,
                              weir_stream stream) {
    weir_status status = check_and_free(state, ptr, bytes, alignment, stream);
    if (status != WEIR_OK) {
        /* The next try may be on another stream, and knows nothing of the work queued here. */
        TRY(weir_driver.stream_wait(stream));
    }
    return status;
}

static weir_status guard_held(void *state, bool reset_peak, size_t *held, size_t *peak) {
    weir_stats stats = {};
    TRY(resource_stats(((guard *)state)->upstream, reset_peak, &stats));
    *held = stats.held_bytes;
    *peak = stats.peak_held_bytes;
    return WEIR_OK;
}

static void guard_destroy(void *state) {
    weir_report_close(&((guard *)state)->report);
    free(state);
}

weir_status weir_guard_create_sized(size_t options_size, weir_resource *upstream,
                                    const weir_guard_options *options, weir_resource **resource) {
    weir_guard_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    if (chosen.zone_bytes > MOST_ZONE_BYTES) {
        return FAIL(WEIR_INVALID_ARGUMENT, "zone_bytes, %zu, is above %zu", chosen.zone_bytes,
                    MOST_ZONE_BYTES);
    }
    REQUIRE_RUNNING();
    TRY(weir_resource_or_default(&upstream));
    guard *g = malloc(sizeof *g);
    if (!g) {
        return FAIL_HOST_MEMORY();
    }
    *g = (guard){.upstream = upstream,
                 .zone_bytes = chosen.zone_bytes ? chosen.zone_bytes : WEIR_DEFAULT_ALIGNMENT};
    ledger_source source = {.table = {.allocate = guard_allocate,
                                      .free = guard_free,
                                      .destroy = guard_destroy,
                                      .flags = upstream->flags & WEIR_HOST_VISIBLE},
                            .state = g,
                            .name = "guard",
                            .device = upstream->device,
                            .upstream = upstream,
                            .held = guard_held};
    weir_status status = weir_report_open(&g->report, chosen.report_path, NULL, NULL);
    status = status == WEIR_OK ? weir_ledger_create(&source, resource) : status;
    if (status != WEIR_OK) {
        guard_destroy(g);
    }
    return status;
}
