/**
 * A job is one algorithm call as data: its arrays, operators and result. weir_job_run() checks all
 * that, hands the job to the host's or the device's code, and delivers the result.
 */
#ifndef WEIR_POLICIES_JOB_H
#define WEIR_POLICIES_JOB_H

#include <weir/algorithms.h>

#include "kernels/kernels.h"
#include "policies/call.h"
#include "policies/scalar.h"
#include "src/numbers.h"

typedef struct job_range {
    weir_array array;
    size_t count;            /**< How many elements there are at least. */
    const char *name;        /**< Like "the input". NULL if the call has no such array. */
    const weir_op *computed; /**< What gives an input's elements, in place of an array. */
    weir_element as;         /**< The wider type that an input is read in, if any. */
} job_range;

/** For `in_place`: this output may be this input. */
#define MAY_BE(output, input) (1U << ((2 * (output)) + (input)))

typedef struct job {
    job_range in[2], out[2];
    unsigned in_place;
    size_t count; /**< The count that a bound applies to. On the host it has been applied. */
    bool runs_when_empty;
    const weir_op *ops[KERNEL_OPERATORS];
    kernel_input readers[2]; /**< For inputs that are no plain arrays. */
    job_range result;
    weir_place place;
    /** What kernels get. The host's code reads `value`, `numbers`, `flags` and `result` too. */
    alignas(16) kernel_arguments a;
    call call;
} job;

typedef weir_status job_step(job *j);

weir_status weir_job_run(job *j, weir_policy policy, job_step *on_host, job_step *on_device);

__extension__ typedef unsigned __int128 wide_product;

#define SIZE_ELEMENT ((weir_element){sizeof(size_t), WEIR_UINT64})

static inline job_range range_of(weir_array array, size_t count, const char *name) {
    return (job_range){.array = array, .count = count, .name = name};
}

static inline job_range size_result(const size_t *result) {
    return range_of((weir_array){result, SIZE_ELEMENT}, 1, "the place for the result");
}

static inline job_range if_present(weir_array array, size_t count, const char *name) {
    return range_of(array, count, array.element.size ? name : NULL);
}

/** For one of several outputs. */
static inline job_range if_wanted(weir_array array, size_t count, const char *name) {
    return range_of(array, count, array.data ? name : NULL);
}

/** The element as the algorithm sees it. */
static inline weir_element element_of(job_range range) {
    return range.as.size ? range.as : range.array.element;
}

static inline bool is_custom(const job *j) {
    return (j->ops[0] && j->ops[0]->definition) || (j->ops[1] && j->ops[1]->definition);
}

weir_status weir_require_same(job_range one, job_range other);
weir_status weir_require_indices(job_range range);
weir_status weir_require_numbers(job_range range);
/** Requires indices that hold `highest`. */
weir_status weir_require_places(job_range range, size_t highest);
/** Requires the input's own type, or one that holds all its values. */
weir_status weir_require_holds(job_range out, job_range in);
/** Requires that not all outputs are unwanted. */
weir_status weir_require_an_output(const job *j);

/** Compiles the job's kernels ahead, if WEIR_COMPILE_FOR asks for that. */
weir_status weir_job_rehearse(const job *j, job_step *on_device);

/* launch.c: the device's side. */

/** The last launch of a job is the one whose end a waiting call looks for. */
typedef enum launch_turn { LAUNCH_EARLY, LAUNCH_LAST, LAUNCH_ONLY_FOR_RESULT } launch_turn;

weir_status weir_job_launch(job *j, const kernel_name *name, size_t blocks, launch_turn turn);
weir_status weir_job_launch_function(job *j, const void *function, kernel_grid grid,
                                     launch_turn turn);

weir_status weir_job_clear(job *j, void *ptr, size_t bytes);

/** Gives each block of the next launch a slot for a value of this size. */
weir_status weir_job_slots(job *j, size_t blocks, size_t value_size);

/** Room for a value and then a count or an index, with the two padded to the value's alignment. */
static inline size_t size_with_count(uint32_t value_size, size_t count_size) {
    return round_up(value_size, count_size) + max_of(value_size & -value_size, count_size);
}

/** At least one block. */
static inline size_t blocks_for(size_t count, size_t per_block) {
    return max_of(divide_up(count, per_block), 1);
}

/** The grid of a kernel in which a block takes many tiles. It fills an empty card once. */
size_t weir_job_resident_blocks(const job *j, size_t count, size_t tile);
/** Lowers `*blocks` to how many blocks of this very kernel the card holds at once. */
weir_status weir_job_limit_to_resident(job *j, const kernel_name *name, size_t *blocks);

/* making.c and moving.c: steps that other algorithms borrow. They keep the job's count and bound.
 */

/** The widest word, up to 16 bytes, that divides an element and both addresses. */
size_t weir_word_size(size_t element_size, const void *one, const void *other);
/** Launches a map or a map_singly, whichever suits. `name` lacks its pattern and its `n`. */
weir_status weir_job_map(job *j, kernel_name name, size_t widest, launch_turn turn);
/** Writes to out[0], from the start and the step in `value`. */
weir_status weir_job_sequence(job *j, weir_element e, launch_turn turn);
weir_status weir_job_copy(job *j, const void *in, void *out, size_t element_size, launch_turn turn);
weir_status weir_job_gather(job *j, const void *in, weir_array indices, void *out,
                            size_t element_size, launch_turn turn);

#endif
