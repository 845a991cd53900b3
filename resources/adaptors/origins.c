#include "resources/adaptors/origins.h"

#include <execinfo.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include <weir/tracking.h>

#include "resources/adaptors/adaptor.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *known; /* A tree of origins. */
static thread_local const origin *tagged;

static int compare(const void *left, const void *right) {
    const origin *a = left;
    const origin *b = right;
    if (a->frame_count != b->frame_count) {
        return a->frame_count < b->frame_count ? -1 : 1;
    }
    int order = strcmp(a->tag, b->tag);
    return order ? order
                 : memcmp((const void *)a->frames, (const void *)b->frames,
                          a->frame_count * sizeof(void *));
}

static const origin *add(const origin *wanted) {
    size_t frame_bytes = wanted->frame_count * sizeof(void *);
    size_t tag_bytes = strlen(wanted->tag) + 1;
    origin *made = malloc(sizeof *made + frame_bytes + tag_bytes);
    if (!made) {
        return NULL;
    }
    *made = (origin){.tag = memcpy((char *)(made + 1) + frame_bytes, wanted->tag, tag_bytes),
                     .frames = (void **)memcpy(made + 1, (const void *)wanted->frames, frame_bytes),
                     .frame_count = wanted->frame_count};
    if (!tsearch(made, &known, compare)) {
        free(made);
        return NULL;
    }
    return made;
}

static const origin *intern(const origin *wanted) {
    pthread_mutex_lock(&lock);
    const origin **node = (const origin **)tfind(wanted, &known, compare);
    const origin *found = node ? *node : add(wanted);
    pthread_mutex_unlock(&lock);
    return found;
}

const origin *weir_origin_tagged(void) {
    static const origin untagged = {.tag = ""};
    return tagged ? tagged : &untagged;
}

__attribute__((noinline)) const origin *weir_origin_traced(void) {
    enum { OWN_FRAMES = 2 }; /* This function and the adaptor. */
    void *frames[OWN_FRAMES + ORIGIN_MAX_FRAMES];
    int count = backtrace(frames, OWN_FRAMES + ORIGIN_MAX_FRAMES);
    return intern(&(origin){weir_origin_tagged()->tag, frames + OWN_FRAMES,
                            count > OWN_FRAMES ? (size_t)count - OWN_FRAMES : 0});
}

const char *weir_tracking_tag(void) {
    return weir_origin_tagged()->tag;
}

weir_status weir_tracking_set_tag(const char *tag) {
    if (in_forked_child()) {
        return FAIL_SHUTDOWN();
    }
    void *no_frames[1] = {};
    bool untagged = !tag || !*tag;
    const origin *found = untagged ? NULL : intern(&(origin){tag, no_frames, 0});
    if (!untagged && !found) {
        return FAIL_HOST_MEMORY();
    }
    tagged = found;
    return WEIR_OK;
}
