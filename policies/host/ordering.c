/* The host's sort, top_k, merge and searches. */
#include <stdlib.h>

#include "policies/host/item.h"

static int compare_indices(const void *one, const void *other, void *context) {
    const job *j = context;
    size_t first = min_of(*(const size_t *)one, *(const size_t *)other);
    size_t second = max_of(*(const size_t *)one, *(const size_t *)other);
    bool swapped = weir_item_test(j, input_at(j, 0, second), input_at(j, 0, first));
    return (*(const size_t *)one == first) == swapped ? 1 : -1;
}

/* The indices of the first input's elements, in their order. */
static weir_status sort_indices(job *j, size_t **indices) {
    void *scratch = NULL;
    TRY(weir_call_scratch(&j->call, j->count * sizeof(size_t), &scratch));
    *indices = scratch;
    for (size_t i = 0; i < j->count; i++) {
        (*indices)[i] = i;
    }
    if (j->count) {
        qsort_r(*indices, j->count, sizeof **indices, compare_indices, j);
    }
    return WEIR_OK;
}

weir_status weir_host_sort(job *j) {
    size_t *indices = NULL;
    void *sorted = NULL;
    j->in[0] = j->out[0];
    TRY(sort_indices(j, &indices));
    TRY(weir_call_scratch(&j->call,
                          j->count * max_of(element_of(j->out[0]).size, element_of(j->out[1]).size),
                          &sorted));
    for (int side = 0; side < 2 && j->out[side].name && j->count; side++) {
        size_t size = element_of(j->out[side]).size;
        for (size_t i = 0; i < j->count; i++) {
            memcpy((char *)sorted + (i * size), (char *)j->a.out[side] + (indices[i] * size), size);
        }
        memcpy(j->a.out[side], sorted, j->count * size);
    }
    return WEIR_OK;
}

weir_status weir_host_top(job *j) {
    size_t *indices = NULL;
    TRY(sort_indices(j, &indices));
    for (size_t i = 0; i < min_of(j->a.numbers[0], j->count); i++) {
        item_put(j->out[0], i, input_at(j, 0, indices[i]));
        item_put(j->out[1], i, WEIR_ARRAY(&indices[i]));
    }
    return WEIR_OK;
}

weir_status weir_host_merge(job *j) {
    for (size_t x = 0, y = 0; x < j->count || y < j->in[1].count;) {
        bool from_y = y < j->in[1].count &&
                      (x == j->count || weir_item_test(j, input_at(j, 1, y), input_at(j, 0, x)));
        weir_item_assign(item_at(j->out[0], x + y), from_y ? input_at(j, 1, y) : input_at(j, 0, x));
        *(from_y ? &y : &x) += 1;
    }
    return WEIR_OK;
}

weir_status weir_host_search(job *j) {
    bool upper = j->a.flags & KERNEL_OTHER_FORM;
    for (size_t i = 0; i < j->count; i++) {
        item value = input_at(j, 0, i);
        size_t low = 0;
        for (size_t high = j->in[1].count; low < high;) {
            size_t middle = low + ((high - low) / 2);
            item there = input_at(j, 1, middle);
            bool after = upper ? !weir_item_test(j, value, there) : weir_item_test(j, there, value);
            *(after ? &low : &high) = middle + after;
        }
        weir_item_assign(item_at(j->out[0], i), WEIR_ARRAY(&low));
    }
    return WEIR_OK;
}
