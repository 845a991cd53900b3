/**
 * An importer's mappings of one exporter's physical handles. To import and map a handle takes a
 * millisecond, so a mapping stays after its last block is closed, until the exporter recalls it.
 *
 * Locks: each function takes the table's own.
 */
#ifndef WEIR_RESOURCES_IPC_MAPPINGS_H
#define WEIR_RESOURCES_IPC_MAPPINGS_H

#include <pthread.h>

#include "resources/ipc/wire.h"
#include "src/list.h"
#include "src/map.h"

/** A run of handles, side by side as the exporter has them. */
typedef struct mapping mapping;

typedef struct mapping_table {
    pthread_mutex_t lock;
    map units;     /**< The imported handles, by their ids. */
    list unused;   /**< Mappings with no open block, the oldest first. */
    size_t pieces; /**< The handles of all mappings, added up. */
    bool keeps;    /**< The exporter can still recall what is kept. */
} mapping_table;

/** Imports the handle of one of the wanted units. */
typedef weir_status unit_importer(void *state, const wire_unit *unit, driver_pages *pages);

typedef struct mapping_request {
    int device;
    const wire_unit *units;
    size_t count;
    bool is_fresh; /**< It must have addresses of its own. */
    unit_importer *import;
    void *state;
} mapping_request;

void weir_mappings_init(mapping_table *t);
/** It must be empty. */
void weir_mappings_destroy(mapping_table *t);
bool weir_mappings_are_empty(mapping_table *t);

/** Finds or makes a mapping with those units. `address` is that of the first. */
weir_status weir_mapping_get(mapping_table *t, const mapping_request *r, mapping **found,
                             uintptr_t *address);
/** No work may still use what the caller got. */
void weir_mapping_drop(mapping_table *t, mapping *m);

/** Unmaps and releases one handle, which no open block has. */
void weir_mappings_recall(mapping_table *t, uint64_t id);
/** Gives back all that is unused, now and from now on. */
void weir_mappings_stop_keeping(mapping_table *t);

#endif
