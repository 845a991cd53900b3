/* weir's side of each whole program. jobs.h has the type of each one's job. */
#ifndef WEIR_BENCHMARKS_WHOLE_PROGRAMS_H
#define WEIR_BENCHMARKS_WHOLE_PROGRAMS_H

#include "benchmarks/race.h"
#include "benchmarks/whole/jobs.h"

/* These take a query. */
step q1, q6, sort_join, fused_sort_join, hash_join;
/* These take a linear_system. */
step cg_by_segments, cg_by_rows;
/* This takes a clustering. */
step kmeans;

/** The same policy, for calls that need not wait. */
static inline weir_policy nosync(weir_policy policy) {
    return weir_exec_policy_nosync(policy.stream, policy.resource);
}

#endif
