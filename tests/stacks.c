#include "tests/stacks.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#define POOL "pool max_bytes=1GiB"
#define LOGGING "logging path=/dev/null"
/* The suites ask for terabytes, which must never reach CUDA as pinned or managed memory. */
#define PINNED "pinned max_bytes=1GiB"
#define MANAGED "managed max_bytes=1GiB"

static const stack_recipe recipes[] = {
    {"cuda", 0},
    {"async", 0},
    {"view", 0},
    {PINNED, 0},
    {MANAGED, MIGRATES},
    {"system max_bytes=1GiB", NEEDS_PAGEABLE},
    {POOL, CAPTURES},
    {"custom " POOL, 0},
    {"region statistics " POOL, CAPTURES},
    {"region " POOL " cuda", CAPTURES},
    {POOL " cuda", CAPTURES},
    {POOL " async", CAPTURES},
    {POOL " " PINNED, CAPTURES},
    {POOL " prefetch " MANAGED, CAPTURES | MIGRATES},
    {POOL " " POOL, CAPTURES},
    {POOL " custom cuda", CAPTURES},
    {"shutdown_tolerant " POOL, CAPTURES},
    {"shutdown_tolerant cuda", 0},
    {LOGGING " " POOL, CAPTURES},
    {LOGGING " async", 0},
    {"shutdown_tolerant " LOGGING " " POOL, CAPTURES},
    {LOGGING " shutdown_tolerant " POOL " cuda", CAPTURES},
    {POOL " " LOGGING " shutdown_tolerant cuda", CAPTURES},
    {"limiting max_bytes=1GiB pool", CAPTURES},
    {"statistics " POOL, CAPTURES},
    {"tracking " POOL, CAPTURES},
    {"aligned alignment=4KiB threshold_bytes=2000 " POOL, CAPTURES},
    {"retrying " POOL, CAPTURES},
    {"fallback " POOL " else " MANAGED, CAPTURES},
    {"fallback limiting max_bytes=1MiB " POOL " else " POOL, CAPTURES | ADDS_PEAKS},
    {"prefetch " POOL " " MANAGED, CAPTURES | MIGRATES},
    {"thread_safe custom cuda", 0},
    {"guard " POOL, 0},
    {"guard zone_bytes=100 " POOL " " PINNED, FILLS_ON_CPU},
    {"nvtx tracking statistics limiting max_bytes=1GiB " LOGGING " thread_safe prefetch cuda", 0},
};

static bool retry_once(void *state, size_t bytes, uint64_t failures) {
    (void)state, (void)bytes;
    return failures == 1 && strstr(weir_last_error(), "no room");
}

/* Builds from the word that the stack text lacks, if any, down. */
static weir_status create_top(const char *text, weir_resource **stack) {
    if (strcmp(text, "view") == 0) {
        return weir_async_create(&(weir_async_options){.cuda_pool = rig_cuda_pool()}, stack);
    }
    if (strncmp(text, "region ", strlen("region ")) == 0) {
        weir_resource *pool = NULL;
        weir_status status = weir_stack_create(strchr(text, ' '), NULL, &pool);
        status = status == WEIR_OK ? weir_region_create(pool, NULL, stack) : status;
        weir_release(pool);
        return status;
    }
    const char *custom = strstr(text, "custom ");
    bool retrying = strncmp(text, "retrying ", strlen("retrying ")) == 0;
    if (!custom && !retrying) {
        return weir_stack_create(text, NULL, stack);
    }
    weir_resource *below = NULL;
    weir_status status = weir_stack_create(strchr(custom ? custom : text, ' '), NULL, &below);
    if (status == WEIR_OK) {
        status = custom
                     ? forwarder_create(below, stack)
                     : weir_failure_callback_create(
                           below, &(weir_failure_callback_options){.callback = retry_once}, stack);
    }
    weir_release(below);
    return status;
}

weir_status stack_create(const stack_recipe *recipe, weir_resource **stack) {
    weir_status status = create_top(recipe->text, stack);
    if (status == WEIR_OK && strstr(recipe->text, " custom ")) {
        weir_resource *custom = *stack;
        status = recipe->traits & CAPTURES
                     ? weir_pool_create(custom, &(weir_pool_options){.max_bytes = GIB}, stack)
                     : weir_thread_safe_create(custom, stack);
        weir_release(custom);
    }
    return status;
}

weir_resource *stack_from(const char *text) {
    weir_resource *stack = NULL;
    assert_ok(weir_stack_create(text, NULL, &stack));
    return stack;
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
    static char names[MOST][256];
    bool pageable = rig_reach_pageable(true);
    size_t total = 0;
    for (const stack_recipe *recipe = recipes; recipe < recipes + COUNT_OF(recipes); recipe++) {
        for (size_t i = 0; i < count && (pageable || !(recipe->traits & NEEDS_PAGEABLE)); i++) {
            all[total] = tests[i];
            all[total].initial_state = (void *)recipe;
            (void)snprintf(names[total], sizeof *names, "%s (%s)", tests[i].name, recipe->text);
            all[total].name = names[total];
            total++;
        }
    }
    if (getenv("WEIR_TEST_FILTER")) {
        cmocka_set_test_filter(getenv("WEIR_TEST_FILTER"));
    }
    return _cmocka_run_group_tests("stacks", all, total, NULL, NULL) != 0;
}

char *report_of(weir_status (*write)(weir_resource *, FILE *), weir_resource *resource) {
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    assert_ok(write(resource, file));
    assert_int_equal(fclose(file), 0);
    return text;
}

void run_in_threads(size_t count, void *(*function)(void *), void *argument) {
    pthread_t threads[128];
    /* cmocka's handler would turn a crash in another thread into an exit with no message. */
    (void)signal(SIGSEGV, SIG_DFL);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, function, argument), 0);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
}
