/* What each single call is given, by weir's side and by the peers alike. */
#ifndef WEIR_BENCHMARKS_DATA_ARGUMENTS_H
#define WEIR_BENCHMARKS_DATA_ARGUMENTS_H

#include <stdint.h>

#include "benchmarks/peers/peer.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum number { UINT8, INT16, INT32, INT64, FLOAT, DOUBLE } number;

/** The arrays are device memory. Those that are `void *` have elements of `type`. */
typedef struct arguments {
    number type;
    int count;
    /** How many segments, groups, bins or values to look for; or the k of top_k. */
    int parts;
    /** The elements of `in` are from 0 up to this. Selections test for its upper half. */
    uint64_t limit;
    /** A call that works in place finds a copy of `in` at `out`. */
    void *in, *out;
    /** The values of reduce_by_key and their totals, or what lower_bound looks for. */
    void *values, *values_out;
    /** Offsets of segments, or keys of groups. */
    int *indices;
    /** The values of sort_by_key, or the places that lower_bound and top_k find. */
    int *indices_out;
    /** In pinned memory: how many elements a selection, or reduce_by_key, gave. */
    size_t *kept;
} arguments;

extern const peer sort_peers[], sort_by_key_peers[], merge_peers[], lower_bound_peers[],
    top_k_peers[], top_k_indices_peers[], unique_peers[], copy_if_peers[], remove_if_peers[],
    inclusive_scan_peers[], reduce_by_key_peers[], histogram_peers[], segmented_reduce_peers[],
    reduce_by_group_peers[];

#ifdef __cplusplus
}
#endif

#endif
