/** A mapped part of a file. If someone cuts the file short, writes to it are lost and do not kill.
 */
#ifndef WEIR_RESOURCES_LOGGING_WINDOW_H
#define WEIR_RESOURCES_LOGGING_WINDOW_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef struct window {
    atomic_bool taken;
    atomic_bool was_cut;
    char *_Atomic bytes;
    uint64_t offset; /**< Of `bytes` in the file. */
} window;

/** NULL if too many are open. */
window *weir_window_open(void);
void weir_window_close(window *w);

/** The address of a range of up to 64 KiB in the file, until the next call. NULL if mapping fails.
 */
char *weir_window_at(window *w, int descriptor, uint64_t offset, size_t bytes);

#endif
