#include "tests/stacks.h"

#include <stdio.h>

const char *const stack_recipes[] = {
    "cuda",
    "async",
    "pool",
    "custom pool",
    "pool cuda",
    "pool async",
    "pool pool",
    "pool custom cuda",
    "tolerant pool",
    "tolerant cuda",
    "logging pool",
    "logging async",
    "tolerant logging pool",
    "logging tolerant pool cuda",
    "pool logging tolerant cuda",
};
const size_t stack_recipe_count = COUNT_OF(stack_recipes);

static weir_status layer_create(const char *name, weir_resource *upstream, weir_resource **layer) {
    if (strncmp(name, "cuda", 4) == 0) {
        return weir_cuda_create(NULL, layer);
    }
    if (strncmp(name, "async", 5) == 0) {
        return weir_async_create(NULL, layer);
    }
    if (strncmp(name, "pool", 4) == 0) {
        return weir_pool_create(upstream, &(weir_pool_options){.max_bytes = GIB}, layer);
    }
    if (strncmp(name, "tolerant", 8) == 0) {
        return weir_shutdown_tolerant_create(upstream, layer);
    }
    if (strncmp(name, "logging", 7) == 0) {
        return weir_logging_create(upstream, &(weir_logging_options){.path = "/dev/null"}, layer);
    }
    return forwarder_create(upstream, layer);
}

weir_status stack_create(const char *recipe, weir_resource **stack) {
    *stack = NULL;
    weir_status status = WEIR_OK;
    for (const char *word = recipe + strlen(recipe); word-- > recipe && status == WEIR_OK;) {
        if (word == recipe || word[-1] == ' ') {
            weir_resource *upstream = *stack;
            status = layer_create(word, upstream, stack);
            weir_release(upstream);
        }
    }
    return status;
}

weir_resource *stack_of(void **state) {
    weir_resource *stack = NULL;
    assert_ok(stack_create(*state, &stack));
    return stack;
}

int run_on_every_stack(const struct CMUnitTest *tests, size_t count) {
    if (!rig_start()) {
        return EXIT_SKIPPED;
    }
    enum { MOST = 1024 };
    static struct CMUnitTest all[MOST];
    static char names[MOST][128];
    for (size_t i = 0; i < count * stack_recipe_count; i++) {
        all[i] = tests[i % count];
        all[i].initial_state = (void *)stack_recipes[i / count];
        (void)snprintf(names[i], sizeof names[i], "%s (%s)", all[i].name, stack_recipes[i / count]);
        all[i].name = names[i];
    }
    return _cmocka_run_group_tests("stacks", all, count * stack_recipe_count, NULL, NULL) != 0;
}
