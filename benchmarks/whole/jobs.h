/* What each whole program is given, by weir's side and by the peers alike. */
#ifndef WEIR_BENCHMARKS_WHOLE_JOBS_H
#define WEIR_BENCHMARKS_WHOLE_JOBS_H

#include <stdint.h>

#include "benchmarks/peers/peer.h"

/* A struct that weir's operators see, and that needs no header of weir's in the peers' C++. */
#ifdef __cplusplus
#define SHARED_STRUCT(name, ...) \
    struct name {                \
        __VA_ARGS__              \
    };
extern "C" {
#else
#include <weir/operators.h>
#define SHARED_STRUCT WEIR_STRUCT
#endif

/* Macros, because operators see those. Dates are days from the start of 1992. */
#define Q1_LAST_DAY 2436
#define Q1_GROUPS 6
#define Q6_FIRST_DAY 731
#define Q6_END_DAY 1096
#define JOIN_END_DAY 1200
#define EMPTY_SLOT (-1)
#define FIRST_SLOT(key, bits) ((uint32_t)(key) * 0x85EBCA6BU >> (32 - (bits)))
#define CG_ITERATIONS 20
#define CLUSTERS 16
#define KMEANS_ITERATIONS 10

/* The columns of two tables of TPC-H. */
SHARED_STRUCT(line_items, int *order_key, *ship_date; double *quantity, *price, *discount, *tax;
              uint8_t *return_flag, *line_status;)
SHARED_STRUCT(orders, int *key, *date;)
SHARED_STRUCT(q1_sums, double quantity, price, discounted, charge, discount, rows;)

typedef struct query {
    line_items items;
    orders placed;
    int item_count, order_count;
    int slot_bits; /**< A hash table of 2^slot_bits slots has room for every order. */
    /** The results, in pinned memory: Q1's groups, or else one revenue. */
    q1_sums *groups;
    double *revenue;
} query;

/* A sparse matrix in compressed rows. */
SHARED_STRUCT(csr, int *offsets, *columns; double *values;)

/** A x = b, where x starts at 0. */
typedef struct linear_system {
    csr a;
    int rows, nonzeros;
    double *b, *x;
} linear_system;

SHARED_STRUCT(point, alignas(16) float x; float y, z, w;)
SHARED_STRUCT(point_sums, double x, y, z, w, points;)

/** The centres start as the first points. One that loses all its points stays where it is. */
typedef struct clustering {
    point *points, *centres;
    int count;
} clustering;

extern const peer q1_peers[], q6_peers[], sort_join_peers[], fused_sort_join_peers[],
    hash_join_peers[], cg_peers[], kmeans_peers[];

#ifdef __cplusplus
}
#endif

#endif
