/** The file that an adaptor's `report_path` names. Valid, and silent, when zeroed. */
#ifndef WEIR_RESOURCES_REPORT_H
#define WEIR_RESOURCES_REPORT_H

#include <stdio.h>

#include "resources/adaptors/adaptor.h"
#include "resources/adaptors/at_exit.h"

typedef weir_status report_writer(weir_resource *layer, FILE *file);

typedef struct report {
    FILE *file;
    report_writer *write;
    weir_resource *layer;
    exit_hook hook;
} report;

/** Opens `path`, unless it is NULL. `write`, if given, runs once: on closing, or else at exit. */
weir_status weir_report_open(report *r, const char *path, report_writer *write,
                             weir_resource *layer);
weir_status weir_report_close(report *r);

/** Ends the writing of a report to any file, and says whether all of it arrived. */
weir_status weir_report_flush(FILE *file);

#endif
