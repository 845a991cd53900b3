/** A job's inputs that are no plain arrays: computed ones, and those that become a wider type. */
#ifndef WEIR_POLICIES_INPUTS_H
#define WEIR_POLICIES_INPUTS_H

#include "policies/job.h"

/** Checks the operators of computed inputs. Their element types are known only after this. */
weir_status weir_use_inputs(job *j);

/** Requires that `out` holds every value of an input, which is then read in the type of `out`. */
weir_status weir_widen(job *j, int input, job_range out);

/**
 * Whether an operator reads or writes memory by an index that the kernel gives it. It then does
 * better with one element at a time than with a run of them.
 */
bool weir_goes_singly(const job *j);

/** The type in which a kernel moves the first input's elements, if they are no plain array. */
const char *weir_spell_moved(const job *j);

static inline bool is_plain(job_range range) {
    return !range.computed && !range.as.size;
}

/** For later launches, which read the job's scratch memory and not its inputs. */
static inline void forget_inputs(job *j) {
    memset(j->readers, 0, sizeof j->readers);
}

#endif
