/* The host's algorithms that make and move elements. */
#include "policies/host/item.h"

weir_status weir_host_sequence(job *j) {
    weir_type type = element_of(j->out[0]).type;
    weir_scalar start = weir_number_read(&j->a.value[0], type);
    weir_scalar step = weir_number_read(&j->a.value[1], type == WEIR_BOOL ? WEIR_INT64 : type);
    for (size_t i = 0; i < j->count; i++) {
        weir_scalar value = weir_scalar_uint(start.as.u + (i * step.as.u));
        if (start.type == WEIR_DOUBLE) {
            /* The product is rounded before the sum. */
            volatile double offset =
                type == WEIR_FLOAT ? (float)i * (float)step.as.f : (double)i * step.as.f;
            value = weir_scalar_double(start.as.f + offset);
        }
        weir_number_write(value, type, (void *)item_at(j->out[0], i).data);
    }
    return WEIR_OK;
}

weir_status weir_host_fill(job *j) {
    char *out = j->a.out[0];
    size_t size = element_of(j->out[0]).size;
    size_t bytes = j->count * size;
    memmove(out, j->a.in[0], min_of(size, bytes));
    for (size_t done = size; done < bytes; done *= 2) {
        memcpy(out + done, out, min_of(done, bytes - done));
    }
    return WEIR_OK;
}

weir_status weir_host_transform(job *j) {
    for (size_t i = 0; i < j->count; i++) {
        item x = j->in[0].name ? input_at(j, 0, i) : WEIR_ARRAY(&i);
        weir_item_apply(j->ops[TESTS], x, input_at(j, 1, i), item_at(j->out[0], i));
    }
    return WEIR_OK;
}

weir_status weir_host_copy(job *j) {
    if (is_plain(j->in[0])) {
        memmove(j->a.out[0], j->a.in[0], j->count * element_of(j->in[0]).size);
        return WEIR_OK;
    }
    for (size_t i = 0; i < j->count; i++) {
        item_put(j->out[0], i, input_at(j, 0, i));
    }
    return WEIR_OK;
}

weir_status weir_host_gather_or_scatter(job *j) {
    bool scatters = j->a.flags & KERNEL_OTHER_FORM;
    for (size_t i = 0; i < j->count; i++) {
        size_t other = item_index(input_at(j, 1, i));
        weir_item_assign(item_at(j->out[0], scatters ? other : i),
                         input_at(j, 0, scatters ? i : other));
    }
    return WEIR_OK;
}

weir_status weir_host_reverse(job *j) {
    const char *in = j->a.in[0];
    char *out = j->a.out[0];
    size_t size = element_of(j->in[0]).size;
    for (size_t i = 0; 2 * i < j->count; i++) {
        if (!is_plain(j->in[0])) {
            item first = input_at(j, 0, i);
            item_put(j->out[0], i, input_at(j, 0, j->count - 1 - i));
            item_put(j->out[0], j->count - 1 - i, first);
            continue;
        }
        for (size_t front = i * size, back = (j->count - 1 - i) * size; front < (i + 1) * size;
             front++, back++) {
            char first = in[front];
            out[front] = in[back];
            out[back] = first;
        }
    }
    return WEIR_OK;
}
