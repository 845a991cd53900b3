/**
 * Stacks of resources from one line of text, such as "statistics pool max_bytes=8GiB pinned".
 *
 * Words are separated by spaces or commas. They name layers from the top down, and `name=value`
 * sets a field in the options of the layer before it. docs/resources.md lists the words.
 * The environment variable `WEIR_RESOURCE` gives the default resource in the same text.
 */
#ifndef WEIR_STACK_H
#define WEIR_STACK_H

#include <weir/resource.h>

typedef struct weir_stack_options {
    /** Limits the lowest layer, which takes the memory; under a fallback, that of the first choice.
     * A lower limit in the text stands. Default: no limit. */
    size_t max_bytes;
    weir_device device; /**< Default: the current device. */
} weir_stack_options;

/**
 * `weir_stack_create(text, options, &resource)` builds the layers, and gives the top one.
 * A mistake in the text is WEIR_INVALID_ARGUMENT, with a sentence that names the word and its
 * column.
 */
#define weir_stack_create(...) weir_stack_create_sized(sizeof(weir_stack_options), __VA_ARGS__)
WEIR_API weir_status weir_stack_create_sized(size_t options_size, const char *text,
                                             const weir_stack_options *options,
                                             weir_resource **resource);

/** Only reads the text, so it needs no GPU and makes no file. A layer may yet refuse a value. */
WEIR_API weir_status weir_stack_check(const char *text);

#endif
