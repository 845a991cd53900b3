#include "policies/host/total.h"

static unsigned digit(uint64_t count, int level) {
    return count >> (level * TOTAL_DIGIT_BITS) & ((1U << TOTAL_DIGIT_BITS) - 1);
}

static item level_of(const running_total *t, int level) {
    return (item){&t->levels[level], t->element};
}

static void append(const running_total *t, item sum, bool is_empty, item next) {
    if (is_empty) {
        weir_item_assign(sum, next);
    } else {
        item_combine(t->job, sum, next);
    }
}

void weir_total_add(running_total *t, item next) {
    uint64_t before = t->count++;
    append(t, level_of(t, 0), !digit(before, 0), next);
    if (digit(t->count, 0)) {
        return;
    }
    for (int level = 1; level < TOTAL_LEVELS && !digit(t->count, level - 1); level++) {
        append(t, level_of(t, level), !digit(before, level), level_of(t, level - 1));
    }
    bool is_empty = true;
    for (int level = TOTAL_LEVELS - 1; level > 0; level--) {
        if (digit(t->count, level)) {
            append(t, (item){&t->upper, t->element}, is_empty, level_of(t, level));
            is_empty = false;
        }
    }
}

void weir_total_get(const running_total *t, item out) {
    item_room room;
    item all = {&room, t->element};
    bool has_upper = t->count >> TOTAL_DIGIT_BITS;
    if (has_upper) {
        weir_item_assign(all, (item){&t->upper, t->element});
    }
    if (digit(t->count, 0)) {
        append(t, all, !has_upper, level_of(t, 0));
    }
    weir_item_assign(out, all);
}
