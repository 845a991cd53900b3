/* The host's algorithms that boil a range down. */
#include "kernels/device/bins.h"
#include "policies/host/total.h"

/* The elements come first and the start value last, as on the device. */
static void finish_total(const job *j, const running_total *total, item out) {
    item_room rooms[2];
    item result = {&rooms[0], out.element};
    weir_item_assign(result, job_value(j, out.element));
    if (total->count) {
        item all = {&rooms[1], out.element};
        weir_total_get(total, all);
        item_combine(j, result, all);
    }
    weir_item_assign(out, result);
}

static void fold_range(const job *j, size_t first, size_t end, item out) {
    item_room room;
    running_total total;
    total_start(&total, j, out.element);
    for (size_t i = first; i < end; i++) {
        item next = input_at(j, 0, i);
        if (j->ops[TESTS]) {
            item transformed = {&room, out.element};
            weir_item_apply(j->ops[TESTS], next, input_at(j, 1, i), transformed);
            next = transformed;
        }
        weir_total_add(&total, next);
    }
    finish_total(j, &total, out);
}

/* The host needs none. It takes some all the same, so that a log shows what a GPU would ask for. */
static weir_status take_scratch_as_a_gpu_would(job *j) {
    enum { ONE_BLOCK_BYTES = 32 << 10, SLOTS_BYTES = 4 << 10 };
    return weir_call_scratch(
        &j->call, j->count * element_of(j->in[0]).size > ONE_BLOCK_BYTES ? SLOTS_BYTES : 0,
        &j->a.scratch);
}

weir_status weir_host_fold(job *j) {
    TRY(take_scratch_as_a_gpu_would(j));
    fold_range(j, 0, j->count, j->result.array);
    return WEIR_OK;
}

weir_status weir_host_segmented(job *j) {
    for (size_t i = 0; i < j->count; i++) {
        fold_range(j, item_index(input_at(j, 1, i)),
                   min_of(item_index(input_at(j, 1, i + 1)), j->in[0].count),
                   item_at(j->out[0], i));
    }
    return WEIR_OK;
}

/* It chains each group's elements, so that one total at a time is enough. */
weir_status weir_host_grouped(job *j) {
    size_t groups = j->a.numbers[0];
    TRY(weir_call_scratch(&j->call, (groups + j->count) * sizeof(size_t), &j->a.scratch));
    size_t *first = memset(j->a.scratch, 0xFF, groups * sizeof *first);
    size_t *next = first + groups;
    for (size_t i = j->count; i-- > 0;) {
        size_t key = item_index(input_at(j, 0, i));
        if (key < j->a.numbers[1]) {
            next[i] = first[key];
            first[key] = i;
        }
    }
    for (size_t group = 0; group < groups; group++) {
        running_total total;
        total_start(&total, j, element_of(j->out[0]));
        for (size_t i = first[group]; i != SIZE_MAX; i = next[i]) {
            weir_total_add(&total, input_at(j, 1, i));
        }
        finish_total(j, &total, item_at(j->out[0], group));
    }
    return WEIR_OK;
}

weir_status weir_host_tally(job *j) {
    item wanted = job_value(j, j->ops[TESTS]->builtin == WEIR_BUILTIN_EQUAL ? element_of(j->in[0])
                                                                            : NO_ELEMENT);
    size_t hits = 0;
    for (size_t i = 0; i < j->count; i++) {
        hits += weir_item_test(j, input_at(j, 0, i), wanted);
    }
    return deliver_size(j, hits);
}

weir_status weir_host_find(job *j) {
    bool compares = j->in[1].name;
    size_t i = 0;
    while (i < j->count && weir_item_test(j, input_at(j, 0, i), input_at(j, 1, i)) == compares) {
        i++;
    }
    if (compares) {
        *(bool *)j->a.result = i == j->count;
        return WEIR_OK;
    }
    return deliver_size(j, i);
}

weir_status weir_host_extreme(job *j) {
    bool greatest = j->a.flags & KERNEL_OTHER_FORM;
    size_t best = 0;
    for (size_t i = 1; i < j->count; i++) {
        best = weir_item_test(j, input_at(j, 0, greatest ? best : i),
                              input_at(j, 0, greatest ? i : best))
                   ? i
                   : best;
    }
    return deliver_size(j, best);
}

weir_status weir_host_span(job *j) {
    const weir_op ops[] = {WEIR_MIN, WEIR_MAX};
    job_range pair = range_of(job_value(j, element_of(j->in[0])), 2, NULL);
    for (size_t i = 0; i < 2 * j->count; i++) {
        weir_item_apply(&ops[i % 2], item_at(pair, i % 2), input_at(j, 0, i / 2),
                        item_at(pair, i % 2));
    }
    memcpy(j->a.result, j->a.value, (size_t)2 * element_of(pair).size);
    return WEIR_OK;
}

/* Or `bins`, for a number outside the bounds. */
static size_t bin_of(const job *j, weir_scalar x) {
    size_t bins = j->a.numbers[0];
    if (x.type != WEIR_DOUBLE) {
        uint64_t offset = x.as.u - j->a.value[0];
        uint64_t width = j->a.value[1] - j->a.value[0];
        return offset < width ? (size_t)((wide_product)offset * bins / width) : bins;
    }
    double bounds[2];
    double scale = 0;
    memcpy(bounds, j->a.value, sizeof bounds);
    memcpy(&scale, &j->a.numbers[1], sizeof scale);
    return x.as.f >= bounds[0] && x.as.f < bounds[1]
               ? bin_of_float(x.as.f, bounds[0], bounds[1], (unsigned)bins, scale)
               : bins;
}

weir_status weir_host_histogram(job *j) {
    size_t *counts = memset(j->a.out[0], 0, j->a.numbers[0] * sizeof *counts);
    for (size_t i = 0; i < j->count; i++) {
        size_t bin = bin_of(j, weir_number_read(input_at(j, 0, i).data, element_of(j->in[0]).type));
        if (bin < j->a.numbers[0]) {
            counts[bin]++;
        }
    }
    return WEIR_OK;
}
