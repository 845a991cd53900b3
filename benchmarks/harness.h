/** What the programs that run a subject share. */
#ifndef WEIR_BENCHMARKS_HARNESS_H
#define WEIR_BENCHMARKS_HARNESS_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <weir/weir.h>

#include "benchmarks/subject.h"

/** Loads the module that the first argument names, or ends the program. */
static inline const subject *load_subject(int argc, char **argv, const char *usage) {
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): its own user names the peer.
    void *module = argc > 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    const subject *s = module ? dlsym(module, "benchmark_subject") : NULL;
    if (!s) {
        fprintf(stderr, "%s%s\n", argc > 3 ? "" : "usage: ", argc > 3 ? dlerror() : usage);
        exit(EXIT_FAILURE);
    }
    return s;
}

static inline size_t card_free_bytes(void) {
    weir_device_info info = {};
    weir_get_device_info(0, &info);
    return info.free_bytes;
}

#endif
