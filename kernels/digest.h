/** BLAKE2b with a result of 256 bits (RFC 7693). It names and checks the cache's files. */
#ifndef WEIR_KERNELS_DIGEST_H
#define WEIR_KERNELS_DIGEST_H

#include <stddef.h>

typedef struct digest {
    unsigned char bytes[32];
} digest;

digest weir_digest_of(const void *data, size_t size);

/** The digest of a list of texts: `before` stands for all but the last, and starts as zeros. */
digest weir_digest_append(digest before, const char *text);

#endif
