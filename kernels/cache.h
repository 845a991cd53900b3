/**
 * The disk cache of compiled kernels. Any thread of any process may call it at any time.
 *
 * The folder holds these files of weir's, and any other file there is left alone:
 *
 *     <key in hex>.weir   one kernel. Its modification time is that of its last use.
 *     usage.weir          the bytes that the kernels take. Writers lock it, one at a time.
 *     partial.weir        the kernel that is being written. It is renamed once it is whole.
 *
 * Readers take no lock, and check all that they read. Whatever goes wrong is only a miss.
 */
#ifndef WEIR_KERNELS_CACHE_H
#define WEIR_KERNELS_CACHE_H

#include "kernels/cache_folder.h"
#include "kernels/digest.h"

/** The code that was stored under `key`, which the caller frees, or NULL. */
char *weir_cache_load(const cache_folder *folder, digest key);

/** Stores it if it can. The kernels that were used least recently make room for it. */
void weir_cache_store(const cache_folder *folder, digest key, const char *code, size_t size);

#endif
