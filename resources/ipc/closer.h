/**
 * Closes the descriptors of imported handles in the background. A close takes the driver half a
 * millisecond, so it waits for a pause in the imports.
 */
#ifndef WEIR_RESOURCES_IPC_CLOSER_H
#define WEIR_RESOURCES_IPC_CLOSER_H

/** If too many wait already, it closes this one at once. */
void weir_closer_add(int descriptor);

/** Closes all that wait, since each keeps its memory alive. Returns whether there were any. */
bool weir_closer_flush(void);

#endif
