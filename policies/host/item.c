#include "policies/host/item.h"

#include <math.h>

void weir_item_assign(item to, item from) {
    if (to.element.type == from.element.type) {
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): only an absent item has no data.
        memmove((void *)to.data, from.data, to.element.size);
    } else {
        weir_number_write(weir_number_read(from.data, from.element.type), to.element.type,
                          (void *)to.data);
    }
}

static bool is_below(weir_scalar x, weir_scalar y) {
    if (x.type == WEIR_DOUBLE) {
        return x.as.f < y.as.f || (isnan(y.as.f) && !isnan(x.as.f));
    }
    return x.type == WEIR_INT64 ? x.as.i < y.as.i : x.as.u < y.as.u;
}

static weir_scalar pick(weir_scalar x, weir_scalar y, bool lowest) {
    if (x.type == WEIR_DOUBLE && (isnan(x.as.f) || isnan(y.as.f))) {
        return isnan(x.as.f) ? x : y;
    }
    if (x.type == WEIR_DOUBLE && x.as.f == y.as.f) {
        return (signbit(x.as.f) != 0) == lowest ? x : y;
    }
    return is_below(x, y) == lowest ? x : y;
}

/* In the widest type of the kind. For floats that and one rounding equals float arithmetic. */
static weir_scalar compute(uint64_t builtin, weir_scalar x, weir_scalar y) {
    bool floats = x.type == WEIR_DOUBLE;
    switch (builtin) {
    case WEIR_BUILTIN_PLUS:
        return floats ? weir_scalar_double(x.as.f + y.as.f) : weir_scalar_uint(x.as.u + y.as.u);
    case WEIR_BUILTIN_MINUS:
        return floats ? weir_scalar_double(x.as.f - y.as.f) : weir_scalar_uint(x.as.u - y.as.u);
    case WEIR_BUILTIN_MULTIPLIES:
        return floats ? weir_scalar_double(x.as.f * y.as.f) : weir_scalar_uint(x.as.u * y.as.u);
    case WEIR_BUILTIN_NONZERO:
        return weir_scalar_uint(floats ? x.as.f != 0 : x.as.u != 0);
    case WEIR_BUILTIN_EQUAL:
        return weir_scalar_uint(floats ? x.as.f == y.as.f : x.as.u == y.as.u);
    case WEIR_BUILTIN_ASCENDING:
        return weir_scalar_uint(is_below(x, y));
    case WEIR_BUILTIN_DESCENDING:
        return weir_scalar_uint(is_below(y, x));
    default:
        return pick(x, y, builtin == WEIR_BUILTIN_MIN);
    }
}

void weir_item_apply(const weir_op *op, item x, item y, item out) {
    const weir_operator *own = op->definition;
    if (!own) {
        weir_scalar first = weir_number_read(x.data, x.element.type);
        weir_scalar second = y.element.size ? weir_number_read(y.data, y.element.type) : first;
        weir_number_write(compute(op->builtin, first, second), out.element.type, (void *)out.data);
        return;
    }
    item_room rooms[3];
    weir_item_assign((item){&rooms[0], own->parameter_elements[0]}, x);
    if (y.element.size) {
        weir_item_assign((item){&rooms[1], own->parameter_elements[1]}, y);
    }
    own->on_host(op->state, &rooms[0], &rooms[1], &rooms[2]);
    if (out.element.size) {
        weir_item_assign(out, (item){&rooms[2], own->result_element});
    }
}

item weir_item_read(const job_range *input, size_t index, item_room *room) {
    item read = {room, element_of(*input)};
    if (input->computed) {
        weir_item_apply(input->computed, WEIR_ARRAY(&index), WEIR_NO_ARRAY, read);
    } else {
        weir_item_assign(read, item_at(*input, index));
    }
    return read;
}

bool weir_item_test(const job *j, item x, item y) {
    bool holds = false;
    weir_item_apply(j->ops[TESTS], x, y, WEIR_ARRAY(&holds));
    return holds;
}
