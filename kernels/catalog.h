/** The lists for finding and compiling kernels. Each list ends with a NULL name. */
#ifndef WEIR_KERNELS_CATALOG_H
#define WEIR_KERNELS_CATALOG_H

typedef struct prebuilt_kernel {
    const char *name;
    const void *function;
} prebuilt_kernel;

/** The list of each module that generate.py writes. It ends with NULL. */
extern const prebuilt_kernel *const *const weir_prebuilt_modules[];

typedef struct device_header {
    const char *name, *text;
} device_header;

extern const device_header weir_device_headers[];

#endif
