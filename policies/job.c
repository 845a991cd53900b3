#include "policies/job.h"

static bool same_element(weir_element a, weir_element b) {
    return a.type == b.type && a.size == b.size;
}

weir_status weir_require_same(job_range one, job_range other) {
    if (!same_element(element_of(one), element_of(other))) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s and %s must have one element type", one.name,
                    other.name);
    }
    return WEIR_OK;
}

weir_status weir_require_numbers(job_range range) {
    if (element_of(range).type == WEIR_OTHER) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s must hold numbers", range.name);
    }
    return weir_check_element(element_of(range), range.name);
}

weir_status weir_require_indices(job_range range) {
    weir_element e = element_of(range);
    if (e.type == WEIR_OTHER || e.type >= WEIR_FLOAT || e.size < 4) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s must hold integers of 32 or 64 bits", range.name);
    }
    return WEIR_OK;
}

weir_status weir_require_places(job_range range, size_t highest) {
    TRY(weir_require_indices(range));
    weir_element e = element_of(range);
    if (e.size == 4 && highest > (e.type == WEIR_INT32 ? INT32_MAX : UINT32_MAX)) {
        return FAIL(WEIR_OVERFLOW, "places up to %zu need 64-bit integers", highest);
    }
    return WEIR_OK;
}

weir_status weir_require_holds(job_range out, job_range in) {
    if (same_element(element_of(out), element_of(in))) {
        return WEIR_OK;
    }
    TRY(weir_check_element(element_of(out), out.name));
    TRY(weir_check_element(element_of(in), in.name));
    if (!WEIR_HOLDS(element_of(out).type, element_of(in).type)) {
        return FAIL(WEIR_INVALID_ARGUMENT,
                    "%s must have the type of %s, or one that holds all its values", out.name,
                    in.name);
    }
    return WEIR_OK;
}

weir_status weir_require_an_output(const job *j) {
    return j->out[0].name || j->out[1].name || j->result.name
               ? WEIR_OK
               : FAIL(WEIR_INVALID_ARGUMENT, "every output is NULL");
}

static weir_status check_range(call *c, job_range range, bool written) {
    if (!range.name || range.computed) {
        return WEIR_OK;
    }
    weir_element e = range.array.element;
    size_t bytes = 0;
    TRY(weir_check_element(e, range.name));
    TRY(weir_count_bytes(range.count, e.size, &bytes));
    return bytes ? weir_call_check(c, range.array.data, e.type == WEIR_OTHER ? 1 : e.size,
                                   range.name, written)
                 : WEIR_OK;
}

static weir_status check_apart(job_range out, job_range other, bool may_be_same) {
    uintptr_t a = (uintptr_t)out.array.data;
    uintptr_t b = (uintptr_t)other.array.data;
    size_t other_size = other.array.element.size;
    if (!out.name || !other.name || other.computed || !out.count || !other.count ||
        (may_be_same && a == b && element_of(out).size == other_size)) {
        return WEIR_OK;
    }
    if (b - a < out.count * element_of(out).size || a - b < other.count * other_size) {
        return FAIL(WEIR_INVALID_ARGUMENT, "%s, %p, and %s, %p, overlap", out.name, out.array.data,
                    other.name, other.array.data);
    }
    return WEIR_OK;
}

static weir_status check_arrays(job *j) {
    for (int i = 0; i < 2; i++) {
        TRY(check_range(&j->call, j->in[i], false));
        TRY(check_range(&j->call, j->out[i], true));
        j->a.in[i] = j->in[i].array.data;
        j->a.out[i] = (void *)j->out[i].array.data;
    }
    for (unsigned i = 0; i < 4; i++) {
        TRY(check_apart(j->out[i / 2], j->in[i % 2], j->in_place & MAY_BE(i / 2, i % 2)));
    }
    TRY(check_apart(j->out[0], j->out[1], false));
    if (j->result.name && j->place == WEIR_ON_DEVICE) {
        TRY(check_range(&j->call, j->result, true));
        j->a.result = (void *)j->result.array.data;
        /* Blocks that start late would read the new count. */
        if (j->a.result == j->call.policy.bound) {
            return FAIL(WEIR_INVALID_ARGUMENT,
                        "the place for the result is also the policy's bound");
        }
    }
    const size_t *bound = j->call.policy.bound;
    j->a.bound = (const unsigned long long *)bound;
    return bound ? weir_call_check(&j->call, bound, sizeof *bound, "the policy's bound", false)
                 : WEIR_OK;
}

static weir_status run_on_host(job *j, job_step *step, job_step *on_device, bool result_on_host) {
    TRY(weir_job_rehearse(j, on_device));
    if (j->a.bound) {
        j->count = min_of(j->count, *j->call.policy.bound);
    }
    if (result_on_host) {
        TRY(weir_call_check_host(j->result.array.data, j->result.name));
        j->a.result = (void *)j->result.array.data;
    }
    return step(j);
}

static weir_status run_on_device(job *j, job_step *step, bool result_on_host) {
    j->a.count = j->count;
    j->a.flags |= j->call.writes_far ? KERNEL_SYSTEM_FENCE : 0;
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        if (j->ops[i] && j->ops[i]->definition) {
            memcpy(j->a.states[i], j->ops[i]->state, sizeof j->a.states[i]);
        }
    }
    if (!result_on_host) {
        return step(j);
    }
    REQUIRE_ARGUMENT(j->result.array.data, j->result.name);
    j->call.lease.result_bytes = j->result.count * element_of(j->result).size;
    TRY(step(j));
    return weir_call_check_host(j->result.array.data, j->result.name); /* While the kernel runs. */
}

weir_status weir_job_run(job *j, weir_policy policy, job_step *on_host, job_step *on_device) {
    bool result_on_host = j->result.name && j->place != WEIR_ON_DEVICE;
    TRY(weir_call_begin(&j->call, policy, result_on_host));
    weir_status status = check_arrays(j);
    if (status == WEIR_OK && (j->count || j->result.name || j->runs_when_empty)) {
        status = j->call.on_host ? run_on_host(j, on_host, on_device, result_on_host)
                                 : run_on_device(j, on_device, result_on_host);
    }
    return weir_call_end(&j->call, status, (void *)j->result.array.data);
}
