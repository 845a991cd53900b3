/** The bytes of a plain or gzip file. A long file is read and inflated ahead, on a second thread.
 */
#ifndef WEIR_TOOLS_SOURCE_H
#define WEIR_TOOLS_SOURCE_H

#include "tools/log/problem.h"

enum { CHUNK_BYTES = 256 << 10 };

typedef enum chunk_state { CHUNK_MORE, CHUNK_LAST, CHUNK_CUT, CHUNK_FAILED } chunk_state;

typedef struct chunk {
    chunk_state state; /**< CHUNK_CUT is the last of gzip data that stops short. */
    size_t length;
    double share; /**< Of the file, up to here. Negative if that is not known. */
    problem why;
    char bytes[CHUNK_BYTES];
} chunk;

typedef struct source source;

/** "-" is standard input. */
source *source_open(const char *path, problem *why);

/** The chunk lasts until the next call. Call again only after CHUNK_MORE. */
const chunk *source_next(source *s);

void source_close(source *s);

#endif
