/** Every kind of resource, and stacks of them in several orders. A new one joins with one row. */
#ifndef WEIR_TESTS_STACKS_H
#define WEIR_TESTS_STACKS_H

#include "tests/support.h"

enum { CAPTURES = 1, ADDS_PEAKS = 2, NEEDS_PAGEABLE = 4, MIGRATES = 8, FILLS_ON_CPU = 16 };

typedef struct stack_recipe {
    /** Stack text, which may have one of the words "view", "custom", "region" and "retrying" too.
     */
    const char *text;
    unsigned traits;
} stack_recipe;

static inline bool stack_has(void **state, unsigned trait) {
    return ((const stack_recipe *)*state)->traits & trait;
}

/** Fails like any constructor, and then leaves nothing behind. */
weir_status stack_create(const stack_recipe *recipe, weir_resource **stack);

/** Runs each test once for each recipe, which it gets as its state. WEIR_TEST_FILTER, a pattern
 * with `*`, picks some by name. */
int run_on_every_stack(const struct CMUnitTest *tests, size_t count);

weir_resource *stack_of(void **state);

/** Builds a stack from its text. */
weir_resource *stack_from(const char *text);

/** What a report call writes, which the caller frees. */
char *report_of(weir_status (*write)(weir_resource *, FILE *), weir_resource *resource);

/** Runs a function in up to 128 threads at once, and waits for them. */
void run_in_threads(size_t count, void *(*function)(void *), void *argument);

#endif
