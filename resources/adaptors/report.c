#include "resources/adaptors/report.h"

#include <errno.h>
#include <string.h>

static void write_at_exit(void *state, bool last) {
    report *r = state;
    if (last) {
        r->write(r->layer, r->file);
    }
}

weir_status weir_report_open(report *r, const char *path, report_writer *write,
                             weir_resource *layer) {
    if (!path) {
        return WEIR_OK;
    }
    /* Appending lets several layers and processes share a file, such as /dev/stderr. */
    *r = (report){fopen(path, "ae"), write, layer, {.run = write_at_exit, .state = r}};
    if (!r->file) {
        return FAIL(WEIR_IO_ERROR, "the report %s cannot be opened: %s", path, strerror(errno));
    }
    return write ? weir_exit_hook_add(&r->hook) : WEIR_OK;
}

weir_status weir_report_close(report *r) {
    if (!r->file) {
        return WEIR_OK;
    }
    weir_exit_hook_remove(&r->hook);
    weir_status status = r->write ? r->write(r->layer, r->file) : WEIR_OK;
    (void)fclose(r->file); /* Each write has been flushed. */
    return status;
}

weir_status weir_report_flush(FILE *file) {
    if (fflush(file) != 0 || ferror(file)) {
        return FAIL(WEIR_IO_ERROR, "the report cannot be written: %s", strerror(errno));
    }
    return WEIR_OK;
}
