#include "tools/report/advice.h"

#include <weir/device.h>

#include "tools/trial.h"

enum {
    MOST_SPARE_PAGES = 16, /* Each busy stream may keep a page partly used. */
    MOST_STREAMS_PLAYED = 256
};

#define FIRST_MARGIN 0.05
/* Random sizes on eight streams, the worst ordinary load that was measured, need 20%. */
#define UNCHECKED_MARGIN 0.25
#define MOST_ROOM ((uint64_t)1 << 63)

static uint64_t with_margin(const study *s, double bytes, double margin) {
    uint32_t pages = s->summary.streams < MOST_SPARE_PAGES ? s->summary.streams : MOST_SPARE_PAGES;
    double room = (bytes * (1 + margin)) + (double)((pages - 1) * ROOM_STEP);
    return room < (double)MOST_ROOM ? whole_room_steps((size_t)room) : MOST_ROOM;
}

/* Blocks that outlive their neighbours can hold many pages, which only a replay shows. */
static uint64_t room_that_fits(const study *s) {
    weir_device_info device;
    if (!s->script.count || s->summary.streams > MOST_STREAMS_PLAYED ||
        weir_get_device_info(0, &device) != WEIR_OK) {
        return 0;
    }
    double margin = FIRST_MARGIN;
    for (uint64_t failed = 0;; margin *= 2) {
        uint64_t room = with_margin(s, (double)s->peak_aligned_bytes, margin);
        if (room > device.free_bytes) {
            return 0;
        }
        if (room > failed && trial_fit(&s->script, "pool", room).fitted) {
            return room;
        }
        failed = room;
    }
}

advice advise(const study *s) {
    advice a = {.max_bytes = room_that_fits(s)};
    a.checked = a.max_bytes != 0;
    if (s->allocations && !a.checked) {
        a.max_bytes = with_margin(s, (double)s->peak_aligned_bytes, UNCHECKED_MARGIN);
    }
    if (s->failure_count) {
        uint64_t room =
            with_margin(s, s->most_wanted_bytes, a.checked ? FIRST_MARGIN : UNCHECKED_MARGIN);
        a.failures_bytes = room > a.max_bytes ? room : 0;
    }
    return a;
}
