/* copy, gather, scatter and reverse. They move words, so they take any element. */
#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"

size_t weir_word_size(size_t element_size, const void *one, const void *other) {
    size_t all = element_size | (uintptr_t)one | (uintptr_t)other | 16;
    return all & -all;
}

/* `index` is a type of index, or "counting" to copy, or "none" to reverse. */
static weir_status permute(job *j, size_t elements, size_t element_size, const char *index,
                           launch_turn turn) {
    bool whole = j->readers[0].from;
    size_t word = whole ? element_size : weir_word_size(element_size, j->a.in[0], j->a.out[0]);
    j->a.numbers[0] = element_size / word;
    kernel_name name = {"permute<$t,$b>", .t = whole ? weir_spell_moved(j) : weir_spell_word(word),
                        .b = index};
    return weir_job_launch(
        j, &name,
        blocks_for(elements * j->a.numbers[0], (size_t)KERNEL_THREADS * KERNEL_PERMUTE_ROWS), turn);
}

static size_t stream_blocks(size_t count, size_t size) {
    return blocks_for(count, (size_t)KERNEL_THREADS * KERNEL_STREAM_ROWS * KERNEL_RUN(size));
}

static void aim(job *j, const void *in, void *out) {
    j->a.in[0] = in;
    j->a.out[0] = out;
    j->a.flags &= ~(uint64_t)KERNEL_OTHER_FORM;
}

weir_status weir_job_copy(job *j, const void *in, void *out, size_t element_size,
                          launch_turn turn) {
    aim(j, in, out);
    if (weir_word_size(element_size, in, out) != element_size) {
        return permute(j, j->count, element_size, "counting", turn);
    }
    kernel_name name = {"map<$t,$t,none,identity,4>", .t = weir_spell_word(element_size)};
    return weir_job_launch(j, &name, stream_blocks(j->count, element_size), turn);
}

weir_status weir_job_gather(job *j, const void *in, weir_array indices, void *out,
                            size_t element_size, launch_turn turn) {
    aim(j, in, out);
    j->a.in[1] = indices.data;
    return permute(j, j->count, element_size, weir_spell_word(indices.element.size), turn);
}

static weir_status copy(job *j) {
    if (!is_plain(j->in[0])) {
        kernel_name name = {.a = "$t", .b = "none", .t = weir_spell_moved(j), .f = "identity"};
        return weir_job_map(j, name, element_of(j->in[0]).size, LAUNCH_LAST);
    }
    return weir_job_copy(j, j->a.in[0], j->a.out[0], element_of(j->in[0]).size, LAUNCH_LAST);
}

/* For memory that a kernel cannot reach, or reaches only over the bus. */
static weir_status copy_by_engine(weir_policy policy, const void *in, size_t bytes, void *out,
                                  bool pageable) {
    call c;
    TRY(weir_call_begin(&c, policy, false));
    weir_status status = WEIR_OK;
    if ((uintptr_t)in - (uintptr_t)out < bytes || (uintptr_t)out - (uintptr_t)in < bytes) {
        status = FAIL(WEIR_INVALID_ARGUMENT, "the output, %p, and the input, %p, overlap", out, in);
    } else if (pageable && c.identity.mode == STREAM_CAPTURING) {
        status = FAIL(WEIR_CAPTURING,
                      "a copy with ordinary host memory cannot be captured; use pinned memory");
    } else {
        status = weir_driver.copy(out, in, bytes, policy.stream);
    }
    c.queued = status == WEIR_OK;
    return weir_call_end(&c, status, NULL);
}

weir_status weir_copy_tagged(weir_policy policy, weir_array in, size_t count, weir_array out) {
    job j = {.in = {range_of(in, count, "the input")},
             .out = {range_of(out, count, "the output")},
             .in_place = MAY_BE(0, 0),
             .count = count};
    size_t bytes = 0;
    TRY(weir_use_inputs(&j));
    TRY(weir_widen(&j, 0, j.out[0]));
    TRY(weir_count_bytes(count, out.element.size, &bytes));
    if (is_plain(j.in[0]) && bytes && in.data && out.data && in.data != out.data && !policy.bound) {
        memory_place from;
        memory_place to;
        TRY(weir_driver_start());
        TRY(weir_driver.locate(in.data, &from));
        TRY(weir_driver.locate(out.data, &to));
        /* Within a device, a small waiting copy is quicker as a kernel that posts its end. */
        bool by_kernel = from.kind == MEMORY_DEVICE && to.kind == MEMORY_DEVICE &&
                         weir_driver_devices == 1 && !policy.nosync && bytes <= 8 * MIB;
        if (!by_kernel) {
            return copy_by_engine(policy, in.data, bytes, (void *)out.data,
                                  from.kind == MEMORY_PAGEABLE || to.kind == MEMORY_PAGEABLE);
        }
    }
    return weir_job_run(&j, policy, weir_host_copy, copy);
}

static weir_status gather_or_scatter(job *j) {
    return permute(j, j->count, element_of(j->in[0]).size,
                   weir_spell_word(element_of(j->in[1]).size), LAUNCH_LAST);
}

static weir_status run_indexed(weir_policy policy, job_range in, weir_array indices, size_t count,
                               job_range out, unsigned form) {
    job j = {.in = {in, range_of(indices, count, "the index array")},
             .out = {out},
             .count = count,
             .a.flags = form};
    TRY(weir_use_inputs(&j));
    TRY(weir_widen(&j, 0, out));
    TRY(weir_require_indices(j.in[1]));
    return weir_job_run(&j, policy, weir_host_gather_or_scatter, gather_or_scatter);
}

weir_status weir_gather_tagged(weir_policy policy, weir_array in, weir_array indices, size_t count,
                               weir_array out) {
    return run_indexed(policy, range_of(in, count > 0, "the input"), indices, count,
                       range_of(out, count, "the output"), 0);
}

weir_status weir_scatter_tagged(weir_policy policy, weir_array in, weir_array indices, size_t count,
                                weir_array out) {
    return run_indexed(policy, range_of(in, count, "the input"), indices, count,
                       range_of(out, count > 0, "the output"), KERNEL_OTHER_FORM);
}

static weir_status reverse(job *j) {
    size_t size = element_of(j->in[0]).size;
    if (!is_plain(j->in[0]) || weir_word_size(size, j->a.in[0], j->a.out[0]) != size) {
        return permute(j, divide_up(j->count, 2), size, "none", LAUNCH_LAST);
    }
    size_t covered = j->a.in[0] == j->a.out[0] ? j->count / 2 : j->count;
    return weir_job_launch(j, &(kernel_name){"reverse<$t>", .t = weir_spell_word(size)},
                           stream_blocks(covered, size), LAUNCH_LAST);
}

weir_status weir_reverse_tagged(weir_policy policy, weir_array in, size_t count, weir_array out) {
    job j = {.in = {range_of(in, count, "the input")},
             .out = {range_of(out, count, "the output")},
             .in_place = MAY_BE(0, 0),
             .count = count};
    TRY(weir_use_inputs(&j));
    TRY(weir_widen(&j, 0, j.out[0]));
    return weir_job_run(&j, policy, weir_host_reverse, reverse);
}
