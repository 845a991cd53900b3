/** Where compiled kernels are kept, as the environment says, and whether to trust that place. */
#ifndef WEIR_KERNELS_CACHE_FOLDER_H
#define WEIR_KERNELS_CACHE_FOLDER_H

#include <limits.h>
#include <stddef.h>
#include <sys/stat.h>

#include <weir/status.h>

typedef struct cache_folder {
    char path[PATH_MAX]; /**< Empty if there is no cache. */
    size_t max_bytes;
    bool is_named; /**< It comes from WEIR_CACHE_DIR. */
    bool may_create;
} cache_folder;

/** Reads the environment. It fails only for a bad value there. */
weir_status weir_cache_folder_find(cache_folder *folder);

/** A descriptor that the caller closes, or -1 if the folder is absent or not trusted. */
int weir_cache_folder_open(const cache_folder *folder, bool create);

/** Whether only this user or root can have written a file or folder. A kernel is code that runs. */
bool weir_cache_trusts(const struct stat *file);

#endif
