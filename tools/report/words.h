/** Numbers as a reader wants them. A result lives to the end of the expression that makes it. */
#ifndef WEIR_TOOLS_WORDS_H
#define WEIR_TOOLS_WORDS_H

#include "tools/report/study.h"

typedef struct words {
    char text[72];
} words;

words say_count(uint64_t count);                     /**< 1,048,576 */
words say_several(uint64_t count, const char *noun); /**< 1 block, 2,000 blocks */
words say_bytes(uint64_t bytes);                     /**< 1.21 GiB */
words say_time(uint64_t microseconds);               /**< 4.57 s */
words say_position(axis along, uint64_t position);
words say_stream(const study *s, uint32_t stream);

/** The line, and the time if the log has one. */
words say_when(const study *s, const log_call *call);

#endif
