#include "tools/script.h"

#include <stdlib.h>

#include "tools/log/array.h"

bool script_append(script *s, step next) {
    if (!array_reserve((void *)&s->steps, s->count, sizeof next)) {
        return false;
    }
    s->steps[s->count++] = next;
    return true;
}

bool script_add_event(script *s, const log_event *e) {
    return e->action == ROW_FAILURE ||
           script_append(s, (step){e->call.size & PTRDIFF_MAX, e->action == ROW_FREE, e->slot,
                                   (uint16_t)e->call.stream, (uint16_t)e->call.thread});
}

bool script_load(script *s, const char *path, problem *why) {
    *s = (script){};
    log_reader *reader = log_open(path, why);
    if (!reader) {
        return false;
    }
    log_event e;
    read_result result = READ_ONE;
    while (result == READ_ONE && (result = log_next(reader, &e, why)) == READ_ONE) {
        if (!script_add_event(s, &e)) {
            (void)OUT_OF_HOST_MEMORY(why);
            result = READ_FAILED;
        }
    }
    s->summary = *log_summary_of(reader);
    log_close(reader);
    if (result == READ_FAILED) {
        script_destroy(s);
    }
    return result == READ_END;
}

void script_destroy(script *s) {
    free(s->steps);
    *s = (script){};
}
