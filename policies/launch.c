/* A job's launches: their slots, their grids, and how a waiting call learns that they are done. */
#include <stddef.h>
#include <sys/random.h>

#include "policies/job.h"
#include "src/reclaim.h"

/* Beyond this, counting the blocks costs more than the stream wait that it would save. */
enum { MOST_COUNTED_BLOCKS = 768, BLOCKS_PER_MULTIPROCESSOR = 4 };

static_assert(offsetof(kernel_arguments, value) % 16 == 0, "a value may be a 16-byte word");

/* No two launches share one, and memory holds one by chance once in 2^63 times. */
static uint64_t next_stamp(void) {
    static thread_local uint64_t last;
    while (!last && getrandom(&last, sizeof last, 0) < 0) {
    }
    last += 2 * UINT64_C(0x9E3779B97F4A7C15);
    return last | 1;
}

static bool is_sanitized(int device) {
    static _Atomic enum { UNKNOWN, NO, YES } answer;
    if (answer == UNKNOWN) {
        answer = weir_driver.sanitized(device) ? YES : NO;
    }
    return answer == YES;
}

weir_status weir_job_clear(job *j, void *ptr, size_t bytes) {
    return j->call.rehearses_for ? WEIR_OK : weir_kernel_clear(ptr, bytes, j->call.policy.stream);
}

weir_status weir_job_slots(job *j, size_t blocks, size_t value_size) {
    if (blocks == 1) {
        return WEIR_OK;
    }
    size_t bytes = blocks * KERNEL_SLOT_BYTES(value_size);
    TRY(weir_call_scratch(&j->call, bytes, &j->a.scratch));
    j->a.stamp = next_stamp();
    /* A graph has the same stamp at each launch, and a sanitizer objects to reading first. */
    bool clears = j->call.identity.mode == STREAM_CAPTURING || is_sanitized(j->call.device);
    return clears ? weir_job_clear(j, j->a.scratch, bytes) : WEIR_OK;
}

size_t weir_job_resident_blocks(const job *j, size_t count, size_t tile) {
    return min_of(blocks_for(count, tile),
                  (size_t)weir_driver_facts[j->call.device].multiprocessors *
                      BLOCKS_PER_MULTIPROCESSOR);
}

weir_status weir_job_launch_function(job *j, const void *function, kernel_grid grid,
                                     launch_turn turn) {
    call *c = &j->call;
    if (c->rehearses_for) {
        return WEIR_OK;
    }
    bool posts_result = c->lease.result_bytes > 0;
    bool only_result =
        turn == LAUNCH_ONLY_FOR_RESULT && posts_result && !(j->a.flags & KERNEL_SYSTEM_FENCE);
    bool counts =
        c->waits && turn != LAUNCH_EARLY && !only_result && grid.blocks <= MOST_COUNTED_BLOCKS;
    if (!c->lease.words && (posts_result || counts)) {
        weir_status leased = WEIR_OK;
        WITH_RECLAIM(leased, c->device, weir_mailbox_lease(c->device, &c->lease));
        TRY(leased);
    }
    j->a.mailbox = c->lease.words;
    j->a.serial = c->lease.serial;
    j->a.ticket = (short)(counts ? c->lease.ticket : KERNEL_NO_TICKET);
    weir_status status = WEIR_OK;
    WITH_RECLAIM(status, c->device, weir_kernel_launch(function, grid, c->policy.stream, &j->a));
    TRY(status);
    c->queued = true;
    c->polls = counts || only_result;
    c->lease.expects_done = counts;
    return WEIR_OK;
}

static weir_status find(job *j, const kernel_name *name, found_kernel *found) {
    kernel_operators operators = {.inputs = {j->readers[0], j->readers[1]}};
    for (int i = 0; i < KERNEL_OPERATORS; i++) {
        bool is_used = i < 2 ? name->f || name->g : j->readers[i - 2].from != NULL;
        operators.at[i] = is_used && j->ops[i] ? j->ops[i]->definition : NULL;
    }
    if (j->call.rehearses_for) {
        *found = (found_kernel){.blocks_at_once = BLOCKS_PER_MULTIPROCESSOR};
        return weir_kernel_compile_ahead(name, &operators, j->call.rehearses_for);
    }
    weir_status status = WEIR_OK;
    WITH_RECLAIM(status, j->call.device, weir_kernel_find(name, &operators, j->call.device, found));
    return status;
}

weir_status weir_job_limit_to_resident(job *j, const kernel_name *name, size_t *blocks) {
    size_t multiprocessors = (size_t)weir_driver_facts[j->call.device].multiprocessors;
    if (*blocks > multiprocessors) {
        found_kernel found;
        TRY(find(j, name, &found));
        *blocks = min_of(*blocks, multiprocessors * max_of(found.blocks_at_once, 1));
    }
    return WEIR_OK;
}

weir_status weir_job_launch(job *j, const kernel_name *name, size_t blocks, launch_turn turn) {
    found_kernel found;
    TRY(find(j, name, &found));
    j->a.flags |= found.may_write ? KERNEL_SYSTEM_FENCE : 0;
    /* A waiting call's first launch has, as a rule, nothing before it. */
    bool overlaps = found.may_overlap && j->call.identity.mode == STREAM_PLAIN &&
                    (!j->call.waits || j->call.queued);
    return weir_job_launch_function(
        j, found.function, (kernel_grid){blocks, KERNEL_THREADS, .overlaps = overlaps}, turn);
}
