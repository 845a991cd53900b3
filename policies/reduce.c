/* reduce, with its result on the host or on the device. */
#include <string.h>

#include "policies/call.h"
#include "policies/scalar.h"

static weir_status check_reduction(kernel_reduction *r) {
    size_t bytes = 0;
    REQUIRE_ARGUMENT(r->result, "the place for the result");
    TRY(weir_check_number_type(r->type));
    if (r->result_type != r->type && r->result_type != WEIR_WIDEST(r->type)) {
        return FAIL(
            WEIR_INVALID_ARGUMENT,
            "the result has the tag %d; it must have the element's, %d, or the widest of its kind",
            (int)r->result_type, (int)r->type);
    }
    if (r->op != WEIR_PLUS && r->op != WEIR_MIN && r->op != WEIR_MAX) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%d names no operator", (int)r->op);
    }
    TRY(weir_count_bytes(r->count, WEIR_TYPE_SIZE(r->type), &bytes));
    return weir_scalar_convert(&r->init, r->result_type, "the start value");
}

static weir_status launch(call *c, kernel_reduction r) {
    TRY(weir_call_check(c, r.in, WEIR_TYPE_SIZE(r.type), "the input"));
    TRY(weir_call_scratch(
        c, weir_kernel_reduce_scratch(&c->launch, r.count * WEIR_TYPE_SIZE(r.type))));
    TRY(weir_call_poll(c));
    r.scratch = c->scratch;
    return weir_call_launched(c, weir_kernel_reduce(&c->launch, &r));
}

weir_status weir_reduce_tagged(weir_policy policy, weir_type type, const void *in, size_t count,
                               weir_op op, weir_scalar init, weir_type result_type, void *result) {
    kernel_reduction r = {type, result_type, op, in, count, init, result, NULL};
    TRY(check_reduction(&r));
    call c;
    TRY(weir_call_begin(&c, policy, RESULT_ON_HOST));
    c.posted = weir_scalar_bits(r.init, result_type);
    r.result = c.launch.on_host ? &c.posted : NULL;
    weir_status status = count ? launch(&c, r) : WEIR_OK;
    /* While the kernel runs, this check is free. */
    TRY(weir_call_end(
        &c, status == WEIR_OK ? weir_call_check_host(result, "the place for the result") : status));
    memcpy(result, &c.posted, WEIR_TYPE_SIZE(result_type));
    return WEIR_OK;
}

weir_status weir_reduce_into_tagged(weir_policy policy, weir_type type, const void *in,
                                    size_t count, weir_op op, weir_scalar init,
                                    weir_type result_type, void *result) {
    kernel_reduction r = {type, result_type, op, in, count, init, result, NULL};
    TRY(check_reduction(&r));
    if (count == 0) {
        uint64_t bits = weir_scalar_bits(r.init, result_type);
        return weir_fill_untyped(policy, result, 1, WEIR_TYPE_SIZE(result_type), &bits);
    }
    call c;
    TRY(weir_call_begin(&c, policy, RESULT_ON_DEVICE));
    weir_status status =
        weir_call_check(&c, result, WEIR_TYPE_SIZE(result_type), "the place for the result");
    return weir_call_end(&c, status == WEIR_OK ? launch(&c, r) : status);
}
