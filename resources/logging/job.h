/**
 * The job that this process is a part of. Workers of one job all get the same path for their logs,
 * and must not overwrite each other, even in turn. A later run of the job must.
 */
#ifndef WEIR_RESOURCES_LOGGING_JOB_H
#define WEIR_RESOURCES_LOGGING_JOB_H

#include <stdint.h>

/**
 * A time since 1970. Whatever another process of this job has written is newer, and what earlier
 * runs wrote is not. UINT64_MAX if this process is the job's first.
 */
uint64_t weir_job_start_ns(void);

#endif
