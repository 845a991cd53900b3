/* A weir stack from its text, or the default resource as NULL names it. */
#include <string.h>

#include <weir/weir.h>

#include "benchmarks/subject.h"
#include "tools/player.h"

static bool create(const char *variant, allocator *made) {
    weir_resource *stack = NULL;
    bool ready = strcmp(variant, "default") == 0
                     ? weir_default_resource() != NULL
                     : weir_stack_create(variant, NULL, &stack) == WEIR_OK;
    *made = allocator_of(stack);
    return ready;
}

static void trim(allocator made) {
    weir_trim(made.self, 0);
}

static void destroy(allocator made) {
    trim(made);
    weir_release(made.self);
}

static bool use_on_two(allocator made, size_t bytes, weir_stream stream, weir_stream user) {
    void *ptr = NULL;
    return weir_alloc(made.self, bytes, stream, &ptr) == WEIR_OK &&
           weir_record_stream(made.self, ptr, user) == WEIR_OK &&
           weir_free(made.self, ptr, bytes, stream) == WEIR_OK;
}

const subject benchmark_subject = {create, destroy, trim, use_on_two};
