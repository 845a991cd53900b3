#include "benchmarks/race.h"

#include <math.h>

#include "benchmarks/turns.h"
#include "examples/check.h"

static constexpr size_t POOL_BYTES = (size_t)3 << 30;
static constexpr size_t MOST_SIDES = 8;
static constexpr size_t OUTPUTS = sizeof((race){}.outputs) / sizeof(output);

static char **words;
static bool on_gpu, failed;
/* For the benchmark's own memory; for weir's scratch; and for that scratch, counted. */
static weir_policy own, pooled, counted;

weir_policy races_open(int argc, char **argv) {
    weir_backend backend = WEIR_BACKEND_CUDA;
    weir_stream stream = nullptr;
    weir_resource *pool = nullptr;
    weir_resource *statistics = nullptr;
    words = argc > 1 ? argv + 1 : nullptr;
    check(weir_get_backend(&backend));
    on_gpu = backend == WEIR_BACKEND_CUDA;
    check(weir_stream_create(&stream));
    check(weir_pool_create(nullptr, &(weir_pool_options){.initial_bytes = on_gpu ? POOL_BYTES : 0},
                           &pool));
    check(weir_statistics_create(pool, nullptr, &statistics));
    own = weir_exec_policy(stream, nullptr);
    pooled = weir_exec_policy(stream, pool);
    counted = weir_exec_policy(stream, statistics);
    const char *error = on_gpu ? peers_open(stream, POOL_BYTES) : nullptr;
    check(error ? weir_fail(WEIR_DRIVER_ERROR, "%s", error) : WEIR_OK);
    return own;
}

void *races_pinned(size_t bytes) {
    weir_resource *pinned = nullptr;
    void *block = nullptr;
    check(weir_pinned_create(nullptr, &pinned));
    check(weir_alloc_sync(pinned, bytes, &block));
    return block;
}

int races_status(void) {
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A step with all that it needs to be a task. */
typedef struct bound_step {
    step *run;
    weir_policy policy;
    const void *job;
} bound_step;

static const char *run_step(const void *argument) {
    const bound_step *bound = argument;
    return !bound->run || bound->run(bound->policy, bound->job) == WEIR_OK ? nullptr
                                                                           : weir_last_error();
}

/* What is known of each side of one race. Side 0 is weir's. */
typedef struct results {
    size_t count;
    side sides[MOST_SIDES];
    struct {
        const char *name, *mismatch;
        double first;
        size_t scratch;
    } of[MOST_SIDES];
    /* A copy of what weir gave. */
    uint8_t *expected[OUTPUTS];
    size_t kept;
} results;

static size_t add_side(results *found, const char *name, task call) {
    found->of[found->count].name = name;
    found->sides[found->count].call = call;
    return found->count++;
}

/* A failure of the work around a side's call counts as that side's. */
static void blame(side *blamed, weir_status status) {
    if (status != WEIR_OK && !*blamed->error) {
        snprintf(blamed->error, sizeof blamed->error, "%s", weir_last_error());
    }
}

static size_t bytes_of(output out) {
    return out.count * out.element_size;
}

/* So that no side passes on what the one before it wrote. */
static weir_status spoil_outputs(const race *r) {
    for (size_t i = 0; i < OUTPUTS && r->outputs[i].data; i++) {
        TRY(weir_fill(own, (uint8_t *)r->outputs[i].data, bytes_of(r->outputs[i]), 1));
    }
    if (r->kept) {
        *r->kept = SIZE_MAX;
    }
    return WEIR_OK;
}

static weir_status keep_outputs(const race *r, results *found) {
    TRY(r->tidy_ours ? r->tidy_ours(own, r->job) : WEIR_OK);
    found->kept = r->kept ? *r->kept : SIZE_MAX;
    for (size_t i = 0; i < OUTPUTS && r->outputs[i].data; i++) {
        size_t bytes = bytes_of(r->outputs[i]);
        TRY(weir_new(own, &found->expected[i], bytes));
        TRY(weir_copy(own, (uint8_t *)r->outputs[i].data, bytes, found->expected[i]));
    }
    return WEIR_OK;
}

WEIR_OPERATOR(close_to, bool, (double a, double b), (double tolerance;),
              return fabs(a - b) <= state->tolerance * fabs(b);)

// NOLINTNEXTLINE(readability-non-const-parameter): weir_equal writes to `same`.
static weir_status matches(output out, const void *expected, bool *same) {
    if (out.tolerance == 0) {
        return weir_equal(own, (uint8_t *)out.data, (const uint8_t *)expected, bytes_of(out),
                          WEIR_EQUAL, same);
    }
    weir_op close = WEIR_OP(close_to, out.tolerance);
    if (out.element_size == sizeof(float)) {
        return weir_equal(own, (const float *)expected, (float *)out.data, out.count, close, same);
    }
    return weir_equal(own, (const double *)expected, (double *)out.data, out.count, close, same);
}

static weir_status compare_outputs(const race *r, const results *found, const char **mismatch) {
    TRY(r->tidy_theirs ? r->tidy_theirs(own, r->job) : WEIR_OK);
    if (r->kept && *r->kept != found->kept) {
        *mismatch = "its count differs from weir's";
    }
    for (size_t i = 0; i < OUTPUTS && r->outputs[i].data && !*mismatch; i++) {
        output written = r->outputs[i];
        written.count = found->kept < written.count ? found->kept : written.count;
        bool same = false;
        TRY(matches(written, found->expected[i], &same));
        if (!same) {
            *mismatch = i ? "its second output differs from weir's" : "it differs from weir";
        }
    }
    return WEIR_OK;
}

/* Each side's first call is the one whose scratch is counted, and whose results are compared. */
static void run_ours_first(const race *r, results *found, task prepare) {
    side *ours = &found->sides[0];
    weir_counts counts = {};
    blame(ours, spoil_outputs(r));
    check(weir_statistics_push(counted.resource, r->call));
    found->of[0].first = time_call(ours, prepare);
    check(weir_statistics_pop(counted.resource, &counts));
    found->of[0].scratch = counts.peak_bytes;
    blame(ours, *ours->error ? WEIR_OK : keep_outputs(r, found));
}

static void run_peer_first(const race *r, results *found, size_t index, task prepare) {
    side *theirs = &found->sides[index];
    blame(theirs, spoil_outputs(r));
    peers_start_counting();
    found->of[index].first = time_call(theirs, prepare);
    found->of[index].scratch = peers_stop_counting();
    if (!*theirs->error && !*found->sides[0].error) {
        blame(theirs, compare_outputs(r, found, &found->of[index].mismatch));
    }
}

static void print_error(const char *error) {
    printf(", \"error\": \"");
    for (const char *c = error; *c; c++) {
        putchar(*c == '"' || *c == '\\' || (signed char)*c < ' ' ? ' ' : *c);
    }
    printf("\"");
}

static void report(const race *r, const char *title, const results *found) {
    printf("{\"call\": \"%s\", \"type\": \"%s\", \"data\": \"%s\", \"count\": %zu, \"sides\": {",
           r->call, r->type, r->data, r->count);
    for (size_t i = 0; i < found->count; i++) {
        printf("%s\"%s\": {\"first\": %.2f, \"scratch\": %zu, \"us\": ", i ? ", " : "",
               found->of[i].name, found->of[i].first, found->of[i].scratch);
        print_samples(&found->sides[i]);
        const char *error = *found->sides[i].error ? found->sides[i].error : found->of[i].mismatch;
        if (error) {
            failed = true;
            print_error(error);
            fprintf(stderr, "%s, %s: %s\n", title, found->of[i].name, error);
        }
        printf("}");
    }
    printf("}}\n");
    fflush(stdout);
}

static bool is_wanted(const char *title) {
    for (char **word = words; word && *word; word++) {
        if (strstr(title, *word)) {
            return true;
        }
    }
    return !words;
}

void race_run(const race *r) {
    char title[200];
    snprintf(title, sizeof title, "%s %s %s (%zu)", r->call, r->type, r->data, r->count);
    if (!is_wanted(title)) {
        return;
    }
    results found = {};
    bound_step ours = {r->ours, counted, r->job};
    bound_step plain_reduce = {r->plain_reduce, pooled, r->job};
    task prepare = {run_step, &(bound_step){r->prepare, own, r->job}};
    add_side(&found, "weir", (task){run_step, &ours});
    blame(&found.sides[0], r->make_data ? r->make_data(own, r->job) : WEIR_OK);
    if (*found.sides[0].error) {
        report(r, title, &found);
        return;
    }

    run_ours_first(r, &found, prepare);
    for (const peer *other = r->peers; on_gpu && other->name; other++) {
        run_peer_first(r, &found, add_side(&found, other->name, (task){other->run, r->job}),
                       prepare);
    }
    if (r->plain_reduce) {
        size_t index = add_side(&found, "plain reduce", (task){run_step, &plain_reduce});
        found.of[index].first = time_call(&found.sides[index], prepare);
    }
    for (size_t i = 0; i < OUTPUTS && found.expected[i]; i++) {
        blame(&found.sides[0], weir_delete(own, found.expected[i], bytes_of(r->outputs[i])));
    }

    ours.policy = pooled;
    take_turns(found.sides, found.count, prepare);
    report(r, title, &found);
}
