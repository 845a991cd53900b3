/** Makes and maps physical handles, also on machines whose driver claims more than it can do. */
#ifndef WEIR_POOL_HANDLES_H
#define WEIR_POOL_HANDLES_H

#include "src/driver/driver.h"

typedef struct handle_place {
    int device;
    bool peer_access;
    uintptr_t address;
    size_t bytes;
} handle_place;

/** Makes a handle and maps it. After a failure there is none. */
weir_status weir_handle_create(handle_place at, driver_pages *handle);

weir_status weir_handle_map(handle_place at, driver_pages handle);

#endif
