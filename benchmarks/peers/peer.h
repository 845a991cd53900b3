/* What a benchmark in C sees of Thrust and CUB. */
#ifndef WEIR_BENCHMARKS_PEERS_PEER_H
#define WEIR_BENCHMARKS_PEERS_PEER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One way to do a job. A list of them ends with a NULL name. */
typedef struct peer {
    const char *name;
    /** Returns when the job is done: NULL, or why it failed. */
    const char *(*run)(const void *job);
} peer;

struct CUstream_st;

/** Gives the peers their stream, and an RMM pool for scratch. Returns NULL, or why it failed. */
const char *peers_open(struct CUstream_st *stream, size_t pool_bytes);

/** Counts the peers' scratch from the first call to the second, which returns the peak bytes. */
void peers_start_counting(void);
size_t peers_stop_counting(void);

#ifdef __cplusplus
}
#endif

#endif
