/** Redirects one loaded library's calls to a function of another. All other callers are left alone.
 */
#ifndef WEIR_PYTHON_IMPORTS_H
#define WEIR_PYTHON_IMPORTS_H

#include <weir/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The entry of `library`, a handle from dlopen, through which it calls `name`. Or NULL. */
void **imports_find(void *library, const char *name);

weir_status imports_replace(void **entry, void *function);

#ifdef __cplusplus
}
#endif

#endif
