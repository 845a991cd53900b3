/**
 * The algorithms on the host back end. An element's size and an operator's function are known only
 * at run time here, so these are plain loops. They are for running without a GPU, not for speed.
 */
#ifndef WEIR_POLICIES_HOST_H
#define WEIR_POLICIES_HOST_H

#include "policies/job.h"

job_step weir_host_sequence, weir_host_fill, weir_host_transform, weir_host_copy,
    weir_host_gather_or_scatter, weir_host_reverse;
job_step weir_host_fold, weir_host_tally, weir_host_find, weir_host_extreme, weir_host_span,
    weir_host_segmented, weir_host_grouped, weir_host_histogram;
job_step weir_host_scan, weir_host_scan_by_key, weir_host_reduce_by_key, weir_host_select;
job_step weir_host_sort, weir_host_merge, weir_host_search, weir_host_top;

#endif
