/**
 * Blocks that other processes of the same user on this machine can use, in stream order.
 *
 * The first export starts a thread, which answers importers on an abstract Unix socket. An importer
 * maps whole pages, so it must be trusted with the block's neighbours too.
 */
#ifndef WEIR_IPC_H
#define WEIR_IPC_H

#include <weir/resource.h>

/** Plain bytes. Send them by any means, to any number of processes. */
typedef struct weir_ipc_handle {
    unsigned char bytes[64];
} weir_ipc_handle;

/**
 * Says beforehand whether this stack's blocks can be exported, and if not, why.
 * Those of a pool with its own pages can, through any adaptor but `guard` and `fallback`.
 */
WEIR_API weir_status weir_ipc_check(weir_resource *resource);

/**
 * Exports `bytes` from `ptr` on, which may be any part of one live block; WEIR_SIZE_UNKNOWN is the
 * rest of it. Importers' work follows all that is queued on `stream` now.
 *
 * The handle works until the block is freed. A free need not wait for importers: the memory is not
 * reused until each has closed it, or has exited.
 */
WEIR_API weir_status weir_ipc_export(weir_resource *resource, const void *ptr, size_t bytes,
                                     weir_stream stream, weir_ipc_handle *handle);

/**
 * Maps an exported range for the device of `stream`, and makes `stream` wait for the exporter's
 * work. The host does not wait for that work. `bytes` may be NULL.
 * If the exporter dies first, the stream goes on. Until the import is closed, each of weir's calls
 * that waits for that stream then returns WEIR_IO_ERROR, as do weir_ipc_verify() and
 * weir_ipc_close().
 */
WEIR_API weir_status weir_ipc_import(const weir_ipc_handle *handle, weir_stream stream, void **ptr,
                                     size_t *bytes);

/**
 * Returns WEIR_IO_ERROR if the exporter died before its work on an imported block had finished.
 * The answer is final once the stream of the import has been waited for.
 */
WEIR_API weir_status weir_ipc_verify(const void *ptr);

/**
 * Waits for the importing device, and then ends what weir_ipc_import() gave. So all writes to it
 * are visible to the exporter on return. NULL does nothing, and it is safe at exit.
 * WEIR_IO_ERROR says that the exporter died before its work on the block had finished. The import
 * is closed all the same.
 *
 * The pages stay mapped for the next import that lies on them, until the exporter gives them back
 * to the driver, or ends.
 */
WEIR_API weir_status weir_ipc_close(void *ptr);

/** The same, but it returns at once, and a thread of weir's waits. A failure goes to standard
 * error. */
WEIR_API weir_status weir_ipc_close_async(void *ptr);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define weir_ipc_export(r, ptr, bytes, s, h) weir_ipc_export(r, ptr, bytes, weir_stream_here(s), h)
#define weir_ipc_import(h, s, ptr, bytes) weir_ipc_import(h, weir_stream_here(s), ptr, bytes)
#endif

#endif
