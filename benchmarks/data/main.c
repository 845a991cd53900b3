/*
 * bench_data [WORD]...
 * Single calls on data of many kinds, beside Thrust's and CUB's. This file lists the cases. race.h
 * says what is printed, and what the words do.
 */
#include "benchmarks/data/calls.h"
#include "benchmarks/data/generators.h"
#include "examples/check.h"

static constexpr int SMALL = 1'000'000;
static constexpr int LARGE = 64'000'000;
/* Thrust's atomics on one address would take seconds at the large size. */
static constexpr int LARGE_FOR_GROUPS = 16'000'000;
static constexpr int LARGE_FOR_TOP_K = 100'000'000;
static constexpr int TOP_K = 1000;
static constexpr int BINS = 128;
/* CUB's scan adds the totals of thousands of tiles one after another. */
static constexpr double FLOAT_SCAN_TOLERANCE = 2e-3;

static const struct {
    const char *name;
    size_t size;
    int bits; /* Data of this type is below 2^bits, unless a case says otherwise. */
} TYPES[] = {
    [UINT8] = {"uint8", 1, 8},  [INT16] = {"int16", 2, 15}, [INT32] = {"int32", 4, 31},
    [INT64] = {"int64", 8, 63}, [FLOAT] = {"float", 4, 31}, [DOUBLE] = {"double", 8, 53},
};
static const char *const SPREADS[] = {
    [RANDOM] = "random", [SKEWED] = "skewed", [SORTED] = "sorted", [CONSTANT] = "constant"};

/* The job of every race here. The calls see only its first member. */
typedef struct trial {
    arguments a;
    spread kind;
} trial;

/* A trial with nothing but its arrays, which all cases share. */
static trial blank;

static trial trial_of(number type, int count, spread kind) {
    trial t = blank;
    t.a.type = type;
    t.a.count = count;
    t.a.limit = (uint64_t)1 << TYPES[type].bits;
    t.kind = kind;
    return t;
}

/* Fills in the names of a race, and runs it. */
static void run(const trial *t, race r) {
    r.job = t;
    r.type = TYPES[t->a.type].name;
    r.data = r.data ? r.data : SPREADS[t->kind];
    r.count = t->a.count;
    race_run(&r);
}

static output typed(const trial *t, void *data, int count) {
    return (output){data, count, TYPES[t->a.type].size, 0};
}

static output indices_out(const trial *t, int count) {
    return (output){t->a.indices_out, count, sizeof(int), 0};
}

static weir_status make_input(weir_policy p, const void *job) {
    const trial *t = job;
    const arguments *a = &t->a;
    return generate(p, a->type, a->in, a->count, numbers(t->kind, a->limit, a->count, 1));
}

static weir_status make_keys_and_values(weir_policy p, const void *job) {
    const arguments *a = job;
    TRY(make_input(p, job));
    return generate(p, a->type, a->values, a->count, small_numbers());
}

static weir_status make_haystack_and_needles(weir_policy p, const void *job) {
    const trial *t = job;
    const arguments *a = &t->a;
    TRY(make_input(p, job));
    TRY(sort_input(p, job));
    return generate(p, a->type, a->values, a->parts, numbers(t->kind, a->limit, a->parts, 2));
}

static weir_status make_halves(weir_policy p, const void *job) {
    const trial *t = job;
    const arguments *a = &t->a;
    int half = a->count / 2;
    TRY(generate(p, a->type, a->in, half, numbers(t->kind, a->limit, half, 1)));
    TRY(generate(p, a->type, a->values, half, numbers(t->kind, a->limit, half, 2)));
    return sort_halves(p, job);
}

static weir_status restore_pairs(weir_policy p, const void *job) {
    const arguments *a = job;
    TRY(restore(p, job));
    return weir_sequence(p, a->indices_out, a->count, 0, 1);
}

static void race_sorts(const trial *t, const char *data) {
    output keys = typed(t, t->a.out, t->a.count);
    run(t, (race){"sort", .data = data, .ours = sort, .peers = sort_peers, .outputs = {keys},
                  .make_data = make_input, .prepare = restore});
    run(t, (race){"sort_by_key", .data = data, .ours = sort_by_key, .peers = sort_by_key_peers,
                  .outputs = {keys, indices_out(t, t->a.count)}, .make_data = make_input,
                  .prepare = restore_pairs});
}

static void race_usual_calls(trial t) {
    const arguments *a = &t.a;
    output out = typed(&t, a->out, a->count);
    race_sorts(&t, nullptr);
    run(&t, (race){"unique", .ours = unique, .peers = unique_peers, .outputs = {out},
                   .kept = a->kept, .make_data = make_input});
    run(&t, (race){"copy_if", .ours = copy_if, .peers = copy_if_peers, .outputs = {out},
                   .kept = a->kept, .make_data = make_input});
    run(&t, (race){"remove_if", .ours = remove_if, .peers = remove_if_peers, .outputs = {out},
                   .kept = a->kept, .make_data = make_input, .prepare = restore});
    run(&t, (race){"reduce_by_key", .ours = reduce_by_key, .peers = reduce_by_key_peers,
                   .outputs = {out, typed(&t, a->values_out, a->count)}, .kept = a->kept,
                   .make_data = make_keys_and_values});
    run(&t, (race){"merge", .ours = merge, .peers = merge_peers, .outputs = {out},
                   .make_data = make_halves});

    out.tolerance = a->type == FLOAT ? FLOAT_SCAN_TOLERANCE : 0;
    run(&t, (race){"inclusive_scan", .ours = inclusive_scan, .peers = inclusive_scan_peers,
                   .outputs = {out}, .make_data = make_input});

    t.a.parts = a->count / 4;
    run(&t, (race){"lower_bound", .ours = lower_bound, .peers = lower_bound_peers,
                   .outputs = {indices_out(&t, a->parts)}, .make_data = make_haystack_and_needles});

    /* With powers of two, no side rounds the edge of a bin. */
    t.a.parts = BINS;
    t.a.limit = 1 << 14;
    run(&t, (race){"histogram", .ours = histogram, .peers = histogram_peers,
                   .outputs = {indices_out(&t, BINS)}, .make_data = make_input,
                   .tidy_ours = narrow_counts});
}

/* Equal elements may come with any of their indices, so what those point to is compared. */
static void race_top_k(trial t) {
    t.a.parts = TOP_K;
    output top = typed(&t, t.a.out, TOP_K);
    run(&t, (race){"top_k", .ours = top_k, .peers = top_k_peers, .outputs = {top},
                   .make_data = make_input, .tidy_theirs = sort_top});
    run(&t, (race){"top_k with indices", .ours = top_k_indices, .peers = top_k_indices_peers,
                   .outputs = {top, typed(&t, t.a.values_out, TOP_K)}, .make_data = make_input,
                   .tidy_ours = gather_top, .tidy_theirs = gather_and_sort_top});
}

static weir_status make_groups(weir_policy p, const void *job) {
    const trial *t = job;
    const arguments *a = &t->a;
    TRY(generate(p, INT32, a->indices, a->count, numbers(t->kind, a->parts, a->count, 1)));
    return generate(p, a->type, a->in, a->count, small_numbers());
}

static void race_groups(trial t) {
    static const struct {
        const char *call;
        int groups;
    } cases[] = {{"reduce_by_group, 6 groups", 6},
                 {"reduce_by_group, 1,000 groups", 1000},
                 {"reduce_by_group, 1 M groups", 1'000'000}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        t.a.parts = cases[i].groups;
        run(&t, (race){cases[i].call, .ours = reduce_by_group, .peers = reduce_by_group_peers,
                       .outputs = {typed(&t, t.a.out, t.a.parts)}, .make_data = make_groups});
    }
}

static void race_segments(weir_policy p, int count) {
    static const number types[] = {UINT8, INT32, DOUBLE};
    int *offsets = malloc((count + 1) * sizeof *offsets);
    check(offsets ? WEIR_OK : weir_fail(WEIR_OUT_OF_MEMORY, "no host memory for offsets"));
    for (const shape *of = SHAPES; of->name; of++) {
        int segments = make_offsets(of, count, offsets);
        check(weir_copy(p, offsets, segments + 1, blank.a.indices));
        for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
            trial t = trial_of(types[i], count, RANDOM);
            t.a.parts = segments;
            t.a.limit = 16; /* Every total is then exact. */
            run(&t,
                (race){"segmented_reduce", .data = of->name, .ours = segmented_reduce,
                       .peers = segmented_reduce_peers, .outputs = {typed(&t, t.a.out, segments)},
                       .make_data = make_input, .plain_reduce = reduce_as_many_bytes});
        }
    }
    free(offsets);
}

static void race_size(weir_policy p, int count, int count_for_groups, int count_for_top_k) {
    race_segments(p, count);
    trial small_keys = trial_of(INT64, count, RANDOM);
    small_keys.a.limit = 1 << 16;
    race_sorts(&small_keys, "below 2^16");
    for (spread kind = RANDOM; kind <= CONSTANT; kind++) {
        race_usual_calls(trial_of(INT16, count, kind));
        race_usual_calls(trial_of(INT64, count, kind));
        race_usual_calls(trial_of(FLOAT, count, kind));
        race_top_k(trial_of(INT64, count_for_top_k, kind));
        race_top_k(trial_of(FLOAT, count_for_top_k, kind));
        if (kind != SORTED) {
            race_groups(trial_of(INT32, count_for_groups, kind));
            race_groups(trial_of(FLOAT, count_for_groups, kind));
        }
    }
}

int main(int argc, char **argv) {
    weir_policy p = races_open(argc, argv);
    arguments *a = &blank.a;
    /* `in` is longest for the plain reduce beside segments of one double each. */
    size_t bytes = LARGE * sizeof(double);
    check(weir_alloc(p.resource, 3 * bytes, p.stream, &a->in));
    check(weir_alloc(p.resource, bytes, p.stream, &a->out));
    check(weir_alloc(p.resource, bytes, p.stream, &a->values));
    check(weir_alloc(p.resource, bytes, p.stream, &a->values_out));
    check(weir_new(p, &a->indices, LARGE + 1));
    check(weir_new(p, &a->indices_out, LARGE));
    a->kept = races_pinned(sizeof *a->kept);
    race_size(p, SMALL, SMALL, SMALL);
    race_size(p, LARGE, LARGE_FOR_GROUPS, LARGE_FOR_TOP_K);
    return races_status();
}
