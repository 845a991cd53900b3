#include "resources/order/capture_point.h"

#include <search.h>
#include <stdlib.h>

/* A breadth-first search against the graph's edges. */
typedef struct search {
    driver_node *queue;
    size_t count, capacity;
    void *visited; /* A tree of nodes. */
} search;

static int compare_nodes(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void keep_node(void *node) {
    (void)node;
}

static weir_status make_room(search *s, size_t more) {
    if (!s->queue || s->count + more > s->capacity) {
        size_t capacity = (2 * s->capacity) + more + 16;
        driver_node *queue = (driver_node *)realloc((void *)s->queue, capacity * sizeof *queue);
        if (!queue) {
            return FAIL_HOST_MEMORY();
        }
        s->queue = queue;
        s->capacity = capacity;
    }
    return WEIR_OK;
}

static weir_status queue_parents(search *s, driver_node node) {
    size_t count = 0;
    TRY(weir_driver.node_parents(node, NULL, &count));
    TRY(make_room(s, count));
    TRY(count ? weir_driver.node_parents(node, s->queue + s->count, &count) : WEIR_OK);
    s->count += count;
    return WEIR_OK;
}

/* Sets `*missing` to how many of the point's nodes are neither a tip nor an ancestor of one. */
static weir_status look_behind(search *s, const driver_node *tips, size_t tip_count,
                               const capture_point *point, size_t *missing) {
    TRY(make_room(s, tip_count));
    for (; s->count < tip_count; s->count++) {
        s->queue[s->count] = tips[s->count];
    }
    *missing = point->count;
    for (size_t next = 0; *missing > 0 && next < s->count; next++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the driver has filled it.
        driver_node node = s->queue[next];
        if (tfind(node, &s->visited, compare_nodes)) {
            continue;
        }
        if (!tsearch(node, &s->visited, compare_nodes)) {
            return FAIL_HOST_MEMORY();
        }
        for (size_t i = 0; i < point->count; i++) {
            *missing -= point->nodes[i] == node;
        }
        TRY(queue_parents(s, node));
    }
    return WEIR_OK;
}

weir_status weir_capture_point_advance(capture_point *point, weir_stream stream, bool *follows) {
    const driver_node *tips = NULL;
    size_t tip_count = 0;
    size_t missing = 0;
    search s = {};
    TRY(weir_driver.capture_tips(stream, &tips, &tip_count));
    weir_status status = look_behind(&s, tips, tip_count, point, &missing);
    tdestroy(s.visited, keep_node);
    *follows = status == WEIR_OK && missing == 0;
    if (*follows) {
        weir_capture_point_destroy(point);
        *point = (capture_point){s.queue, tip_count}; /* The queue starts with the tips. */
    } else {
        free((void *)s.queue);
    }
    return status;
}

void weir_capture_point_destroy(capture_point *point) {
    free((void *)point->nodes);
    *point = (capture_point){};
}
