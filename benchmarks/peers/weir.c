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

static void destroy(allocator made) {
    weir_trim(made.self, 0);
    weir_release(made.self);
}

const subject benchmark_subject = {create, destroy};
