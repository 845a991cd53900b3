/** Every kind of resource, and stacks of them in several orders. A new one joins with one row. */
#ifndef WEIR_TESTS_STACKS_H
#define WEIR_TESTS_STACKS_H

#include "tests/support.h"

/** A recipe names layers from the top down, such as "logging pool cuda". */
extern const char *const stack_recipes[];
extern const size_t stack_recipe_count;

/** Fails like any constructor, and then leaves nothing behind. */
weir_status stack_create(const char *recipe, weir_resource **stack);

/** Runs each test once for each recipe, which it gets as its state. */
int run_on_every_stack(const struct CMUnitTest *tests, size_t count);

weir_resource *stack_of(void **state);

#endif
