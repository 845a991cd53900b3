#include "tools/report/advice.h"

#include "tools/trial.h"

/* Each busy stream may keep a page partly used. */
enum { MOST_SPARE_PAGES = 16 };

#define MOST_ROOM ((uint64_t)1 << 62)

static uint64_t with_margin(const study *s, double bytes) {
    uint32_t pages = s->summary.streams < MOST_SPARE_PAGES ? s->summary.streams : MOST_SPARE_PAGES;
    double room = (bytes * (100 + MARGIN_PERCENT) / 100) + (double)((pages - 1) * ROOM_STEP);
    return room < (double)MOST_ROOM ? whole_room_steps((size_t)room) : MOST_ROOM;
}

/* Blocks that outlive their neighbours can hold many pages, which only a replay shows. */
static void check(const study *s, advice *a) {
    outcome tried = trial_fit(&s->script, "pool", a->max_bytes);
    if (tried.fitted) {
        a->basis = ADVICE_CHECKED;
        return;
    }
    outcome roomy = trial_fit(&s->script, "pool", 0);
    size_t least =
        roomy.fitted ? trial_smallest_room(&s->script, "pool", trial_ample_room(&roomy), &tried.why)
                     : 0;
    if (least) {
        uint64_t room = with_margin(s, (double)least);
        a->max_bytes = trial_fit(&s->script, "pool", room).fitted ? room : least;
        a->basis = ADVICE_SEARCHED;
    }
}

advice advise(const study *s) {
    advice a = {0};
    if (s->allocations) {
        a.max_bytes = with_margin(s, (double)s->peak_aligned_bytes);
    }
    if (s->script.count) {
        check(s, &a);
    }
    if (s->failure_count && with_margin(s, s->most_wanted_bytes) > a.max_bytes) {
        a.failures_bytes = with_margin(s, s->most_wanted_bytes);
    }
    return a;
}
