#include "resources/order/graph.h"

#include <stdlib.h>

struct graph_watch {
    atomic_bool gone;
    atomic_int references; /* The watcher's and the driver's. */
};

static _Atomic uint64_t graphs_gone;

void weir_graph_unwatch(graph_watch *watch) {
    if (--watch->references == 0) {
        free(watch);
    }
}

void weir_graph_declare_gone(graph_watch *watch) {
    watch->gone = true;
    graphs_gone++;
}

/* CUDA calls this on any thread, where no CUDA call is allowed. */
static void on_graph_end(void *watch) {
    weir_graph_declare_gone(watch);
    weir_graph_unwatch(watch);
}

weir_status weir_graph_watch(weir_stream stream, graph_watch **watch) {
    graph_watch *made = malloc(sizeof *made);
    if (!made) {
        return FAIL_HOST_MEMORY();
    }
    *made = (graph_watch){.references = 2};
    weir_status status = weir_driver.capture_watch(stream, on_graph_end, made);
    if (status != WEIR_OK) {
        free(made);
        return status;
    }
    *watch = made;
    return WEIR_OK;
}

bool weir_graph_is_gone(const graph_watch *watch) {
    return watch->gone;
}

uint64_t weir_graphs_gone(void) {
    return graphs_gone;
}
