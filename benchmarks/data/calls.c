#include "benchmarks/data/calls.h"

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define EACH_TYPE(X, ...)          \
    X(UINT8, uint8_t, __VA_ARGS__) \
    X(INT16, int16_t, __VA_ARGS__) \
    X(INT32, int32_t, __VA_ARGS__) \
    X(INT64, int64_t, __VA_ARGS__) \
    X(FLOAT, float, __VA_ARGS__)   \
    X(DOUBLE, double, __VA_ARGS__)

#define AT_LEAST(tag, T, ...) \
    WEIR_OPERATOR(at_least_##T, bool, (T x), (T limit;), return x >= state->limit;)
EACH_TYPE(AT_LEAST)

/* The body sees the job as `a`, its count as `n`, and its arrays with their types. */
#define CASE(tag, T, ...)                                                                \
    case tag: {                                                                          \
        [[maybe_unused]] T *in = a->in, *out = a->out;                                   \
        [[maybe_unused]] T *values = a->values, *values_out = a->values_out;             \
        [[maybe_unused]] weir_op upper_half = WEIR_OP(at_least_##T, (T)(a->limit >> 1)); \
        __VA_ARGS__;                                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define BY_TYPE(...)                                  \
    [[maybe_unused]] size_t n = a->count;             \
    switch (a->type) { EACH_TYPE(CASE, __VA_ARGS__) } \
    return weir_fail(WEIR_INVALID_ARGUMENT, "no such type")

#define STEP(name, ...)                                \
    weir_status name(weir_policy p, const void *job) { \
        const arguments *a = job;                      \
        BY_TYPE(__VA_ARGS__);                          \
    }

/* The bytes that segmented_reduce touches, as a count of elements. */
static size_t as_many_bytes(const arguments *a, size_t element_size) {
    return (size_t)a->count + a->parts + ((a->parts + 1) * sizeof *a->indices / element_size);
}

// NOLINTBEGIN(readability-isolate-declaration,readability-function-size,clang-analyzer-deadcode.*)
// clang-format off
STEP(sort, return weir_sort(p, out, n, WEIR_ASCENDING))
STEP(sort_by_key, return weir_sort_by_key(p, out, a->indices_out, n, WEIR_ASCENDING))
STEP(merge, return weir_merge(p, in, n / 2, values, n / 2, out, WEIR_ASCENDING))
STEP(lower_bound, return weir_lower_bound(p, in, n, values, a->parts, a->indices_out, WEIR_ASCENDING))
STEP(top_k, return weir_top_k(p, in, n, a->parts, out, NULL, WEIR_DESCENDING))
STEP(top_k_indices, return weir_top_k(p, in, n, a->parts, out, a->indices_out, WEIR_DESCENDING))
STEP(unique, return weir_unique(p, in, n, out, WEIR_EQUAL, a->kept))
STEP(copy_if, return weir_copy_if(p, in, n, out, upper_half, a->kept))
STEP(remove_if, return weir_remove_if(p, out, n, out, upper_half, a->kept))
STEP(inclusive_scan, return weir_inclusive_scan(p, in, n, out, WEIR_PLUS))
STEP(reduce_by_key, return weir_reduce_by_key(p, in, values, n, out, values_out, WEIR_EQUAL, WEIR_PLUS, a->kept))
STEP(histogram, return weir_histogram(p, in, n, (size_t *)a->out, a->parts, 0, a->limit))
STEP(segmented_reduce, return weir_segmented_reduce(p, in, n, a->indices, a->parts, out, WEIR_PLUS, 0))
STEP(reduce_by_group, return weir_reduce_by_group(p, a->indices, in, n, out, a->parts, WEIR_PLUS, 0))
STEP(reduce_as_many_bytes, return weir_reduce_into(p, in, as_many_bytes(a, sizeof *in), WEIR_PLUS, 0, values_out))

STEP(restore, return weir_copy(p, in, n, out))
STEP(sort_input, return weir_sort(p, in, n, WEIR_ASCENDING))
STEP(sort_halves, TRY(weir_sort(p, in, n / 2, WEIR_ASCENDING));
                  return weir_sort(p, values, n / 2, WEIR_ASCENDING))
STEP(sort_top, return weir_sort(p, out, a->parts, WEIR_DESCENDING))
STEP(gather_top, return weir_gather(p, in, a->indices_out, a->parts, values_out))
STEP(gather_and_sort_top, TRY(gather_top(p, a)); TRY(sort_top(p, a));
                          return weir_sort(p, values_out, a->parts, WEIR_DESCENDING))
// clang-format on

weir_status generate(weir_policy policy, number type, void *array, int count, weir_op generator) {
    const arguments *a = &(arguments){.type = type, .count = count, .out = array};
    BY_TYPE(return weir_tabulate(policy, out, n, generator));
}
// NOLINTEND(readability-isolate-declaration,readability-function-size,clang-analyzer-deadcode.*)

WEIR_OPERATOR(narrow, int, (size_t count), (), return (int)count;)

weir_status narrow_counts(weir_policy p, const void *job) {
    const arguments *a = job;
    return weir_transform(p, (size_t *)a->out, a->parts, a->indices_out, WEIR_OP(narrow));
}
