/* Makes the resources of a plan, from the bottom up. */
#include <stdio.h>
#include <string.h>

#include "resources/stack/stack.h"

static weir_status create_layer(const layer *l, layer_inputs in, const char *suffix,
                                weir_resource **resource) {
    layer_options options = l->options;
    char path[STACK_MAX_PATH]; /* No layer has two. */
    for (const layer_field *field = l->kind->fields; field->name; field++) {
        const char **place = (const char **)((char *)&options + field->offset);
        if (field->type == FIELD_PATH && *place) {
            (void)snprintf(path, sizeof path, "%s%s", *place, suffix);
            *place = path;
        }
    }
    return l->kind->create(&options, in, resource);
}

weir_status weir_stack_build(const stack_plan *plan, weir_device device, const char *suffix,
                             weir_resource **resource) {
    TRY(weir_driver_resolve(device, &(int){}));
    weir_resource *made[STACK_MAX_LAYERS] = {}; /* Stacks that wait for a layer above them. */
    size_t count = 0;
    weir_status status = WEIR_OK;
    for (size_t i = plan->count; i-- > 0 && status == WEIR_OK;) {
        const layer *l = &plan->layers[i];
        layer_inputs in = {.device = device};
        in.upstream = !l->lowest && count ? made[--count] : NULL;
        in.second = l->kind->role == ROLE_FALLBACK && count ? made[--count] : NULL;
        status = create_layer(l, in, suffix, &made[count++]);
        if (status != WEIR_OK) {
            weir_fail(status, "\"%s\" at column %td of the stack text: %s", l->word,
                      l->word - plan->words + 1, weir_last_error());
        }
        weir_release_quietly(in.upstream);
        weir_release_quietly(in.second);
    }
    while (status != WEIR_OK && count > 0) {
        weir_release_quietly(made[--count]);
    }
    *resource = status == WEIR_OK ? made[0] : NULL;
    return status;
}

static void limit_lowest_layer(stack_plan *plan, size_t max_bytes) {
    layer *l = plan->layers;
    while (!l->lowest) {
        l++;
    }
    size_t *limit =
        (size_t *)((char *)&l->options + weir_layer_field(l->kind, "max_bytes")->offset);
    if (max_bytes && (!*limit || max_bytes < *limit)) {
        *limit = max_bytes;
    }
}

weir_status weir_stack_create_sized(size_t options_size, const char *text,
                                    const weir_stack_options *options, weir_resource **resource) {
    weir_stack_options chosen;
    TRY(weir_read_options(&chosen, sizeof chosen, options, options_size, resource));
    stack_plan plan;
    TRY(weir_stack_parse(text, &plan));
    limit_lowest_layer(&plan, chosen.max_bytes);
    return weir_stack_build(&plan, chosen.device, "", resource);
}
