/** An allocator under test. Each peer is a module that exports one `subject` under this name. */
#ifndef WEIR_BENCHMARKS_SUBJECT_H
#define WEIR_BENCHMARKS_SUBJECT_H

#include "tools/allocator.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct subject {
    /** Makes the allocator in its best ordinary set-up, with no memory from an earlier load. */
    bool (*create)(const char *variant, allocator *made);
    void (*destroy)(allocator made);
    /** Gives idle memory back to the driver. NULL if it cannot. */
    void (*trim)(allocator made);
    /** Allocates a block, notes that `user` uses it too, and frees it. NULL if it cannot. */
    bool (*use_on_two)(allocator made, size_t bytes, weir_stream stream, weir_stream user);
} subject;

extern const subject benchmark_subject;

#ifdef __cplusplus
}
#endif

#endif
