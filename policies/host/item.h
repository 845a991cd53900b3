/** One element of any type, and operators on such. */
#ifndef WEIR_POLICIES_HOST_ITEM_H
#define WEIR_POLICIES_HOST_ITEM_H

#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"

/** Where an element is, and what it is. */
typedef weir_array item;

/** Room for any element that an operator takes. */
typedef struct item_room {
    alignas(64) char bytes[WEIR_MAX_VALUE_BYTES];
} item_room;

static inline item item_at(job_range range, size_t index) {
    item found = range.array;
    found.data =
        found.element.size ? (const char *)found.data + (index * found.element.size) : NULL;
    return found;
}

/** Computes or converts an input's element, into `room`. */
item weir_item_read(const job_range *input, size_t index, item_room *room);

/** An input's element, which lasts to the end of the block. It is absent if the input is. */
#define input_at(j, which, index)                              \
    (is_plain((j)->in[which]) ? item_at((j)->in[which], index) \
                              : weir_item_read(&(j)->in[which], index, &(item_room){}))

/** The job's start value, or the value that it looks for. */
static inline item job_value(const job *j, weir_element element) {
    return (item){j->a.value, element};
}

/** Numbers convert as in C. */
void weir_item_assign(item to, item from);

/** Does nothing for an output that is not wanted. */
static inline void item_put(job_range out, size_t index, item from) {
    if (out.name) {
        weir_item_assign(item_at(out, index), from);
    }
}

/** `out = op(x, y)`. An absent `y` or `out` has size 0. `out` may be either of the others. */
void weir_item_apply(const weir_op *op, item x, item y, item out);

/** Runs the job's predicate or order. */
bool weir_item_test(const job *j, item x, item y);

static inline void item_combine(const job *j, item sum, item added) {
    item_room room;
    item converted = {&room, sum.element};
    weir_item_assign(converted, added);
    weir_item_apply(j->ops[COMBINES], sum, converted, sum);
}

static inline size_t item_index(item at) {
    size_t index = 0;
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): only an absent array has no data.
    memcpy(&index, at.data, at.element.size);
    return index;
}

static inline weir_status deliver_size(const job *j, size_t value) {
    if (j->a.result) {
        memcpy(j->a.result, &value, sizeof value);
    }
    return WEIR_OK;
}

#endif
