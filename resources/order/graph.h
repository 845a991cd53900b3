/** Learns when a graph that is being captured can never run again. Any thread may call these. */
#ifndef WEIR_ORDER_GRAPH_H
#define WEIR_ORDER_GRAPH_H

#include "src/driver/driver.h"

typedef struct graph_watch graph_watch;

/** Starts to watch the graph that the stream is being captured into. */
weir_status weir_graph_watch(weir_stream stream, graph_watch **watch);

bool weir_graph_is_gone(const graph_watch *watch);

/** For a graph that a reset has destroyed, which CUDA does not report. */
void weir_graph_declare_gone(graph_watch *watch);

void weir_graph_unwatch(graph_watch *watch);

/** Rises whenever any watched graph goes. While it stands still, no watch needs a look. */
uint64_t weir_graphs_gone(void);

#endif
