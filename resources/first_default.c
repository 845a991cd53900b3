/* Makes a device's first default resource, as the environment asks. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "resources/stack/stack.h"

/* A program with more privilege than its caller must not write the files that these name. */
static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static weir_status blame(weir_status status, const char *variable) {
    return status == WEIR_OK ? status : weir_fail(status, "%s: %s", variable, weir_last_error());
}

static weir_status create_stack(int device, const char *suffix, weir_resource **stack) {
    const char *text = setting("WEIR_RESOURCE");
    if (!text) {
        return weir_pool_create(NULL, &(weir_pool_options){.device = WEIR_DEVICE(device)}, stack);
    }
    stack_plan plan;
    TRY(blame(weir_stack_parse(text, &plan), "WEIR_RESOURCE"));
    return blame(weir_stack_build(&plan, WEIR_DEVICE(device), suffix, stack), "WEIR_RESOURCE");
}

/* Takes over the reference to `*stack`. */
static weir_status add_log(const char *suffix, weir_resource **stack) {
    const char *name = setting("WEIR_LOG_FILE");
    if (!name) {
        return WEIR_OK;
    }
    char path[STACK_MAX_PATH]; /* One that this cuts short is too long to open. */
    (void)snprintf(path, sizeof path, "%s%s", name, suffix);
    weir_resource *below = *stack;
    weir_status status = weir_logging_create(below, &(weir_logging_options){.path = path}, stack);
    /* A full disk is no mistake in the variable. */
    if (status == WEIR_IO_ERROR && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
        weir_print_failure("the program goes on without it");
        *stack = below;
        return WEIR_OK;
    }
    weir_release_quietly(below);
    return blame(status, "WEIR_LOG_FILE");
}

static weir_status create_first(int device, weir_resource **resource) {
    char suffix[32] = ""; /* Each device has its own files. */
    if (device > 0) {
        (void)snprintf(suffix, sizeof suffix, ".dev%d", device);
    }
    weir_resource *stack = NULL;
    TRY(create_stack(device, suffix, &stack));
    TRY(add_log(suffix, &stack));
    weir_status status = weir_shutdown_tolerant_create(stack, resource);
    weir_release_quietly(stack);
    return status;
}

/* It runs before the constructors of a program that links weir statically, too. */
__attribute__((constructor(101))) static void become_the_factory(void) {
    weir_default_factory = create_first;
}
