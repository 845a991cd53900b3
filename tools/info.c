/* weir info */
#include <stdio.h>
#include <stdlib.h>

#include "tools/command.h"

int command_info(int argc, char **argv) {
    if (argc > 1) {
        return command_fail("info takes no arguments, and got \"%s\"", argv[1]);
    }
    int count = 0;
    if (!command_start_backend() || weir_get_device_count(&count) != WEIR_OK) {
        return EXIT_BAD_INPUT;
    }
    printf("weir %s\nback end: %s\n", weir_version(), command_backend_name());
    for (int i = 0; i < count; i++) {
        weir_device_info info;
        if (weir_get_device_info(WEIR_DEVICE(i), &info) == WEIR_OK) {
            printf("device %d: %s, %zu of %zu MiB free\n", i, info.name, info.free_bytes >> 20,
                   info.total_bytes >> 20);
        } else {
            printf("device %d: %s\n", i, weir_last_error());
        }
    }
    return EXIT_SUCCESS;
}
