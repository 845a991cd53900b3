/* The algorithms that make and move elements: sequence, fill and copy. */
#include <string.h>

#include "policies/call.h"
#include "policies/scalar.h"
#include "src/numbers.h"

/* Above this, counting blocks costs more than the stream wait that it would save. */
#define MOST_POLLED_BYTES (16 * MIB)

static weir_status sequence(call *c, weir_type type, void *out, size_t count, weir_scalar start,
                            weir_scalar step) {
    TRY(weir_call_check(c, out, WEIR_TYPE_SIZE(type), "the output"));
    if (count * WEIR_TYPE_SIZE(type) <= MOST_POLLED_BYTES) {
        TRY(weir_call_poll(c));
    }
    return weir_call_launched(c, weir_kernel_sequence(&c->launch, type, out, count, start, step));
}

weir_status weir_sequence_tagged(weir_policy policy, weir_type type, void *out, size_t count,
                                 weir_scalar start, weir_scalar step) {
    size_t bytes = 0;
    TRY(weir_check_number_type(type));
    TRY(weir_count_bytes(count, WEIR_TYPE_SIZE(type), &bytes));
    TRY(weir_scalar_convert(&start, type, "the start"));
    TRY(weir_scalar_convert(&step, type == WEIR_BOOL ? WEIR_INT64 : type, "the step"));
    call c;
    TRY(weir_call_begin(&c, policy, RESULT_ON_DEVICE));
    return weir_call_end(&c, count ? sequence(&c, type, out, count, start, step) : WEIR_OK);
}

/* Writes the first element, and then doubles what is written until the range is full. */
static weir_status fill_by_copies(call *c, char *out, size_t bytes, size_t size,
                                  const char *value) {
    if (c->launch.on_host) {
        memmove(out, value, size);
    }
    for (size_t done = 0; done < size && !c->launch.on_host; done += KERNEL_PATTERN_BYTES) {
        size_t piece = min_of(size - done, KERNEL_PATTERN_BYTES);
        TRY(weir_call_launched(c,
                               weir_kernel_fill(&c->launch, out + done, 1, piece, value + done)));
    }
    for (size_t done = size; done < bytes; done *= 2) {
        TRY(weir_driver.copy(out + done, out, min_of(done, bytes - done), c->policy.stream));
    }
    return WEIR_OK;
}

static weir_status fill(call *c, void *out, size_t bytes, size_t size, const void *value) {
    TRY(weir_call_check(c, out, 1, "the output"));
    if (c->launch.on_host || size > KERNEL_PATTERN_BYTES) {
        return fill_by_copies(c, out, bytes, size, value);
    }
    if (bytes <= MOST_POLLED_BYTES) {
        TRY(weir_call_poll(c));
    }
    return weir_call_launched(c, weir_kernel_fill(&c->launch, out, bytes / size, size, value));
}

weir_status weir_fill_untyped(weir_policy policy, void *out, size_t count, size_t element_size,
                              const void *value) {
    size_t bytes = 0;
    REQUIRE_ARGUMENT(value, "the value");
    TRY(weir_count_bytes(count, element_size, &bytes));
    call c;
    TRY(weir_call_begin(&c, policy, RESULT_ON_DEVICE));
    return weir_call_end(&c, bytes ? fill(&c, out, bytes, element_size, value) : WEIR_OK);
}

static weir_status copy(call *c, const void *in, size_t bytes, void *out) {
    REQUIRE_ARGUMENT(in, "the input");
    REQUIRE_ARGUMENT(out, "the output");
    if ((uintptr_t)in - (uintptr_t)out < bytes || (uintptr_t)out - (uintptr_t)in < bytes) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "the input, %p, and the output, %p, overlap in their %zu bytes", in, out,
                    bytes);
    }
    if (c->identity.mode == STREAM_CAPTURING) {
        memory_place from;
        memory_place to;
        TRY(weir_driver.locate(in, &from));
        TRY(weir_driver.locate(out, &to));
        if (from.kind == MEMORY_PAGEABLE || to.kind == MEMORY_PAGEABLE) {
            return FAIL(WEIR_CAPTURING,
                        "a copy with ordinary host memory cannot be captured; use pinned memory");
        }
    }
    TRY(weir_driver.copy(out, in, bytes, c->policy.stream));
    return weir_call_launched(c, NULL);
}

weir_status weir_copy_untyped(weir_policy policy, const void *in, size_t count, void *out,
                              size_t element_size) {
    size_t bytes = 0;
    TRY(weir_count_bytes(count, element_size, &bytes));
    call c;
    TRY(weir_call_begin(&c, policy, RESULT_ON_DEVICE));
    return weir_call_end(&c, bytes && (in != out || !in) ? copy(&c, in, bytes, out) : WEIR_OK);
}
