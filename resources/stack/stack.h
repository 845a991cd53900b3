/** The stack text: the words that it knows, and what a text turns into. */
#ifndef WEIR_RESOURCES_STACK_H
#define WEIR_RESOURCES_STACK_H

#include <weir/adaptors.h>
#include <weir/direct.h>
#include <weir/pool.h>
#include <weir/stack.h>
#include <weir/statistics.h>
#include <weir/tracking.h>

#include "src/resource.h"

enum {
    STACK_MAX_LAYERS = 16,
    STACK_MAX_TEXT = 4096,
    STACK_MAX_PATH = STACK_MAX_TEXT + 32,
    LAYER_MAX_FIELDS = 4
};

typedef union layer_options {
    weir_cuda_options cuda;
    weir_async_options async;
    weir_pool_options pool;
    weir_logging_options logging;
    weir_pinned_options pinned;
    weir_managed_options managed;
    weir_system_options system;
    weir_limiting_options limiting;
    weir_statistics_options statistics;
    weir_tracking_options tracking;
    weir_aligned_options aligned;
    weir_guard_options guard;
} layer_options;

typedef enum field_type {
    FIELD_SIZE,   /**< Above 0, with an optional unit. */
    FIELD_SWITCH, /**< 0 or 1. */
    FIELD_PATH
} field_type;

/** Each is 8 bytes at `offset` in layer_options. */
typedef struct layer_field {
    const char *name;
    size_t offset;
    field_type type;
    bool required;
} layer_field;

typedef enum layer_role {
    ROLE_SOURCE, /**< Nothing can be under it. */
    ROLE_POOL,   /**< Something may be under it. */
    ROLE_ADAPTOR,
    ROLE_FALLBACK /**< Two stacks are under it, with "else" between them. */
} layer_role;

typedef struct layer_inputs {
    weir_resource *upstream, *second;
    weir_device device;
} layer_inputs;

typedef struct layer_kind {
    const char *name;
    layer_role role;
    weir_status (*create)(layer_options *options, layer_inputs in, weir_resource **resource);
    layer_field fields[LAYER_MAX_FIELDS + 1]; /**< Up to one with no name. */
} layer_kind;

/** Up to one with no name. */
extern const layer_kind weir_layer_kinds[];

/** NULL if the layer has no field of that name. */
const layer_field *weir_layer_field(const layer_kind *kind, const char *name);

typedef struct layer {
    const layer_kind *kind;
    layer_options options;
    const char *word;
    unsigned given; /**< A bit for each field. */
    bool lowest;    /**< The text ends after it, or goes on with "else". */
} layer;

typedef struct stack_plan {
    layer layers[STACK_MAX_LAYERS]; /**< From the top down. */
    size_t count;
    char words[STACK_MAX_TEXT + 1]; /**< The text, cut into strings. Paths point into it. */
} stack_plan;

weir_status weir_stack_parse(const char *text, stack_plan *plan);

/** Builds a plan's layers, with `suffix` after each path. */
weir_status weir_stack_build(const stack_plan *plan, weir_device device, const char *suffix,
                             weir_resource **resource);

#endif
