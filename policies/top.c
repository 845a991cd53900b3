/*
 * top_k. Cut the input into chunks, and call a chunk's first element in the order its winner. The
 * first k elements all lie in the k chunks whose winners come first. So one pass over the input
 * finds the winners, and only they and those k chunks are sorted. The work does not depend on the
 * values, and any order will do.
 */
#include "policies/host/host.h"
#include "policies/inputs.h"
#include "policies/operators.h"
#include "policies/sort.h"

/* Up to here one sort of everything is quicker than three small ones. */
enum { MOST_SORTED_WHOLE = 1 << 14, WARP = 32 };

typedef struct plan {
    kernel_name name;
    kernel_arguments whole; /**< As the job came. */
    kernel_input reader;
    size_t count, k;
    unsigned shift; /**< A chunk has 2^shift elements. */
    size_t chunks, candidates, index_size;
    top_sizes *sizes;
    void *keys, *chunk_numbers, *indices;
} plan;

/* Chunks of about sqrt(count / k) make the two sorts equal. */
static void choose_chunks(plan *p, size_t key_size) {
    size_t run = KERNEL_RUN(key_size);
    while (((size_t)1 << p->shift) < run || p->count >> p->shift > UINT32_MAX ||
           (p->count / p->k) >> (2 * p->shift) > 2) {
        p->shift++;
    }
    bool pays = p->count > MOST_SORTED_WHOLE && p->shift > 1 && p->k <= p->count >> (p->shift + 2);
    p->chunks = pays ? divide_up(p->count, (size_t)1 << p->shift) : 0;
    p->candidates = pays ? p->k << p->shift : p->count;
}

static weir_status take_scratch(job *j, plan *p, size_t key_size) {
    void *sizes = NULL;
    TRY(weir_call_scratch(&j->call, sizeof *p->sizes, &sizes));
    p->sizes = sizes;
    TRY(weir_call_scratch(&j->call, max_of(p->chunks, p->candidates) * key_size, &p->keys));
    TRY(weir_call_scratch(&j->call, p->chunks * sizeof(uint32_t), &p->chunk_numbers));
    return weir_call_scratch(&j->call, p->candidates * p->index_size, &p->indices);
}

static void prepare_step(job *j, const plan *p, int step, void *keys_out, void *indices_out) {
    j->readers[0] = p->reader;
    j->a = p->whole;
    j->a.value[0] = (unsigned)step;
    j->a.numbers[0] = p->k;
    j->a.numbers[1] = p->shift;
    j->a.numbers[2] = p->index_size;
    j->a.result = p->sizes;
    j->a.out[0] = keys_out;
    j->a.out[1] = indices_out;
}

static weir_status sort_scratch(job *j, sort_arrays s, size_t count,
                                const unsigned long long *bound) {
    forget_inputs(j);
    j->a.count = j->count = count;
    j->a.bound = bound;
    j->a.scratch = NULL;
    memset(j->a.numbers, 0, sizeof j->a.numbers);
    return weir_sort_words(j, &s, LAUNCH_EARLY);
}

/* Leaves the numbers of the k best chunks in rising order, so that ties stay in theirs. */
static weir_status choose_best_chunks(job *j, const plan *p, weir_element key) {
    size_t stretch = max_of((size_t)1 << p->shift,
                            (size_t)WARP * KERNEL_TOP_ROWS(key.size) * KERNEL_RUN(key.size));
    prepare_step(j, p, KERNEL_TOP_WINNERS, p->keys, p->chunk_numbers);
    TRY(weir_job_launch(j, &p->name, blocks_for(p->count, stretch * (KERNEL_THREADS / WARP)),
                        LAUNCH_EARLY));
    j->a.flags = 0; /* These two sorts' built-in orders are those of unsigned numbers. */
    key.type = is_custom(j) ? key.type : WEIR_UINT8 + (unsigned)__builtin_ctz(key.size);
    TRY(sort_scratch(j, (sort_arrays){p->keys, p->chunk_numbers, key, sizeof(uint32_t)}, p->chunks,
                     &p->sizes->chunks));
    const weir_op *order = j->ops[TESTS];
    weir_op ascending = WEIR_ASCENDING;
    j->ops[TESTS] = &ascending;
    weir_status status =
        sort_scratch(j, (sort_arrays){p->chunk_numbers, NULL, {sizeof(uint32_t), WEIR_UINT32}, 0},
                     p->k, &p->sizes->chosen);
    j->ops[TESTS] = order;
    return status;
}

static weir_status top(job *j) {
    weir_element key = element_of(j->in[0]);
    plan p = {{"top<$a,$f>", weir_spell_ordered(j, key), .f = spell_test(j, "order<$a>")},
              j->a,
              j->readers[0],
              j->count,
              min_of(j->a.numbers[0], j->count),
              .index_size = j->count <= UINT32_MAX ? 4 : 8};
    choose_chunks(&p, key.size);
    TRY(take_scratch(j, &p, key.size));
    TRY(p.chunks ? choose_best_chunks(j, &p, key) : WEIR_OK);

    prepare_step(j, &p, KERNEL_TOP_CANDIDATES, p.keys, p.indices);
    j->a.scratch = p.chunk_numbers;
    TRY(weir_job_launch(j, &p.name, blocks_for(p.candidates, KERNEL_THREADS), LAUNCH_EARLY));
    TRY(sort_scratch(j, (sort_arrays){p.keys, p.indices, key, j->out[1].name ? p.index_size : 0},
                     p.candidates, &p.sizes->candidates));

    prepare_step(j, &p, KERNEL_TOP_RESULTS, p.whole.out[0], p.whole.out[1]);
    j->a.scratch = p.keys;
    j->a.in[1] = p.indices;
    j->a.numbers[1] = element_of(j->out[1]).size;
    return weir_job_launch(j, &p.name, blocks_for(p.k, KERNEL_THREADS), LAUNCH_LAST);
}

weir_status weir_top_k_tagged(weir_policy policy, weir_array in, size_t count, size_t k,
                              weir_array out, weir_array indices, weir_op order) {
    k = min_of(k, count);
    job j = {.in = {range_of(in, count, "the input")},
             .out = {if_wanted(out, k, "the output"), if_wanted(indices, k, "the index array")},
             .count = k ? count : 0,
             .a.numbers = {k}};
    TRY(weir_use_inputs(&j));
    TRY(k ? weir_require_an_output(&j) : WEIR_OK);
    TRY(j.out[1].name ? weir_require_places(j.out[1], count - (count > 0)) : WEIR_OK);
    TRY(weir_widen(&j, 0, j.out[0]));
    TRY(weir_use_order(&j, &order, element_of(j.in[0])));
    return weir_job_run(&j, policy, weir_host_top, top);
}
