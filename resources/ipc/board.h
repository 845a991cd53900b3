/**
 * How an importer's stream follows the exporter's: words of host memory that both processes map.
 * An export queues a write to one, and the importer's stream waits for that value.
 *
 * CUDA's interprocess events would do the same, but a wait on one never ends if the exporter dies.
 * Here the importer can write the word itself, with no CUDA call, which might be stuck behind that
 * very wait.
 */
#ifndef WEIR_RESOURCES_IPC_BOARD_H
#define WEIR_RESOURCES_IPC_BOARD_H

#include "resources/ipc/wire.h"

typedef struct board board;

/* The exporter's side. Its process has one board, from its first export on. */

/** Queues a write behind the stream's work. */
weir_status weir_board_post(int device, weir_stream stream, board_ticket *ticket);
board *weir_board_own(void);
/** The caller closes it. */
weir_status weir_board_descriptor(const board *b, int *descriptor);
/** Refuses a ticket that this board never gave. */
weir_status weir_board_is_pending(const board *b, board_ticket ticket, bool *pending);
/** Waits for all queued writes, for a while. */
void weir_board_drain(const board *b);

/* The importer's side. */

/** Takes over the descriptor, also after a failure. */
weir_status weir_board_open(int descriptor, board **opened);
/** No stream may still wait on it. */
void weir_board_close(board *b);
weir_status weir_board_follow(board *b, int device, weir_stream stream, board_ticket ticket);
/** Makes the writes that the exporter will never make. */
void weir_board_abandon(board *b);
/** Whether the ticket's write was one of those. */
bool weir_board_was_abandoned(const board *b, board_ticket ticket);

#endif
