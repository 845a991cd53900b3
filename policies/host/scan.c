/* The host's scans, selection, and work by key. */
#include "policies/host/total.h"

static bool is_head(const job *j, size_t i) {
    return i == 0 ||
           (j->ops[TESTS] && !weir_item_test(j, input_at(j, 0, i - 1), input_at(j, 0, i)));
}

static weir_status scan(const job *j, int input, job_range out) {
    bool exclusive = j->a.flags & KERNEL_OTHER_FORM;
    item_room room;
    item next = {&room, element_of(out)};
    running_total total;
    for (size_t i = 0; i < j->count; i++) {
        if (is_head(j, i)) {
            total_start(&total, j, next.element);
            if (exclusive) {
                weir_total_add(&total, job_value(j, next.element));
            }
        }
        weir_item_assign(next, input_at(j, input, i)); /* The output may be the input. */
        if (exclusive) {
            weir_total_get(&total, item_at(out, i));
        }
        weir_total_add(&total, next);
        if (!exclusive) {
            weir_total_get(&total, item_at(out, i));
        }
    }
    return WEIR_OK;
}

weir_status weir_host_scan(job *j) {
    return scan(j, 0, j->out[0]);
}

weir_status weir_host_scan_by_key(job *j) {
    return scan(j, 1, j->out[1]);
}

weir_status weir_host_reduce_by_key(job *j) {
    size_t groups = 0;
    for (size_t i = 0; i < j->count; groups++) {
        running_total total;
        total_start(&total, j, element_of(j->in[1]));
        item_put(j->out[0], groups, input_at(j, 0, i));
        do {
            weir_total_add(&total, input_at(j, 1, i));
            i++;
        } while (i < j->count && !is_head(j, i));
        if (j->out[1].name) {
            weir_total_get(&total, item_at(j->out[1], groups));
        }
    }
    return deliver_size(j, groups);
}

static bool is_kept(const job *j, size_t i) {
    if (j->a.flags & KERNEL_UNIQUE) {
        return is_head(j, i);
    }
    return weir_item_test(j, input_at(j, j->in[1].name ? 1 : 0, i), WEIR_NO_ARRAY) !=
           ((j->a.flags & KERNEL_OTHER_FORM) != 0);
}

weir_status weir_host_select(job *j) {
    bool partitions = j->a.flags & KERNEL_PARTITION;
    size_t bytes = j->count * element_of(j->in[0]).size;
    if (partitions && bytes && j->a.in[0] && j->a.in[0] == j->a.out[0]) {
        TRY(weir_call_scratch(&j->call, bytes, &j->a.scratch));
        j->in[0].array.data = memcpy(j->a.scratch, j->a.in[0], bytes);
    }
    size_t kept = 0;
    for (size_t i = 0; i < j->count; i++) {
        if (is_kept(j, i)) {
            item_put(j->out[0], kept++, input_at(j, 0, i));
        } else if (partitions) {
            item_put(j->out[0], j->count - 1 - (i - kept), input_at(j, 0, i));
        }
    }
    return deliver_size(j, kept);
}
