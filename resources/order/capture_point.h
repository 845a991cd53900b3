/**
 * A place in a graph that is being captured.
 *
 * A capturing stream cannot be asked for its id, and its handle may have passed from one branch to
 * the next. So only the graph's own edges can show that one call comes after another.
 */
#ifndef WEIR_ORDER_CAPTURE_POINT_H
#define WEIR_ORDER_CAPTURE_POINT_H

#include "src/driver/driver.h"

/** Behind all of these nodes. When zeroed, it is the start of the graph. */
typedef struct capture_point {
    driver_node *nodes;
    size_t count;
} capture_point;

/**
 * Sets `*follows` if the stream's next work will run after the point, and then moves the point up
 * to the stream. It takes time for each node between the two, or for all if it does not follow.
 */
weir_status weir_capture_point_advance(capture_point *point, weir_stream stream, bool *follows);

void weir_capture_point_destroy(capture_point *point);

#endif
