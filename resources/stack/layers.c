/* The layers that the stack text can name. A new one joins with one row. */
#include <string.h>

#include "resources/stack/stack.h"

#define SOURCE(name)                                                                            \
    static weir_status create_##name(layer_options *o, layer_inputs in, weir_resource **made) { \
        o->name.device = in.device;                                                             \
        return weir_##name##_create(&o->name, made);                                            \
    }

#define ADAPTOR(name)                                                                           \
    static weir_status create_##name(layer_options *o, layer_inputs in, weir_resource **made) { \
        return weir_##name##_create(in.upstream, &o->name, made);                               \
    }

#define PLAIN_ADAPTOR(name)                                                                     \
    static weir_status create_##name(layer_options *o, layer_inputs in, weir_resource **made) { \
        (void)o;                                                                                \
        return weir_##name##_create(in.upstream, made);                                         \
    }

SOURCE(cuda)
SOURCE(async)
SOURCE(pinned)
SOURCE(managed)
SOURCE(system)
ADAPTOR(limiting)
ADAPTOR(statistics)
ADAPTOR(tracking)
ADAPTOR(aligned)
ADAPTOR(guard)
ADAPTOR(logging)
PLAIN_ADAPTOR(shutdown_tolerant)
PLAIN_ADAPTOR(prefetch)
PLAIN_ADAPTOR(thread_safe)
PLAIN_ADAPTOR(nvtx)

static weir_status create_fallback(layer_options *o, layer_inputs in, weir_resource **made) {
    (void)o;
    return weir_fallback_create(in.upstream, in.second, made);
}

static weir_status create_pool(layer_options *o, layer_inputs in, weir_resource **made) {
    o->pool.device = in.device;
    return weir_pool_create(in.upstream, &o->pool, made);
}

#define LAYER(name, role, ...)        \
    {                                 \
        #name, role, create_##name, { \
            __VA_ARGS__               \
        }                             \
    }
#define FIELD(layer, name, type, required) \
    {#name, offsetof(weir_##layer##_options, name), FIELD_##type, required}
#define OPTIONAL(layer, name, type) FIELD(layer, name, type, false)
#define REQUIRED(layer, name, type) FIELD(layer, name, type, true)

/* Whatever can be the lowest layer has max_bytes. */
const layer_kind weir_layer_kinds[] = {
    LAYER(pool, ROLE_POOL, OPTIONAL(pool, initial_bytes, SIZE), OPTIONAL(pool, max_bytes, SIZE),
          OPTIONAL(pool, no_peer_access, SWITCH)),
    LAYER(cuda, ROLE_SOURCE, OPTIONAL(cuda, max_bytes, SIZE)),
    LAYER(async, ROLE_SOURCE, OPTIONAL(async, max_bytes, SIZE)),
    LAYER(pinned, ROLE_SOURCE, OPTIONAL(pinned, max_bytes, SIZE)),
    LAYER(managed, ROLE_SOURCE, OPTIONAL(managed, max_bytes, SIZE)),
    LAYER(system, ROLE_SOURCE, OPTIONAL(system, max_bytes, SIZE)),
    LAYER(logging, ROLE_ADAPTOR, REQUIRED(logging, path, PATH),
          OPTIONAL(logging, flush_each_line, SWITCH)),
    LAYER(limiting, ROLE_ADAPTOR, REQUIRED(limiting, max_bytes, SIZE)),
    LAYER(statistics, ROLE_ADAPTOR, OPTIONAL(statistics, report_path, PATH)),
    LAYER(tracking, ROLE_ADAPTOR, OPTIONAL(tracking, call_stacks, SWITCH),
          OPTIONAL(tracking, report_path, PATH)),
    LAYER(aligned, ROLE_ADAPTOR, REQUIRED(aligned, alignment, SIZE),
          OPTIONAL(aligned, threshold_bytes, SIZE)),
    LAYER(guard, ROLE_ADAPTOR, OPTIONAL(guard, zone_bytes, SIZE),
          OPTIONAL(guard, report_path, PATH)),
    LAYER(fallback, ROLE_FALLBACK, {}),
    LAYER(prefetch, ROLE_ADAPTOR, {}),
    LAYER(thread_safe, ROLE_ADAPTOR, {}),
    LAYER(nvtx, ROLE_ADAPTOR, {}),
    LAYER(shutdown_tolerant, ROLE_ADAPTOR, {}),
    {},
};

const layer_field *weir_layer_field(const layer_kind *kind, const char *name) {
    const layer_field *field = kind->fields;
    while (field->name && strcmp(field->name, name) != 0) {
        field++;
    }
    return field->name ? field : NULL;
}
