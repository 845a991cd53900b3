/**
 * When a device has no memory for something that weir itself needs, such as a kernel, a stream or
 * another pool's pages, the resources that keep idle memory give some back, and the call is tried
 * again.
 */
#ifndef WEIR_SRC_RECLAIM_H
#define WEIR_SRC_RECLAIM_H

#include "src/list.h"
#include "src/status.h"

/** A member of a resource that keeps idle memory of a device. */
typedef struct reclaimer {
    /** Gives back about `bytes`, if it has as many idle. Returns how many it gave. */
    size_t (*give_back)(struct reclaimer *self, size_t bytes);
    int device;
    unsigned callers; /**< This and the node are reclaim.c's own. */
    list node;
} reclaimer;

void weir_reclaimer_add(reclaimer *r);

/** Waits for calls of `give_back` to end. It does nothing to one that was never added. */
void weir_reclaimer_remove(reclaimer *r);

/**
 * Returns `status`. If that is WEIR_OUT_OF_MEMORY, it notes for this thread that the device itself,
 * and not a limit, lacked `bytes`. 0 stands for the unknown need of a kernel, a stream or an event.
 */
WEIR_INTERNAL weir_status weir_note_shortage(weir_status status, int device, size_t bytes);

/** The same note from a resource that has used its own idle memory, and so is not asked. */
void weir_note_own_shortage(const reclaimer *r, size_t bytes);

/**
 * Acts on this thread's last note, and keeps the last failure's sentence. Returns whether any
 * memory came back, so that another try makes sense. The caller holds no lock of a resource.
 */
WEIR_INTERNAL bool weir_reclaim(void);

/**
 * A layer brackets its calls to its upstream with +1 and -1. In between, locks of the layers above
 * may be held, so reclaiming is left to the outermost call.
 */
void weir_reclaim_nest(int step);

/** Runs a call of the driver into `status`, and again for as long as memory comes back for it. */
#define WITH_RECLAIM(status, device, call)                            \
    while (unlikely(((status) = (call)) == WEIR_OUT_OF_MEMORY) &&     \
           (weir_note_shortage(status, device, 0), weir_reclaim())) { \
    }

#endif
